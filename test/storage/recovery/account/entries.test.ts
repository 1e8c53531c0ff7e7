import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import { filterOf, matchesFilter } from '../../../../shared/nostr/filter.js';
import { Account } from '../../../../storage/recovery/account/account.js';
import { encodeEntries, entryFor } from '../../../../storage/recovery/account/entry.js';
import { Shadows } from '../../../../storage/recovery/account/shadows.js';
import { DiskShelf, readEntries } from '../../../../storage/recovery/account/shelf.js';
import { sha256 } from '../../../support/events.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { testStores } from '../../support.js';

const eventNumber = (n: number, tags: string[][] = [], kind = 3423, created_at = n) => ({
  id: sha256(`event ${n}`),
  pubkey: sha256(`key ${n % 3}`),
  kind,
  created_at,
  tags,
  content: '',
  sig: '',
});

it('loses only the entry that a flipped bit or a cut write has hit', async () => {
  const directory = scratchDirectory();
  const [shelf, path] = [new DiskShelf(directory), join(directory, 'entries')];
  const entries = Array.from({ length: 2000 }, (_, n) => entryFor(eventNumber(n), n + 1));
  await shelf.append('entries', encodeEntries(entries.slice(0, 10)));
  appendFileSync(path, encodeEntries([entries[10]]).subarray(0, 37));
  await shelf.append('entries', encodeEntries(entries.slice(11)));
  const bytes = readFileSync(path);
  bytes[3 * 64 + 35] ^= 4;
  writeFileSync(path, bytes);
  const read = [];
  for await (const entry of readEntries(shelf, 'entries')) read.push(entry);
  expect(read).toEqual(
    entries.filter((_, n) => n !== 3 && n !== 10).map((entry) => ({ ...entry, state: 'held' })),
  );
});

it.each([0, 1000])('never clears a query that a lost event matches, behind %i other losses', (others) => {
  const value = fc.nat(4).map((n) => sha256(`value ${n}`));
  const tag = fc.tuple(
    fc.constantFrom('e', 'p', 'game'),
    value,
    fc.constant(''),
    fc.constantFrom('rules', 'game_session', ''),
  );
  const some = <T>(item: fc.Arbitrary<T>) =>
    fc.option(fc.array(item, { minLength: 1, maxLength: 3 }), { nil: undefined, freq: 2 });
  const filters = fc.record({
    ids: some(fc.nat(3).map((n) => sha256(`event ${n}`))),
    authors: some(fc.nat(2).map((n) => sha256(`key ${n}`))),
    kinds: some(fc.constantFrom(3422, 3423)),
    '#e': some(value),
    '#p': some(value),
    until: fc.nat(5),
  });
  const earlier = Array.from({ length: others }, (_, n) => entryFor(eventNumber(n + 10, [], 3417, 0), n));
  let matches = 0;
  fc.assert(
    fc.property(
      fc.array(fc.array(tag, { maxLength: 4 }), { maxLength: 4 }),
      fc.array(filters, { minLength: 20 }),
      (tagLists, wires) => {
        const lost = tagLists.map((tags, n) => eventNumber(n, tags));
        const shadows = new Shadows([...earlier, ...lost.map((event, n) => entryFor(event, n))], []);
        for (const filter of wires.map(filterOf)) {
          for (const event of lost.filter((one) => matchesFilter(filter, one))) {
            matches++;
            expect(shadows.newestOver(filter)?.createdAt).toBeGreaterThanOrEqual(event.created_at);
          }
        }
      },
    ),
    { seed: 13, numRuns: 150 },
  );
  expect(matches).toBeGreaterThan(200);
});

it('does not take an account for gone that another process begins just as it looks', async () => {
  const { log, blobs } = await testStores({ keepsNoAccount: true });
  const directory = scratchDirectory();
  const [reader, beginner] = [1, 2].map(
    () => new Account({ log, blobs, shelf: new DiskShelf(directory), logger: () => {}, isOnlyShelf: true }),
  );
  vi.spyOn(reader.losses, 'sync').mockImplementationOnce(() => beginner.open(true));
  await reader.open(false);
  const states = [reader.state, beginner.state];
  await Promise.all([reader.close(), beginner.close()]);
  expect(states).toEqual(['none', 'kept']);
});
