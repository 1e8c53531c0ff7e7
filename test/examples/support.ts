import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { DIRECTIONS, distancesFrom, stepFrom } from '../../examples/arena/island.js';
import type { Arena, Move } from '../../examples/arena/rules.js';
import { type Backend, openBackend } from '../../examples/support/backend.js';
import { connect, type Relay } from '../../examples/support/relay.js';
import { PROJECT_ROOT, startBundled, startCommand } from '../support/command.js';
import { listening } from '../support/program.js';

/** One `startDev` with the examples' kinds, and one connection to it, for the whole file. */
export function useDev() {
  const dev = {} as { backend: Backend; relay: Relay };
  beforeAll(async () => {
    dev.backend = await openBackend(undefined);
    dev.relay = await connect(dev.backend.relayUrl);
  });
  afterAll(async () => {
    dev.relay?.close();
    await dev.backend?.close();
  });
  return dev;
}

/** Runs the `rulekeep dev` command until the test ends, and gives its relay's address. */
export const devCommand = (...args: string[]) => listening(startCommand(['dev', '--port', '0', ...args]));

export const startExample = (path: string, ...args: string[]) =>
  startBundled(join('examples', path), args, { cwd: PROJECT_ROOT });

/** Walks to the nearest foe and strikes it. */
export function charge({ island, hero, foes }: Arena): Move {
  const maps = foes.filter((foe) => foe.health > 0).map((foe) => distancesFrom(island, foe.square));
  const cost = (direction: (typeof DIRECTIONS)[number]) =>
    Math.min(...maps.map((map) => map.get(stepFrom(island, hero.square, direction) ?? -1) ?? 999));
  return DIRECTIONS.toSorted((a, b) => cost(a) - cost(b))[0];
}
