import fc from 'fast-check';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { type EventLog, type LogOptions, NO_QUOTA } from '../../../relay/store/event-log.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { filterOf, type WireFilter } from '../../../shared/nostr/filter.js';
import { describeClientWrites } from './client-writes.js';
import { A, append, B, C, collect, entryOf, event, query } from './support.js';

/** Makes an empty store, and returns the function that opens it, as often as a test likes. */
export type NewLogStore = () => Promise<(options?: LogOptions) => Promise<EventLog>>;

const order = (a: NostrEvent, b: NostrEvent) => b.created_at - a.created_at || (a.id < b.id ? -1 : 1);

function naiveQuery(
  events: NostrEvent[],
  { ids, authors, kinds, since, until, limit, search, ...tags }: WireFilter,
) {
  const hasTag = (e: NostrEvent, field: string, values: string[] = []) =>
    e.tags.some(([name, value]) => `#${name}` === field && values.includes(value as string));
  return events
    .filter((e) => (ids ?? [e.id]).includes(e.id) && (authors ?? [e.pubkey]).includes(e.pubkey))
    .filter((e) => (kinds ?? [e.kind]).includes(e.kind))
    .filter((e) => e.created_at >= (since ?? 0) && e.created_at <= (until ?? Infinity))
    .filter((e) => Object.entries(tags).every(([field, values]) => hasTag(e, field, values)))
    .filter((e) => search === undefined || e.content.toLowerCase().includes(search))
    .sort(order)
    .slice(0, limit);
}

/** What should be held after all of these were offered, in any order. */
function naiveSurvivors(events: NostrEvent[]) {
  const identifier = (e: NostrEvent) =>
    e.kind >= 30_000 ? (e.tags.find(([n]) => n === 'd')?.[1] ?? '') : '';
  const address = (e: NostrEvent) => `${e.kind}:${e.pubkey}:${identifier(e)}`;
  const isReplaceable = (e: NostrEvent) => e.kind === 0 || e.kind >= 10_000;
  const isReplaced = (e: NostrEvent) =>
    isReplaceable(e) && events.some((o) => o.id !== e.id && address(o) === address(e) && order(o, e) < 0);
  const deletes = (request: NostrEvent, e: NostrEvent) =>
    request.kind === 5 &&
    request.pubkey === e.pubkey &&
    ![5, 3417, 3423].includes(e.kind) &&
    request.tags.some(
      ([name, value]) =>
        (name === 'e' && value === e.id) ||
        (name === 'a' && isReplaceable(e) && value === address(e) && e.created_at <= request.created_at),
    );
  const unique = [...new Map(events.map((e) => [e.id, e])).values()];
  return unique.filter((e) => !isReplaced(e) && !events.some((request) => deletes(request, e))).sort(order);
}

const TEXTS = ['', 'x', 'xy', 'X', '\u0000', 'x\u0000', 'é'.repeat(16), 'v'.repeat(33), 'v'.repeat(3000), A];
const anyKey = fc.constantFrom(A, B, C);
const anyText = fc.constantFrom(...TEXTS);
const anyTime = fc.oneof(
  { arbitrary: fc.nat(12), weight: 8 },
  fc.constantFrom(2 ** 31, 2 ** 32 + 1, 2 ** 48 - 1),
);
const anyTag = fc.oneof(
  fc.tuple(fc.constantFrom('e', 'p'), anyKey),
  fc.tuple(fc.constantFrom('t', 'T', 'd', 'game', 'abi', 'title'), anyText),
  fc.tuple(fc.constant('t'), anyText, anyText),
  fc.constant(['d']),
);
const anyEvent = (kinds: number[]) =>
  fc
    .record({
      pubkey: anyKey,
      created_at: anyTime,
      kind: fc.constantFrom(...kinds),
      tags: fc.array(anyTag, { maxLength: 4 }),
      content: fc.constantFrom('', 'a Needle here', 'hay', 'nul\u0000'),
    })
    .map((fields) => event(fields as Partial<NostrEvent>));

function anyFilter(ids: string[]) {
  const some = <T>(values: fc.Arbitrary<T>) => fc.array(values, { maxLength: 3 });
  const fields = {
    ids: some(fc.constantFrom(A, ...ids)),
    authors: some(anyKey),
    kinds: some(fc.constantFrom(1, 7, 3417, 9)),
    since: anyTime,
    until: fc.oneof(anyTime, fc.constant(2 ** 50)),
    limit: fc.oneof(fc.nat(8), fc.nat(600)),
    search: fc.constant('needle'),
    '#e': some(anyKey),
    '#p': some(anyKey),
    '#t': some(anyText),
    '#T': some(anyText),
    '#game': some(anyText),
  };
  const names = fc.subarray(Object.keys(fields), { maxLength: 4 });
  return fc
    .tuple(fc.record(fields), names)
    .map(([all, kept]) => Object.fromEntries(Object.entries(all).filter(([name]) => kept.includes(name))));
}

/** What every event store must do. */
export function describeEventLogContract(name: string, newStore: NewLogStore) {
  const newOpener = async () => {
    const open = await newStore();
    return async (options?: LogOptions) => {
      const log = await open(options);
      onTestFinished(() => log.close());
      return log;
    };
  };
  const newLog = async () => (await newOpener())();
  describeClientWrites(name, newOpener);

  describe(`${name}, as an event log`, () => {
    it('answers any filter as a naive search over the same events does', async () => {
      const log = await newLog();
      const events = naiveSurvivors(fc.sample(anyEvent([1, 7, 3417]), { seed: 1, numRuns: 900 }));
      await append(log, ...events.toSorted((a, b) => a.id.localeCompare(b.id)));
      let answered = 0;
      const agrees = fc.asyncProperty(anyFilter(events.slice(0, 50).map(({ id }) => id)), async (filter) => {
        const expected = naiveQuery(events, filter).map(({ id }) => id);
        expect((await query(log, filter)).map(({ id }) => id)).toEqual(expected);
        if (expected.length > 0) answered++;
      });
      await fc.assert(agrees, { seed: 2, numRuns: 600 });
      expect(answered).toBeGreaterThan(200);
    });

    it.each([1, 2, 3, 4])('ends as the model says, in any order and batching (seed %i)', async (seed) => {
      const targets = fc.sample(anyEvent([0, 1, 3417, 3423, 10_063, 30_000]), { seed, numRuns: 150 });
      // Deleting the newest version by id would let arrival order decide whether an older one shows.
      const named = targets.filter(({ kind }) => kind > 0 && kind < 10_000).map(({ id }) => ['e', id]);
      const addresses = [A, B].flatMap((key) => [`0:${key}:`, `30000:${key}:x`, `3417:${key}:`]);
      const references = fc.constantFrom(...named, ...addresses.map((address) => ['a', address]));
      const request = fc.record({
        pubkey: anyKey,
        created_at: anyTime,
        tags: fc.array(references, { maxLength: 5 }),
      });
      const requests = fc
        .sample(request, { seed, numRuns: 40 })
        .map((fields) => event({ ...fields, kind: 5 }));
      const offered = [...targets, ...requests, ...targets.slice(0, 20)];
      const [shuffled = []] = fc.sample(fc.shuffledSubarray(offered, { minLength: offered.length }), {
        seed,
        numRuns: 1,
      });

      const log = await newLog();
      for (let at = 0; at < shuffled.length; at += seed ** 3 + 2)
        await append(log, ...shuffled.slice(at, at + seed ** 3 + 2));
      const survivors = naiveSurvivors(offered);
      expect(await query(log)).toEqual(survivors);
      expect(await query(log, { '#t': TEXTS })).toEqual(naiveQuery(survivors, { '#t': TEXTS }));

      const fresh = await newLog();
      await append(fresh, ...survivors);
      expect(await log.usage()).toEqual({ events: survivors.length, bytes: (await fresh.usage()).bytes });
    });

    it('numbers commits in order, and never reuses a number', async () => {
      const log = await newLog();
      const [first, second, third] = [1, 2, 3].map((n) => event({ created_at: 9 - n })) as NostrEvent[];
      expect(await log.head()).toBe(0);
      expect(await append(log, first, first, second)).toEqual(['stored', 'duplicate', 'stored']);
      await log.remove([second.id]);
      await append(log, third);
      const stored = [
        { seq: 1, json: JSON.stringify(first) },
        { seq: 3, json: JSON.stringify(third) },
      ];
      expect(await log.head()).toBe(3);
      expect(await log.since(0, 10)).toEqual(stored);
      expect(await log.since(1, 1)).toEqual([stored[1]]);
      expect(await log.read([3, 2, 1])).toEqual(stored.toReversed());
      expect([await log.has(first.id), await log.has(second.id)]).toEqual([true, false]);
      const bytes = JSON.stringify(first).length;
      const head = { seq: 1, id: first.id, created_at: 8, kind: 1, bytes, expiresAt: undefined };
      expect((await collect(log.scan(filterOf({}), 2))).flat()).toEqual([head]);
    });

    it('goes on with a paused scan, past events removed and added meanwhile', async () => {
      const log = await newLog();
      const events = Array.from({ length: 3000 }, (_, n) => event({ content: `${n}` })).sort(order);
      await append(log, ...events);
      const seen: string[] = [];
      for await (const page of log.scan(filterOf({ kinds: [1], limit: 10 }), await log.head())) {
        if (seen.length === 0 && page.length > 0) {
          await log.remove(events.slice(2000, 2900).map(({ id }) => id));
          await append(log, event({ created_at: 1 }));
        }
        for (const { json } of await log.read(page.map(({ seq }) => seq))) seen.push(JSON.parse(json).id);
      }
      expect(seen).toEqual([...events.slice(0, 2000), ...events.slice(2900)].map(({ id }) => id));
    });

    it('never removes or expires a permanent event', async () => {
      const log = await newLog();
      const expiring = (kind: number, at: number) => event({ kind, tags: [['expiration', `${at}`]] });
      const events = [
        expiring(1, 100),
        expiring(1, 101),
        expiring(1, 2 ** 33),
        expiring(3423, 5),
        event({ kind: 3417 }),
      ];
      await append(log, ...events);
      const expired = async (now: number) => (await collect(log.expired(now))).flat();
      expect(await expired(99)).toEqual([]);
      expect(await expired(100)).toEqual([events[0]?.id]);
      await log.remove(events.map(({ id }) => id));
      expect(await query(log)).toEqual(events.slice(3).sort(order));
      expect(await expired(2 ** 40)).toEqual([]);
    });

    it('bars the past of a key that asked to vanish, but not its permanent events', async () => {
      const log = await newLog();
      await log.append([{ ...entryOf(event({ kind: 62 })), vanishes: true }], NO_QUOTA);
      const offered = [
        event({}),
        event({ kind: 5 }),
        event({ kind: 3417 }),
        event({ created_at: 11 }),
        event({ pubkey: B }),
      ];
      expect(await append(log, ...offered)).toEqual(['deleted', 'deleted', 'stored', 'stored', 'stored']);
    });

    it('tells its watchers of commits and ephemeral events', async () => {
      const log = await newLog();
      const watcher = { grown: vi.fn(), ephemeral: vi.fn() };
      log.watch(watcher);
      const json = JSON.stringify(event({ kind: 20_000, content: 'x'.repeat(100_000) }));
      await Promise.all([append(log, event({})), log.broadcast(json)]);
      await vi.waitFor(() => expect(watcher.grown).toHaveBeenCalled(), 20_000);
      await vi.waitFor(() => expect(watcher.ephemeral.mock.calls).toEqual([[json]]), 20_000);
      expect((await log.usage()).events).toBe(1);
    });

    it('keeps notes by prefix', async () => {
      const log = await newLog();
      const many = Array.from({ length: 2500 }, (_, n): [string, string] => [
        `a_/${10_000 + n}`,
        `${n}\u0000é`,
      ]);
      await log.setNotes(new Map([...many, ['ab/1', ''], ['gone', 'x']]));
      await log.setNotes(new Map([['gone', undefined]]));
      expect(await collect(log.notes('a_/'))).toEqual(many);
      expect(await collect(log.notes(''))).toEqual([...many, ['ab/1', '']]);
    });

    it('remembers its events, role and session kinds', async () => {
      const open = await newOpener();
      const first = await open({ role: 'archive', sessionKinds: [4100] });
      const kept = event({ kind: 4100 });
      await append(first, kept);
      await first.close();
      await expect(open({ role: 'timing' })).rejects.toThrow(/made in the archive role/);
      await expect(open({ sessionKinds: [10_000] })).rejects.toThrow(/cannot be a session kind/);
      const second = await open();
      await second.remove([kept.id]);
      expect([second.role, await query(second)]).toEqual(['archive', [kept]]);
    });
  });
}
