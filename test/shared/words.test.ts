import fc from 'fast-check';
import { expect, it } from 'vitest';
import { containsAll } from '../../shared/nostr/words.js';

it('finds words in a long text as a plain search does', () => {
  const letters = (minLength: number, maxLength: number) =>
    fc.string({ unit: fc.constantFrom('a', 'b', 'é', '😀'), minLength, maxLength, size: 'max' });
  const found = { true: 0, false: 0 };
  const agrees = fc.property(
    letters(0, 150),
    fc.array(letters(1, 4), { minLength: 1, maxLength: 16 }),
    (end, words) => {
      const expected = words.every((word) => end.includes(word));
      found[`${expected}`]++;
      expect(containsAll(' '.repeat(17_000) + end, words)).toBe(expected);
    },
  );
  fc.assert(agrees, { seed: 1, numRuns: 1000 });
  expect(Math.min(found.true, found.false)).toBeGreaterThan(100);
});
