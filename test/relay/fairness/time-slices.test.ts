import { expect, it } from 'vitest';
import { TimeSlices } from '../../../relay/fairness/time-slices.js';

it('lets short scans past a crowd of long ones, and starves neither', async () => {
  const slices = new TimeSlices();
  const order: boolean[] = [];
  slices.isSpent();
  const kinds = [...Array(50).fill(true), ...Array(50).fill(false)];
  await Promise.all(kinds.map((isLong) => slices.next('one', isLong).then(() => order.push(isLong))));
  expect(order.slice(0, 4).sort()).toEqual([false, false, true, true]);
});

it.each([false, true])(
  'gives a second asker every other slice beside a crowd of scans (long: %s)',
  async (isLong) => {
    const slices = new TimeSlices();
    const order: string[] = [];
    slices.isSpent();
    const askers = [...Array(50).fill('crowd'), 'player', 'player'];
    await Promise.all(askers.map((asker) => slices.next(asker, isLong).then(() => order.push(asker))));
    expect(order.slice(0, 4)).toEqual(['crowd', 'player', 'crowd', 'player']);
    expect(order).toHaveLength(52);
  },
);
