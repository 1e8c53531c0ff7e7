import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { type Places, Turns } from '../../../relay/fairness/turns.js';

/** Each job is named by its address and a number, and lasts until it is ended. */
function jobs(places: Places, names: string[]) {
  const turns = new Turns(places);
  const begun: string[] = [];
  const endings = new Map<string, (error?: Error) => void>();
  const run = (name: string) =>
    turns.run(name[0], async () => {
      begun.push(name);
      const error = await new Promise((resolve) => endings.set(name, resolve));
      if (error) throw error;
      return name;
    });
  const end = (name: string, error?: Error) => {
    endings.get(name)?.(error);
    return nextTurn();
  };
  return { begun, run, end, results: Promise.allSettled(names.map(run)) };
}

it('gives a free place to each waiting address in turn', async () => {
  const { begun, end } = jobs({ inAll: 2 }, ['a1', 'a2', 'a3', 'a4', 'a5', 'b1']);
  expect(begun).toEqual(['a1', 'a2']);
  for (const name of ['a1', 'a2', 'a3']) await end(name);
  expect(begun).toEqual(['a1', 'a2', 'a3', 'b1', 'a4']);
});

it('keeps an address to its own places, also for work that comes later', async () => {
  const { begun, run, end } = jobs({ perAddress: 1 }, ['a1', 'a2', 'b1']);
  await end('a1');
  void run('a3');
  expect(begun).toEqual(['a1', 'b1', 'a2']);
  await end('a2');
  expect(begun.at(-1)).toBe('a3');
});

it('passes on the place of work that fails', async () => {
  const { end, results } = jobs({ inAll: 1, perAddress: 1 }, ['a1', 'a2']);
  const reason = new Error('failed');
  await end('a1', reason);
  await end('a2');
  expect(await results).toEqual([
    { status: 'rejected', reason },
    { status: 'fulfilled', value: 'a2' },
  ]);
});
