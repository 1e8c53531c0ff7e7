import { join } from 'node:path';
import { type Dev, startDev } from 'rulekeep';
import { type Connection, connect, keySigner, type NostrEvent } from 'rulekeep/client';
import { afterAll, beforeAll } from 'vitest';
import { DIRECTIONS, distancesFrom, stepFrom } from '../../examples/arena/island.js';
import { draftAnswer } from '../../examples/arena/protocol.js';
import type { Arena, Move } from '../../examples/arena/rules.js';
import { type Content, OPENING, STEP } from '../../examples/support/events.js';
import { PROJECT_ROOT, startCommand, startProgram } from '../support/command.js';
import { listening } from '../support/program.js';

/** One `startDev` with the examples' kinds, and one connection to it, for the whole file. */
export function useDev() {
  const dev = {} as { backend: Dev; relay: Connection };
  beforeAll(async () => {
    dev.backend = await startDev({ port: 0, sessionKinds: [OPENING, STEP] });
    dev.relay = await connect({ relay: dev.backend.relayUrl });
  });
  afterAll(async () => {
    dev.relay?.close();
    await dev.backend?.close();
  });
  return dev;
}

/** Unlike the arena's own, it also gives a second answer. */
export const answer = (relay: Connection, secretKey: Uint8Array, previous: NostrEvent, content: Content) =>
  relay.publish(draftAnswer(previous, content), keySigner(secretKey));

/** Runs the `rulekeep dev` command until the test ends, and gives its relay's address. */
export const devCommand = (...args: string[]) => listening(startCommand(['dev', '--port', '0', ...args]));

export const startExample = (path: string, ...args: string[]) =>
  startProgram(process.execPath, ['--import=tsx', join('examples', path), ...args], { cwd: PROJECT_ROOT });

/** Walks to the nearest foe and strikes it. */
export function charge({ island, hero, foes }: Arena): Move {
  const maps = foes.filter((foe) => foe.health > 0).map((foe) => distancesFrom(island, foe.square));
  const cost = (direction: (typeof DIRECTIONS)[number]) =>
    Math.min(...maps.map((map) => map.get(stepFrom(island, hero.square, direction) ?? -1) ?? 999));
  return DIRECTIONS.toSorted((a, b) => cost(a) - cost(b))[0];
}
