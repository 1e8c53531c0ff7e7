// The flags that the benchmarks share, and the run that measures groups of rows and prints them.

import { availableParallelism, cpus, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Argument, Command } from 'commander';
import { messageOf } from '../../shared/failure.js';
import { wholeNumber } from '../../shared/whole-number.js';
import { WrongAnswer } from './checks.js';
import { formatTable } from './report.js';
import type { Bench, Row } from './rounds.js';
import { FULL, progress, QUICK, type Scale } from './work.js';

export type Groups<B extends Bench> = Readonly<Record<string, (bench: B) => Promise<Row[]>>>;

export interface BenchFlags {
  quick?: boolean;
  large?: number;
  scratch: string;
}

export function benchCommand(name: string, groups: readonly string[]): Command {
  return new Command(name)
    .addArgument(new Argument('[groups...]', 'the rows to measure; all by default').choices(groups))
    .option('--quick', 'small stores and short rounds')
    .option('--large <events>', 'the size of the large store', wholeNumber(FULL.smallStore))
    .option(
      '--scratch <dir>',
      'where events and stores are kept between runs',
      join(tmpdir(), 'rulekeep-bench'),
    );
}

export function scaleOf({ quick, large }: BenchFlags): Scale {
  const scale = quick ? QUICK : FULL;
  return { ...scale, largeStore: large ?? scale.largeStore };
}

/** Prints the setting and the table, which after a failure holds the rows measured so far. */
export async function measureGroups<B extends Bench>(
  bench: B,
  groups: Groups<B>,
  wanted: readonly string[],
  software: string,
): Promise<Row[]> {
  const { smallStore, largeStore } = bench.work.scale;
  console.log(
    `${availableParallelism()} cores of ${cpus()[0]?.model}, load ${loadavg()[0]?.toFixed(1)}, Node ${process.version}, ` +
      `${software}. Stores of ${smallStore} and ${largeStore} events. Median (range) of the rounds.\n`,
  );
  const rows: Row[] = [];
  try {
    for (const [name, measure] of Object.entries(groups)) {
      if (wanted.length > 0 && !wanted.includes(name)) continue;
      progress(`measuring ${name}`);
      const startMs = performance.now();
      bench.work.beginGroup();
      rows.push(...(await measure(bench)));
      progress(`${name} took ${Math.round((performance.now() - startMs) / 1000)} s`);
    }
  } finally {
    if (rows.length > 0) console.log(formatTable(rows));
  }
  return rows;
}

export async function runBench(command: Command): Promise<void> {
  // So that the servers are stopped and their copies removed.
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));
  await command.parseAsync().catch((error: unknown) => {
    const isWrong = error instanceof WrongAnswer;
    console.error(`${isWrong ? 'wrong answer' : 'could not measure'}: ${messageOf(error)}`);
    process.exit(isWrong ? 1 : 3);
  });
}
