import { hash } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { answerAsClient, answerAsServer, openingMessage } from '../../../shared/negentropy/negentropy.js';
import { NegentropySetBuilder, type SetRecord } from '../../../shared/negentropy/set.js';
import { decodeRanges, MalformedMessage, varint } from '../../../shared/negentropy/wire.js';
import { setOf, sortedIds, unsigned } from '../../mirror/support.js';
import { sha256 } from '../../support/events.js';

const hex = (bytes: Uint8Array) => Buffer.from(bytes).toString('hex');
const SMALL = { maxBytes: 4096 };

async function exchange(ours: SetRecord[], theirs: SetRecord[], maxBytes: number) {
  const [client, server] = await Promise.all([setOf(ours), setOf(theirs)]);
  const difference = { have: new Set<string>(), need: new Set<string>() };
  for (let message: Uint8Array | undefined = openingMessage(client); message; ) {
    const answer = await answerAsServer(server, message, { maxBytes });
    expect(Math.max(message.length, answer.length)).toBeLessThanOrEqual(maxBytes);
    message = await answerAsClient(client, answer, difference, { maxBytes });
  }
  return { have: [...difference.have].sort(), need: [...difference.need].sort() };
}

describe('a set', () => {
  it('gives the fingerprint that the specification defines, for any range', async () => {
    const records = unsigned(300).sort((a, b) => a.created_at - b.created_at || (a.id < b.id ? -1 : 1));
    const set = await setOf(records);
    const littleEndian = (text: string) => Buffer.from(text, 'hex').reverse();
    const edge = fc.integer({ min: 0, max: 300 });
    const property = fc.property(edge, edge, (a, b) => {
      const [from, to] = [Math.min(a, b), Math.max(a, b)];
      const sum = records
        .slice(from, to)
        .reduce((total, { id }) => total + BigInt(`0x${hex(littleEndian(id))}`), 0n);
      const count = to - from < 128 ? [to - from] : [128 + ((to - from) >> 7), (to - from) & 127];
      const input = [...littleEndian((sum % 2n ** 256n).toString(16).padStart(64, '0')), ...count];
      expect(hex(set.fingerprint(from, to))).toBe(hash('sha256', Buffer.from(input)).slice(0, 32));
    });
    fc.assert(property, { seed: 77 });
  });

  it('refuses records that come out of order or twice', () => {
    const builder = new NegentropySetBuilder();
    builder.add({ id: sha256('a'), created_at: 5 });
    expect(() => builder.add({ id: sha256('b'), created_at: 6 })).toThrow('out of order');
    expect(() => builder.add({ id: sha256('a'), created_at: 5 })).toThrow('out of order');
  });
});

describe('an exchange', () => {
  it('finds the exact difference, whatever the sizes, times and frame limit', async () => {
    const share = fc.constantFrom(0, 3, 128, 250, 256);
    const shape = fc.record({
      count: fc.constantFrom(0, 1, 31, 32, 33, 600, 3000),
      perSecond: fc.constantFrom(1, 9, 5000),
      start: fc.constantFrom(0, 2 ** 32 - 50, 2 ** 47),
      commonPrefix: fc.constantFrom(0, 52),
      ours: share,
      theirs: share,
      maxBytes: fc.constantFrom(4096, 60_000),
    });
    const property = fc.asyncProperty(shape, async (given) => {
      const all = unsigned(given.count, given.perSecond).map(({ id, created_at }) => ({
        id: id.slice(given.commonPrefix).padStart(64, 'f'),
        created_at: created_at - 1_700_000_000 + given.start,
      }));
      const isOurs = ({ id }: SetRecord) => Number.parseInt(id.slice(-2), 16) < given.ours;
      const isTheirs = ({ id }: SetRecord) => Number.parseInt(id.slice(-4, -2), 16) < given.theirs;
      expect(await exchange(all.filter(isOurs), all.filter(isTheirs), given.maxBytes)).toEqual({
        have: sortedIds(all.filter((record) => isOurs(record) && !isTheirs(record))),
        need: sortedIds(all.filter((record) => !isOurs(record) && isTheirs(record))),
      });
    });
    await fc.assert(property, { seed: 77, numRuns: 120 });
  });

  it('takes one round when the sets agree', async () => {
    const set = await setOf(unsigned(5000));
    expect(hex(await answerAsServer(set, openingMessage(set), SMALL))).toBe('61');
  });

  it('answers another version with its own', async () => {
    expect(hex(await answerAsServer(await setOf([]), Uint8Array.of(0x62, 1, 2), SMALL))).toBe('61');
  });
});

describe('the parser', () => {
  it.each([
    ['', 'no version byte'],
    ['00', 'no version byte'],
    ['6180', 'ends inside a number'],
    [`61${'80'.repeat(10)}00`, 'longer than 64 bits'],
    ['610021', 'longer than an id'],
    ['61000003', 'unknown mode'],
    ['61000001aa', 'ends inside a range'],
    [`61000002${hex(Uint8Array.from(varint(2 ** 50)))}`, 'ends inside a range'],
    ['610501bb000101aa00', 'out of order'],
  ])('refuses %j: %s', async (message, reason) => {
    await expect(answerAsServer(await setOf([]), Buffer.from(message, 'hex'), SMALL)).rejects.toThrow(reason);
  });

  it('answers damaged messages within the limit and well formed, or calls them malformed', async () => {
    const set = await setOf(unsigned(2000));
    const opening = openingMessage(await setOf(unsigned(900)));
    const samples = [
      opening,
      await answerAsServer(set, opening, SMALL),
      openingMessage(await setOf(unsigned(3))),
    ];
    const edits = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 4 });
    const damaged = fc
      .tuple(fc.constantFrom(...samples), edits, fc.option(fc.nat(400)))
      .map(([sample, changes, cut]) => {
        const message = sample.slice(0, cut ?? undefined);
        for (const [at, byte] of changes) message[at % message.length] = byte;
        return message;
      });
    const noise = fc
      .array(fc.constantFrom(0, 1, 2, 32, 127, 128, 255))
      .map((bytes) => Uint8Array.of(0x61, ...bytes));
    const outcomes = new Set<string>();
    const property = fc.asyncProperty(fc.oneof(damaged, noise), async (message) => {
      const answer = await answerAsServer(set, message, SMALL).catch((error: unknown) => error);
      outcomes.add(answer instanceof MalformedMessage ? 'malformed' : 'answered');
      if (answer instanceof MalformedMessage) return;
      expect(answer).toBeInstanceOf(Uint8Array);
      expect((answer as Uint8Array).length).toBeLessThanOrEqual(SMALL.maxBytes);
      expect(() => [...decodeRanges(answer as Uint8Array)]).not.toThrow();
    });
    await fc.assert(property, { seed: 77, numRuns: 2000 });
    expect(outcomes).toEqual(new Set(['malformed', 'answered']));
  });
});
