// Starts the honest players, and judges the waits and refusals that they met.

import { fileURLToPath } from 'node:url';
import { startProgram } from '../processes.js';
import { load, quantile, type Trial } from '../trial.js';

export interface PlayerOptions {
  port: number;
  /** The digest of a blob that visitors read a part of. */
  largeBlob?: string;
  stopsNewGames?: boolean;
}

export interface PlayerRecord {
  okMs: number[];
  /** From sending a move until the opponent has it. */
  deliveryMs: number[];
  queryMs: number[];
  visitMs: number[];
  games: number;
  failures: string[];
}

const PLAYER = fileURLToPath(new URL('player-process.ts', import.meta.url));
const MAX_OK_MS = 250;
const MAX_WAIT_MS = 1000;

/** Starts the honest players. The function that it returns stops them, judges what they met and sums it up. */
export async function startPlayer(trial: Trial, options: PlayerOptions): Promise<() => Promise<string>> {
  const player = startProgram(trial, process.execPath, [
    ...process.execArgv,
    PLAYER,
    JSON.stringify(options),
  ]);
  await player.waitFor(/ready\n/);
  return async () => {
    player.child.stdin.end();
    const record: PlayerRecord = JSON.parse((await player.waitFor(/\{.*\}\n/))[0]);
    const { okMs, deliveryMs, queryMs, visitMs, games, failures } = record;
    const slowest = (waits: number[]): number => Math.round(quantile(waits, 1));
    trial.expect(failures.length === 0, `the players failed ${failures.length} times: ${failures[0]}`);
    const bounds = [
      ['an OK', okMs, MAX_OK_MS],
      ['a move', deliveryMs, MAX_WAIT_MS],
      ['a query', queryMs, MAX_WAIT_MS],
    ] as const;
    for (const [what, waits, maxMs] of bounds) {
      trial.expect(
        trial.isShort || slowest(waits) < maxMs,
        `a player waited ${slowest(waits)} ms for ${what}`,
      );
    }
    const others = `move ${slowest(deliveryMs)} ms, query ${slowest(queryMs)} ms, visit ${slowest(visitMs)} ms`;
    return `${games} games, median OK ${Math.round(quantile(okMs, 0.5))} ms; slowest OK ${slowest(okMs)} ms, ${others}; ${load()}`;
  };
}
