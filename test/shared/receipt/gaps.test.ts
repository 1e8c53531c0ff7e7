import fc from 'fast-check';
import { expect, it } from 'vitest';
import { type Gap, joined } from '../../../shared/receipt/gaps.js';

const gap = fc
  .tuple(fc.constantFrom('pause', 'break'), fc.nat(300), fc.integer({ min: 1, max: 9 }))
  .map(([kind, from, length]) => ({ kind, from, to: from + length }) as Gap);
const secondsOf = (gaps: Gap[]) =>
  gaps.flatMap(({ kind, from, to }) => Array.from({ length: to - from }, (_, at) => `${kind} ${from + at}`));

it('joins gaps without losing a second, and adds none while they fit', () => {
  const property = fc.property(fc.array(gap, { maxLength: 40, size: 'max' }), (gaps) => {
    expect(secondsOf(joined(gaps)).sort()).toEqual([...new Set(secondsOf(gaps))].sort());
    expect(joined(gaps, 5).length).toBeLessThanOrEqual(5);
    expect(secondsOf(joined(gaps, 5))).toEqual(expect.arrayContaining(secondsOf(gaps)));
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});
