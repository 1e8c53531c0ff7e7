import { expect, it, onTestFinished, vi } from 'vitest';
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

it('rests an address for as long as its long step took, and serves the others meanwhile', async () => {
  vi.useFakeTimers({ toFake: ['performance', 'setTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const slices = new TimeSlices();
  const order: string[] = [];
  const step = (name: string, ms: number) => () => {
    order.push(name);
    vi.advanceTimersByTime(ms);
    return false;
  };
  const after = async (ms: number) => {
    vi.advanceTimersByTime(ms);
    for (let turn = 0; turn < 5; turn++) await new Promise(setImmediate);
    return order.splice(0);
  };
  slices.run('crowd', 1, step('long', 60));
  slices.run('crowd', 2, step('next', 0));
  slices.run('player', 1, step('move', 0));
  expect([await after(0), await after(59), await after(1)]).toEqual([['long', 'move'], [], ['next']]);
});

it('lets the lanes of an address that rests again and again still take turns', async () => {
  vi.useFakeTimers({ toFake: ['performance', 'setTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const slices = new TimeSlices();
  const order: string[] = [];
  slices.run('shared', 'flood', () => {
    vi.advanceTimersByTime(20);
    return order.push('flood') < 10;
  });
  slices.run('shared', 'player', () => order.push('move') < 0);
  while (order.length < 10) {
    await new Promise(setImmediate);
    vi.advanceTimersByTime(20);
  }
  expect(order.slice(0, 3)).toContain('move');
});
