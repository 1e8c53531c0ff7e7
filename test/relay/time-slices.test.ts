import { expect, it } from 'vitest';
import { TimeSlices } from '../../relay/store/time-slices.js';

it('lets short scans past a crowd of long ones, and starves neither', async () => {
  const slices = new TimeSlices();
  const order: boolean[] = [];
  slices.isSpent();
  const kinds = [...Array(50).fill(true), ...Array(50).fill(false)];
  await Promise.all(kinds.map((isLong) => slices.next(isLong).then(() => order.push(isLong))));
  expect(order.slice(0, 4).sort()).toEqual([false, false, true, true]);
});
