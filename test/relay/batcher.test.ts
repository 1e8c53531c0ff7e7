import { expect, it } from 'vitest';
import { Batcher } from '../../relay/batcher.js';

it('gives each item its own result, and ends a batch with the item that fills it', async () => {
  const batches: number[][] = [];
  const double = async (items: number[]) => {
    batches.push(items);
    return items.map((item) => 2 * item);
  };
  const batcher = new Batcher(double, { maxWeight: 5, weigh: (item) => item });
  expect(await Promise.all([1, 3, 2, 9, 1].map((item) => batcher.add(item)))).toEqual([2, 6, 4, 18, 2]);
  expect(batches).toEqual([[1, 3, 2], [9], [1]]);
});

it('keeps what arrives meanwhile for the next batch, which a failure of the first does not touch', async () => {
  let later: Promise<string> | undefined;
  const batcher: Batcher<string, string> = new Batcher(async (items: string[]) => {
    if (later) return items;
    later = batcher.add('later');
    throw new Error('failed');
  });
  await expect(batcher.add('first')).rejects.toThrow('failed');
  expect(await later).toBe('later');
});
