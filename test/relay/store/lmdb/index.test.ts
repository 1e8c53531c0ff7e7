import fc from 'fast-check';
import { expect, it } from 'vitest';
import { NO_QUOTA } from '../../../../relay/store/event-log.js';
import { lmdbAudit } from '../../../../relay/store/lmdb/audit/audit.js';
import { newestFirst } from '../../../../shared/nostr/event.js';
import { filterOf, matchesFilter, type WireFilter } from '../../../../shared/nostr/filter.js';
import { collect } from '../../../blossom/support.js';
import { sha256 } from '../../../support/events.js';
import { entry, openLog } from './support.js';

// Few terms and many events, so that blocks fill, split and empty. Few seconds and starts of ids, so that many tie.
const burst = fc.record({
  count: fc.integer({ min: 1, max: 300 }),
  time: fc.nat(60),
  step: fc.constantFrom(-0.5, 0, 0.5),
  removeFrom: fc.nat(400),
  removeCount: fc.nat(260),
});

const FILTERS: WireFilter[] = [
  {},
  { kinds: [1, 7], since: 190, until: 230 },
  { authors: [sha256('0'), sha256('1')] },
  { authors: [sha256('1')], kinds: [7], limit: 1 },
  { '#t': ['0', '1', '4'], until: 240 },
  { '#t': ['1'], kinds: [1, 4], since: 200 },
  { '#t': ['2'], authors: [sha256('0')] },
];

it('answers as a naive matcher does, in whatever order events come and go', async () => {
  const check = async (bursts: (typeof burst extends fc.Arbitrary<infer T> ? T : never)[]) => {
    const log = await openLog();
    let held: ReturnType<typeof entry>['event'][] = [];
    let made = 0;
    for (const { count, time, step, removeFrom, removeCount } of bursts) {
      const batch = Array.from({ length: count }, (_, index) => {
        const n = made++;
        const tags = [
          ['t', `${n % 3}`],
          ['t', `${n % 5}`],
          ['n', `${n}`],
          ...(n % 7 ? [] : [['expiration', '9']]),
        ];
        const { event } = entry(
          Math.floor(200 + time + step * index),
          [7, 1, 1, 1, 4][n % 5] as number,
          tags,
          `${n % 3}`,
        );
        event.id = `0000000${event.id.slice(7)}`;
        return { event, json: JSON.stringify(event) };
      });
      await log.append(batch, NO_QUOTA);
      held = [...held, ...batch.map(({ event }) => event)].sort(newestFirst);
      await log.remove(held.splice(removeFrom % held.length, removeCount).map(({ id }) => id));
    }
    for (const filter of FILTERS.map(filterOf)) {
      const heads = (await collect(log.scan(filter, made))).flat();
      expect(heads.map(({ id }) => id)).toEqual(
        held.filter((event) => matchesFilter(filter, event)).map(({ id }) => id),
      );
      const matches = (await collect(log.matches(filter, made))).flat();
      expect(matches.map(({ seq }) => seq)).toEqual(heads.map(({ seq }) => seq));
      for (const upTo of [made, made >> 1]) {
        let plain = 0;
        const others = (await collect(log.tally(filter, upTo, '', (count) => (plain += count)))).flat();
        expect(plain + others.length).toBe(heads.filter(({ seq }) => seq <= upTo).length);
        const needsScreening = ({ seq, kind, expiresAt }) =>
          seq <= upTo && (kind === 4 || expiresAt !== undefined);
        expect(others.filter(needsScreening).length).toBe(heads.filter(needsScreening).length);
      }
    }
    expect(await collect(lmdbAudit(log).compare())).toEqual([]);
    await log.remove(held.map(({ id }) => id));
    const { newest, older, ids } = log.tables;
    expect([newest, older, ids].map(({ table }) => table.getKeysCount({ start: '0000' }))).toEqual([0, 0, 0]);
  };
  await fc.assert(fc.asyncProperty(fc.array(burst, { minLength: 4, maxLength: 9 }), check), {
    seed: 1,
    numRuns: 8,
  });
});

it('finds an author who writes hundreds of kinds', async () => {
  const log = await openLog();
  await log.append(
    Array.from({ length: 1100 }, (_, n) => entry(n, 5000 + n)),
    NO_QUOTA,
  );
  const heads = await collect(log.matches(filterOf({ authors: [sha256('author')] }), 1100));
  expect(heads.flat()).toHaveLength(1100);
});
