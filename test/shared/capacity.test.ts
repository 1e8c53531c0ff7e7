import { expect, it } from 'vitest';
import { Capacity } from '../../shared/capacity.js';

it('refuses beyond either bound, leaves a refused holder what it had, and frees what is released', () => {
  const capacity = new Capacity<string>({ max: 10, maxPerAddress: 6 });
  expect([capacity.hold('a1', 'a', 4), capacity.hold('a2', 'a', 3), capacity.hold('b1', 'b', 5)]).toEqual([
    true,
    false,
    true,
  ]);
  expect([capacity.hold('a1', 'a', 6), capacity.amountOf('a1'), capacity.total]).toEqual([false, 4, 9]);
  capacity.release('b1');
  capacity.release('b1');
  expect([capacity.hold('a1', 'a', 6), capacity.heldBy('a'), capacity.heldBy('b')]).toEqual([true, 6, 0]);
});

it('evicts victims until there is room, the one that grows among them', () => {
  const evicted: string[] = [];
  const capacity = new Capacity<string>({
    max: 10,
    victim: (all) => all.holders().next().value,
    evict: (holder) => evicted.push(holder),
  });
  for (const holder of 'abc') capacity.hold(holder, holder, 3);
  expect([capacity.hold('d', 'd', 5), evicted]).toEqual([true, ['a', 'b']]);
  expect([capacity.hold('c', 'c', 6), evicted.at(-1), capacity.total]).toEqual([false, 'c', 5]);
});

it('keeps its total true when ending a victim changes what the newcomer holds', () => {
  const capacity: Capacity<string> = new Capacity({
    max: 10,
    victim: () => 'old',
    evict: () => capacity.hold('new', 'b', 3),
  });
  capacity.hold('old', 'a', 8);
  expect(capacity.hold('new', 'b', 5)).toBe(true);
  expect([capacity.total, capacity.heldBy('b')]).toEqual([5, 5]);
});
