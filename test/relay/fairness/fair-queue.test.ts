import { expect, it } from 'vitest';
import { FairQueue } from '../../../relay/fairness/fair-queue.js';

it('takes turns by address, then by lane, and keeps the order of a lane', () => {
  const queue = new FairQueue<string>();
  for (const item of ['ax1', 'ax2', 'ax3', 'ay1', 'bx1', 'bx2']) queue.push(item, item[0], item[1]);
  expect(queue.take(3)).toEqual(['ax1', 'bx1', 'ay1']);
  queue.push('cx1', 'c', 'x');
  expect(queue.size).toBe(4);
  expect(queue.take(9)).toEqual(['bx2', 'ax2', 'cx1', 'ax3']);
  expect(queue.shift()).toBeUndefined();
});
