// Lets the sides take turns at the same work, and sums up their rounds.

import { cpuSeconds } from '../proc.js';
import type { Build, StartRelay } from './relays.js';
import type { Work } from './work.js';

/** What every group of rows is given. */
export interface Bench {
  work: Work;
  ours: StartRelay;
  oursOnWasm: StartRelay;
  peer: StartRelay | undefined;
  build: Build;
  /** An earlier rulekeep. */
  release: Build | undefined;
  nginx: string | undefined;
  blobServer: string | undefined;
}

/** One side's figure in each round. */
export interface Series {
  name: string;
  values: number[];
  /** The server's CPU time for one operation. */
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
  const others = sides.flatMap(({ pid }) => (pid === undefined || pid === side.pid ? [] : pid));
  for (const pid of others) process.kill(pid, 'SIGSTOP');
  try {
    return await measure(side);
  } finally {
    for (const pid of others) process.kill(pid, 'SIGCONT');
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
    return { name: side.name, values, cpuMicros: (cpu * 1e6) / (rounds * operations) };
  }) as [Series, ...Series[]];
}
