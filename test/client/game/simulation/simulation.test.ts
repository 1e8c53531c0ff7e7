// SIMULATED_GAMES and SIMULATION_SEED make a longer run.
import { expect, it } from 'vitest';
import { simulate } from './world.js';

const { SIMULATED_GAMES = '40', SIMULATION_SEED = '1' } = process.env;
const count = Number(SIMULATED_GAMES);

it.each([
  ['7 93', 'the network is lost while the session is on its way'],
  ['2026 352', 'a resignation crosses with the taking of a draw'],
  ['7 156', 'a winning move is sent before a missed resignation is read'],
])('finds no fault in game %s, where %s', async (seed) => {
  expect((await simulate(seed)).faults).toEqual([]);
});

it('costs no player a game, shows no wrong verdict and makes no false claim, on a bad network', {
  timeout: 5000 * count,
}, async ({ annotate }) => {
  const faults: string[] = [];
  const met: Record<string, number> = {};
  for (let game = 0; game < count; game++) {
    const result = await simulate(`${SIMULATION_SEED} ${game}`);
    faults.push(...result.faults.map((fault) => `game ${game}: ${fault}`));
    for (const name of new Set([result.ending, ...result.seen])) met[name] = (met[name] ?? 0) + 1;
  }
  await annotate(JSON.stringify(met));
  expect(faults).toEqual([]);
  expect(Object.keys(met)).toEqual(
    expect.arrayContaining(['line', 'timeout', 'resignation', 'agreement', 'stale', 'offline', 'overtaken']),
  );
});
