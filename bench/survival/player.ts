import { fileURLToPath } from 'node:url';
import { startProgram } from './processes.js';
import { load, quantile, type Trial } from './trial.js';

export interface PlayerRecord {
  okMs: number[];
  queryMs: number[];
  visitMs: number[];
  failures: string[];
}

const PLAYER = fileURLToPath(new URL('player-process.ts', import.meta.url));
const MAX_WAIT_MS = 1000;

/** Starts the well-behaved client. The function that it returns stops it, judges it and sums it up. */
export async function startPlayer(
  trial: Trial,
  port: number,
  largeBlob: string = '',
): Promise<() => Promise<string>> {
  const player = startProgram(trial, process.execPath, [
    ...process.execArgv,
    PLAYER,
    String(port),
    largeBlob,
  ]);
  await player.waitFor(/ready\n/);
  return async () => {
    player.child.stdin.end();
    const { okMs, queryMs, visitMs, failures }: PlayerRecord = JSON.parse(
      (await player.waitFor(/\{.*\}\n/))[0],
    );
    const [median, slowest] = [0.5, 1].map((share) => Math.round(quantile(okMs, share)));
    trial.expect(failures.length === 0, `the player failed ${failures.length} times: ${failures[0]}`);
    trial.expect(trial.isShort || Number(slowest) < MAX_WAIT_MS, `the player waited ${slowest} ms for an OK`);
    const query = Math.round(quantile(queryMs, 1));
    trial.expect(trial.isShort || query < MAX_WAIT_MS, `the visitor waited ${query} ms for a query`);
    const visit = Math.round(quantile(visitMs, 1));
    return `${okMs.length} OKs, median ${median} ms, slowest ${slowest} ms; slowest query ${query} ms, visit ${visit} ms; ${load()}`;
  };
}
