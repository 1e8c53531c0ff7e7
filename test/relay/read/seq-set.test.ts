import fc from 'fast-check';
import { expect, it } from 'vitest';
import { SeqSet } from '../../../relay/read/seq-set.js';

const seq = fc
  .tuple(fc.constantFrom(0, 4090, 8190, 2 ** 32 - 5, 2 ** 48 - 30), fc.nat(20))
  .map(([start, step]) => start + step);

it('counts as a Set does, across pages and beyond 32 bits', () => {
  fc.assert(
    fc.property(fc.array(seq, { maxLength: 200, size: 'max' }), (seqs) => {
      const set = new SeqSet();
      for (const each of seqs) set.add(each);
      expect(set.size).toBe(new Set(seqs).size);
    }),
    { seed: 1 },
  );
});
