import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { commitSeed, createDice, type Dice, randomSecret, verify } from '../../play/play.js';

const SEED = '5e'.repeat(32);
const OTHER_SEED = '5f'.repeat(32);

function rolls(count: number, sides: number, { seed = SEED, word = 'word', stream = 'stream' } = {}) {
  const dice = createDice(seed, word);
  return Array.from({ length: count }, (_, index) => dice.roll(stream, index, sides));
}

function chiSquare(values: number[], cells: number) {
  const counts = Array(cells).fill(0);
  for (const value of values) counts[value - 1]++;
  expect(counts).toHaveLength(cells);
  const expected = values.length / cells;
  return counts.reduce((sum, count) => sum + (count - expected) ** 2 / expected, 0);
}

describe('dice', () => {
  it('give the same rolls for the same seed and word, and others if either changes', () => {
    expect(rolls(20, 20)).toEqual(rolls(20, 20));
    expect(rolls(20, 20, { seed: OTHER_SEED })).not.toEqual(rolls(20, 20));
    expect(rolls(20, 20, { word: 'Word' })).not.toEqual(rolls(20, 20));
  });

  it('count each stream on its own, whatever is rolled in between, and log in the order of the calls', () => {
    const dice = createDice(SEED, 'word');
    const values = [dice.next('stream', 20), dice.roll('other', 7, 6), dice.next('stream', 20)];
    values.push(dice.roll('other', 2, 6), dice.next('other', 4));
    expect([values[0], values[2]]).toEqual(rolls(2, 20));
    expect(dice.log).toEqual([
      { stream: 'stream', index: 0, sides: 20, value: values[0] },
      { stream: 'other', index: 7, sides: 6, value: values[1] },
      { stream: 'stream', index: 1, sides: 20, value: values[2] },
      { stream: 'other', index: 2, sides: 6, value: values[3] },
      { stream: 'other', index: 8, sides: 4, value: values[4] },
    ]);
  });

  // The bounds are chi-square's at p = 0.001, for 19, 35 and 2 degrees of freedom.
  it('show every face of a d20 equally often', () => {
    expect(chiSquare(rolls(4000, 20), 20)).toBeLessThan(43.8);
  });

  it('keep two streams independent', () => {
    const second = rolls(2000, 6, { stream: 'second' });
    const pairs = rolls(2000, 6).map((value, index) => (value - 1) * 6 + second[index]);
    expect(chiSquare(pairs, 36)).toBeLessThan(66.6);
  });

  it('are even on a die whose lowest third a bare modulo would show half of the time', () => {
    const thirds = rolls(1500, 3 * 2 ** 30).map((value) => Math.ceil(value / 2 ** 30));
    expect(chiSquare(thirds, 3)).toBeLessThan(13.8);
  });

  it('may have one side', () => {
    expect(rolls(3, 1)).toEqual([1, 1, 1]);
  });

  it('take a new random secret as seed or word', () => {
    expect(randomSecret()).toMatch(/^[0-9a-f]{64}$/);
    expect(randomSecret()).not.toBe(randomSecret());
  });

  it('refuse bad arguments by name, and log nothing for them', () => {
    const dice = createDice(SEED, 'word');
    for (const sides of [0, -6, 2.5, Number.NaN, 2 ** 32 + 1, '6' as never]) {
      expect(() => dice.next('s', sides)).toThrow('sides must be a whole number from 1 to 4294967296');
    }
    for (const index of [-1, 0.5, 2 ** 53]) expect(() => dice.roll('s', index, 6)).toThrow('an index must');
    expect(() => dice.roll('', 0, 6)).toThrow('a stream must be well-formed text');
    expect(() => createDice(SEED, '\udc00')).toThrow('the word must be well-formed text');
    expect(() => commitSeed('1234')).toThrow('the seed must be 64 lowercase hex characters');
    expect(dice.log).toEqual([]);
  });
});

describe('verify', () => {
  const game = (dice: Dice) => {
    for (let turn = 0; turn < 6; turn++) if (dice.next('attack', 20) >= 9) dice.next('damage', 6);
  };
  const dice = createDice(SEED, 'word');
  game(dice);
  const { log } = dice;
  const honest = { commitment: commitSeed(SEED), seed: SEED, word: 'word', log };

  it('accepts an honest log, with or without a replay', () => {
    expect(verify(honest)).toEqual({ ok: true, rolls: log.length });
    expect(verify(honest, game)).toEqual({ ok: true, rolls: log.length });
  });

  it('refuses another seed, even with a log that fits it', () => {
    const other = createDice(OTHER_SEED, 'word');
    game(other);
    expect(verify({ ...honest, seed: OTHER_SEED, log: other.log }, game)).toEqual({
      ok: false,
      fault: 'wrong-seed',
      message: 'the revealed seed does not match the commitment',
    });
  });

  it('refuses rolls made without the word of the player', () => {
    expect(verify({ ...honest, word: 'another' })).toMatchObject({ fault: 'wrong-value' });
  });

  it.each([undefined, game])('names the first changed roll (%#)', (replay) => {
    for (const [position, { stream, index, sides, value }] of log.entries()) {
      const changed = log.map((roll, at) => (at < position ? roll : { ...roll, value: roll.value + 1 }));
      expect(verify({ ...honest, log: changed }, replay)).toEqual({
        ok: false,
        fault: 'wrong-value',
        position,
        message: `roll ${position + 1} (d${sides} "${stream}" #${index}) is logged as ${value + 1}, but the dice give ${value}`,
      });
    }
  });

  it('needs the replay to catch true rolls that are omitted, reordered, added or picked', () => {
    const spare = createDice(SEED, 'word');
    spare.roll('attack', 99, 20);
    spare.roll('attack', 0, 100);
    const last = log.length - 1;
    const cases = [
      [log.slice(0, last), 'missing-roll', last],
      [[], 'missing-roll', 0],
      [[...log, spare.log[0]], 'extra-roll', log.length],
      [log.with(0, spare.log[0]), 'wrong-roll', 0],
      [log.with(0, spare.log[1]), 'wrong-roll', 0],
      ...log.slice(0, last).flatMap((roll, at) => [
        [log.toSpliced(at, 1), 'wrong-roll', at],
        [log.toSpliced(at, 2, log[at + 1], roll), 'wrong-roll', at],
        [log.toSpliced(at, 0, roll), 'wrong-roll', at + 1],
      ]),
    ] as [typeof log, string, number][];
    for (const [edited, fault, position] of cases) {
      expect(verify({ ...honest, log: edited }).ok).toBe(true);
      expect(verify({ ...honest, log: edited }, game)).toMatchObject({ ok: false, fault, position });
    }
  });

  it('gives a verdict, never an error, for anything that JSON can hold', () => {
    const fields = fc.constantFrom('commitment', 'seed', 'word', 'log');
    const rollFields = fc.constantFrom('stream', 'index', 'sides', 'value');
    fc.assert(
      fc.property(fc.jsonValue(), fields, rollFields, (junk, field, rollField) => {
        fc.pre(junk !== log[0][rollField]);
        expect(verify(junk as never, game)).toMatchObject({ fault: 'malformed' });
        expect(verify({ ...honest, [field]: junk }, game).ok).toBe(false);
        expect(verify({ ...honest, log: [junk as never] })).toMatchObject({ fault: 'malformed-roll' });
        const edited = log.with(0, { ...log[0], [rollField]: junk });
        expect(verify({ ...honest, log: edited }, game)).toMatchObject({ ok: false, position: 0 });
      }),
      { seed: 1 },
    );
  });
});
