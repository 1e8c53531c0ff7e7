import fc from 'fast-check';
import { expect, it } from 'vitest';
import { readAtMost } from '../../shared/read-at-most.js';

it('gives the bytes of a source that reuses its chunks, or nothing beyond the bound', async () => {
  const property = fc.asyncProperty(fc.array(fc.uint8Array()), fc.nat(60), async (chunks, maxBytes) => {
    const whole = new Uint8Array(Buffer.concat(chunks));
    async function* source() {
      for (const chunk of chunks.map((original) => original.slice())) {
        yield chunk;
        chunk.fill(0);
      }
    }
    expect(await readAtMost(source(), maxBytes)).toEqual(whole.length > maxBytes ? undefined : whole);
  });
  await fc.assert(property, { seed: 1 });
});

it('stops reading a source that has no end', async () => {
  async function* endless() {
    for (;;) yield new Uint8Array(100);
  }
  expect(await readAtMost(endless(), 1000)).toBeUndefined();
});
