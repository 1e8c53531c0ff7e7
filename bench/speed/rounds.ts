// Lets the sides take turns at the same work, and sums up their rounds.

import { existsSync } from 'node:fs';
import { cpuSeconds, familyOf } from '../proc.js';
import type { Build, StartRelay } from './relays.js';
import type { Work } from './work.js';

/** What every group of rows is given. */
export interface Bench {
  work: Work;
  ours: StartRelay;
  /** With `serve --workers`, for the rows that more cores can raise. */
  oursWithWorkers?: StartRelay;
  oursOnWasm: StartRelay;
  peer: StartRelay | undefined;
  build: Build;
  /** The program, if it is the peer. */
  strfry?: string;
  nginx: string | undefined;
  blobServer: string | undefined;
}

/** One side's figure in each round. */
export interface Series {
  name: string;
  /** How many processes serve, where that is a setting. */
  workers?: number;
  values: number[];
  /** The CPU time of all the server's processes for one operation. */
  cpuMicros?: number;
}

export interface Row {
  work: string;
  unit: '/s' | '/CPU s' | 'ms' | 's' | 'MiB';
  ours: Series;
  reference?: Series;
  /** On ours divided by the reference, or on ours itself in a row that has no reference by design. */
  target?: { atLeast: number } | { atMost: number } | { under: number };
}

export interface Side {
  name: string;
  pid?: number;
  workers?: number;
}

export function percentile(values: readonly number[], percent: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted[Math.max(0, Math.ceil((sorted.length * percent) / 100) - 1)] ?? Number.NaN;
}

export function median(values: readonly number[]): number {
  return (
    (percentile(values, 50) -
      percentile(
        values.map((value) => -value),
        50,
      )) /
    2
  );
}

/** The others are suspended meanwhile, so that what one does in the background is never charged to another. */
async function alone<S extends Side>(
  side: S,
  sides: readonly S[],
  measure: (side: S) => Promise<number>,
): Promise<number> {
  const others = sides.flatMap(({ pid }) => (pid === side.pid ? [] : familyOf(pid)));
  const signal = (name: NodeJS.Signals): void => {
    // A sandbox may have ended meanwhile.
    for (const pid of others) if (existsSync(`/proc/${pid}`)) process.kill(pid, name);
  };
  signal('SIGSTOP');
  try {
    return await measure(side);
  } finally {
    signal('SIGCONT');
  }
}

/**
 * The sides take turns at the same work, and swap order each round. The first round only warms up.
 * `prepare` makes a round's work, of `operations` operations, and returns what measures it on one side.
 */
export async function interleave<S extends Side>(
  { work }: Pick<Bench, 'work'>,
  sides: readonly S[],
  operations: number,
  prepare: () => Promise<(side: S) => Promise<number>>,
  rounds: number = work.scale.rounds,
): Promise<[Series, ...Series[]]> {
  const turns = sides.map((side) => ({ side, values: [] as number[], cpu: 0 }));
  for (let round = 0; round <= rounds; round++) {
    const measure = await prepare();
    for (const turn of round % 2 === 0 ? turns : turns.toReversed()) {
      const before = cpuSeconds(turn.side.pid);
      const value = await alone(turn.side, sides, measure);
      if (round === 0) continue;
      turn.values.push(value);
      turn.cpu += cpuSeconds(turn.side.pid) - before;
    }
  }
  return turns.map(({ side, values, cpu }) => {
    return { name: side.name, workers: side.workers, values, cpuMicros: (cpu * 1e6) / (rounds * operations) };
  }) as [Series, ...Series[]];
}
