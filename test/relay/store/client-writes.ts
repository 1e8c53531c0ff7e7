import { describe, expect, it } from 'vitest';
import {
  type EventLog,
  type LogOptions,
  type NewEvent,
  NO_QUOTA,
  type Quota,
} from '../../../relay/store/event-log.js';
import { bytesWithNotes } from '../../../relay/store/room.js';
import { storageCost } from '../../../relay/store/write-view.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { sha256 } from '../../support/events.js';
import { A, append, B, C, collect, entryOf, event, query } from './support.js';

const range = (count: number) => Array.from({ length: count }, (_, n) => n);
const SENDER = { address: 'somewhere' };
const write = (value: NostrEvent, facts: Partial<NewEvent> = {}): NewEvent => ({
  ...entryOf(value),
  sender: SENDER,
  ...facts,
});
const outcomes = async (log: EventLog, writes: NewEvent[], quota: Quota = NO_QUOTA) =>
  (await log.admit(writes, quota)).map(({ outcome }) => outcome);
const ply = (n: number, facts: Partial<NewEvent>) =>
  write(event({ kind: 3423, content: `${1000 + n}` }), facts);
const PLY_COST = storageCost(ply(0, {}));
const large = (fields: Partial<NostrEvent>) => event({ content: 'x'.repeat(200_000), ...fields });
const deletionOf = (ids: string[], pubkey = A) =>
  event({ kind: 5, pubkey, tags: ids.map((id) => ['e', id]) });

/** What every event store must do with the writes of strangers. */
export function describeClientWrites(
  name: string,
  newOpener: () => Promise<(options?: LogOptions) => Promise<EventLog>>,
) {
  const newLog = async () => (await newOpener())();

  describe(`${name}, given clients' writes`, () => {
    it('stops ordinary events first, then permanent ones, and keeps the reserve for publishers and seats', async () => {
      const quota = { ordinaryBytes: 1000, bytes: 2000, reserveBytes: 8000 };
      const writes = [
        write(event({ content: 'fits' })),
        write(event({ content: 'past the ordinary share' })),
        write(event({ kind: 3420 })),
        write(event({ kind: 3417 })),
        ply(1, {}),
        ply(2, { seat: 'a' }),
        write(event({ kind: 3417, content: 'named' }), { isPublisher: true }),
      ];
      expect(await outcomes(await newLog(), writes, quota)).toEqual([
        'stored',
        'full',
        'stored',
        'full',
        'full',
        'stored',
        'stored',
      ]);
    });

    it.each([
      ['replacement', () => event({ kind: 0, created_at: 2 })],
      ['deletion', (target: NostrEvent) => deletionOf([target.id])],
      ['deletion by address', () => event({ kind: 5, created_at: 2, tags: [['a', `0:${A}:`]] })],
    ])(
      "keeps the %s of a large event out of the transaction of another sender's move",
      async (_, against) => {
        const log = await newLog();
        const target = large({ kind: 0, created_at: 1 });
        await append(log, target);
        const request = write(against(target));
        const player = { sender: { address: 'a player' } };
        const others = [write(event({ kind: 0, pubkey: B }), player), ply(1, player)];
        expect(await outcomes(log, [request, ...others])).toEqual(['later', 'stored', 'stored']);
        expect(await log.has(target.id)).toBe(true);
        expect(await outcomes(log, [request])).toEqual(['stored']);
        expect(await log.has(target.id)).toBe(false);
      },
    );

    it.each([
      ['one address with many seats', (n: number) => ({ seat: `${n}`, sender: { address: 'one' } })],
      ['one seat from many addresses', (n: number) => ({ seat: 'one', sender: { address: `${n}` } })],
    ])('gives %s a fifth of the reserve, and leaves the rest for others', async (_, factsOf) => {
      const log = await newLog();
      const quota = { bytes: 0, reserveBytes: 100 * PLY_COST };
      const taken = (
        await outcomes(
          log,
          range(100).map((n) => ply(n, factsOf(n))),
          quota,
        )
      ).filter((one) => one === 'stored');
      expect(taken.length).toBeGreaterThanOrEqual(18);
      expect(taken.length).toBeLessThanOrEqual(20);
      const later = [
        ply(100, { ...factsOf(100), reserveTaken: 20 * PLY_COST }),
        ply(101, { seat: 'real', sender: { address: 'real' } }),
      ];
      expect(await outcomes(log, later, quota)).toEqual(['full', 'stored']);
    });

    it('gives a seat at most 2 MiB of a large reserve', async () => {
      const writes = range(12).map((n) => write(large({ kind: 3423, created_at: n }), { seat: 'a' }));
      const found = await outcomes(await newLog(), writes, { bytes: 0, reserveBytes: 2 ** 31 });
      expect(found).toEqual([...Array(10).fill('stored'), 'full', 'full']);
    });

    it('takes 32 plies for a step, whoever opens the store', async () => {
      const open = await newOpener();
      const inSlot = (n: number, step = 70, player = 'a') => ply(n, { slot: { player, step } });
      const first = await open();
      expect(
        new Set(
          await outcomes(
            first,
            range(31).map((n) => inSlot(n)),
          ),
        ),
      ).toEqual(new Set(['stored']));
      await first.close();
      const writes = [inSlot(0), inSlot(31), inSlot(32), inSlot(33, 6), inSlot(34, 71), inSlot(35, 70, 'b')];
      expect(await outcomes(await open(), writes)).toEqual([
        'duplicate',
        'stored',
        'crowded',
        'stored',
        'stored',
        'stored',
      ]);
    });

    it('takes, when full, a version that is no larger, and a deletion only for what it frees', async () => {
      const log = await newLog();
      const profile = (created_at: number, content: string) => event({ kind: 0, created_at, content });
      await append(log, profile(10, 'long'));
      const writes = [
        write(profile(11, 'longer')),
        write(profile(12, 'same')),
        write(deletionOf([B]), { frees: 1000 }),
        write(deletionOf([C]), { frees: 2000 }),
      ];
      expect(await outcomes(log, writes, { bytes: 0, reserveBytes: 0 })).toEqual([
        'full',
        'stored',
        'full',
        'stored',
      ]);
    });

    it('counts the notes of a deletion against the quota, also once the request is gone', async () => {
      const log = await newLog();
      const request = deletionOf(range(100).map((n) => sha256(`${n}`)));
      const [written] = await log.admit([write(request)], NO_QUOTA);
      expect(written?.addedBytes).toBe(storageCost(entryOf(request)) + 25_000);
      expect(await log.remove([request.id, request.id, B])).toBe(storageCost(entryOf(request)));
      expect(await bytesWithNotes(log, (await log.usage()).bytes)).toBe(25_000);
      expect(await outcomes(log, [write(event({}))], { bytes: 25_500, reserveBytes: 0 })).toEqual(['full']);
    });

    it('carries out a large deletion in steps, which hold up only its own sender', async () => {
      const log = await newLog();
      const targets = range(3).map((created_at) => large({ created_at }));
      await append(log, ...targets);
      const request = deletionOf(targets.map(({ id }) => id));
      const batch = [
        write(request),
        write(event({ content: 'same lane' })),
        ply(1, { sender: { ...SENDER } }),
      ];
      expect(await log.admit(batch, NO_QUOTA)).toMatchObject([
        { outcome: 'later', progress: 0 },
        { outcome: 'later' },
        { outcome: 'stored' },
      ]);
      expect(await log.admit([write(request)], NO_QUOTA)).toEqual([{ outcome: 'later', progress: 1 }]);
      expect(await log.has(request.id)).toBe(false);
      const full = { bytes: 0, reserveBytes: 0 };
      expect(await log.admit([write(request, { progress: 1 })], full)).toEqual([
        { outcome: 'later', progress: 2 },
      ]);
      expect(await outcomes(log, [write(request, { progress: 2 })], full)).toEqual(['stored']);
      expect(await query(log, { kinds: [1, 5] })).toEqual([request]);
    });

    it('charges for the notes of a deletion whose signer vanishes halfway', async () => {
      const log = await newLog();
      const request = deletionOf(range(1000).map((n) => sha256(`${n}`)));
      const [{ progress }] = await log.admit([write(request)], NO_QUOTA);
      const writes = [write(event({ kind: 62 }), { vanishes: true }), write(request, { progress })];
      expect((await log.admit(writes, NO_QUOTA))[1]).toEqual({ outcome: 'deleted', addedBytes: 250_000 });
    });

    it('puts off small events that replace large ones, after the first', async () => {
      const log = await newLog();
      await append(log, ...[A, B].map((pubkey) => large({ kind: 0, pubkey })));
      const writes = [A, B].map((pubkey) => write(event({ kind: 0, pubkey, created_at: 11 })));
      expect(await outcomes(log, writes)).toEqual(['stored', 'later']);
      expect(await outcomes(log, writes.slice(1))).toEqual(['stored']);
    });

    it('keeps one request to vanish for a key', async () => {
      const log = await newLog();
      const [older, old, newest] = [8, 9, 10].map((created_at) =>
        event({ kind: 62, created_at }),
      ) as NostrEvent[];
      const writes = [old, newest, older].map((request) => write(request, { vanishes: true }));
      expect(await outcomes(log, writes)).toEqual(['stored', 'stored', 'superseded']);
      expect(await query(log)).toEqual([newest]);
    });

    it("lets a gift wrap's recipient delete it, and nobody else's event", async () => {
      const log = await newLog();
      const [wrap, late, note] = [1059, 1059, 1].map((kind, created_at) =>
        event({
          kind,
          created_at,
          tags: [
            ['t', '["p","x"'],
            ['p', B],
          ],
        }),
      ) as NostrEvent[];
      const ids = [wrap.id, late.id, note.id];
      await append(log, wrap, note, deletionOf(ids, C));
      expect(await log.has(wrap.id)).toBe(true);
      expect(await append(log, deletionOf(ids, B), late)).toEqual(['stored', 'deleted']);
      expect(await query(log, { authors: [A] })).toEqual([note]);
    });

    it('finds what has expired behind events whose kind has since become permanent', async () => {
      const open = await newOpener();
      const first = await open();
      const expiring = (kind: number, at: number) => event({ kind, tags: [['expiration', `${at}`]] });
      const due = expiring(1, 400);
      await append(first, ...range(300).map((n) => expiring(4100, n)), due);
      await first.close();
      expect((await collect((await open({ sessionKinds: [4100] })).expired(500))).flat()).toEqual([due.id]);
    });

    it('finds events that stand under thousands of the values asked for, each once', async () => {
      const log = await newLog();
      const values = range(3000).map(String);
      const events = [3, 2, 1].map((created_at) =>
        event({ created_at, tags: values.map((value) => ['t', value]) }),
      );
      await append(log, ...events);
      expect((await query(log, { '#t': values })).map(({ id }) => id)).toEqual(events.map(({ id }) => id));
    });

    it('matches a list that is too long to look up', async () => {
      const log = await newLog();
      const [wanted, ...others] = [
        [7, 't', '9000'],
        [7, 't', 'other'],
        [60_000, 't', '1'],
      ].map(([kind, name, value]) =>
        event({ kind: Number(kind), tags: [[`${name}`, `${value}`]] }),
      ) as NostrEvent[];
      await append(log, wanted, ...others);
      expect(await query(log, { kinds: range(10_000), '#t': range(10_000).map(String) })).toEqual([wanted]);
    });
  });
}
