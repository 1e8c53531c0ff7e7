// One part of the campaign under way, with its random choices, its findings and its waits.

import { mkdtempSync, rmSync } from 'node:fs';
import { loadavg, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MAIN } from '../../test/support/program.js';
import { Random } from './random.js';

export const KIB = 1024;
export const MIB = 1024 * KIB;
/** Whatever takes longer than this has hung. */
export const HANG_MS = 60_000;
const MAX_SHOWN_FAULTS = 20;

export interface TrialOptions {
  seed: string;
  /** Fewer rounds, and no verdict on how long anything takes. */
  isShort: boolean;
  /** Runs only the cases of a part whose name holds this. */
  only?: string;
  /** A PostgreSQL server, on which the crowded servers get databases of their own. */
  database?: string;
  /** How many processes serve in `kills` and on the crowded servers. */
  workers: number;
  /** The folder of another build, whose command is run in the place of this one's. */
  build?: string;
}

/** One part of the campaign under way: its choices, its findings and what it has to clean up. */
export class Trial {
  readonly random: Random;
  readonly isShort: boolean;
  faults: number = 0;
  private readonly closers: (() => unknown)[] = [];

  constructor(
    readonly name: string,
    readonly options: TrialOptions,
  ) {
    this.random = new Random(`${options.seed}/${name}`);
    this.isShort = options.isShort;
  }

  /** The script of the command that is on trial. */
  get main(): string {
    const { build } = this.options;
    return build === undefined ? MAIN : resolve(build, 'dist/cli/main.js');
  }

  /** None for one worker, which another build may not know of. */
  get workerFlags(): string[] {
    return this.options.workers > 1 ? [`--workers=${this.options.workers}`] : [];
  }

  size(full: number, short: number): number {
    return this.isShort ? short : full;
  }

  report(line: string): void {
    console.log(`  ${line}`);
  }

  expect(holds: unknown, fault: string): void {
    if (!holds && ++this.faults <= MAX_SHOWN_FAULTS)
      console.log(`  FAULT ${this.name}: ${fault.slice(0, 600)}`);
  }

  atEnd(close: () => unknown): void {
    this.closers.push(close);
  }

  directory(): string {
    const path = mkdtempSync(join(tmpdir(), 'rulekeep-survival-'));
    this.atEnd(() => rmSync(path, { recursive: true, force: true }));
    return path;
  }

  /** Runs the work, counts a throw as a fault, and closes what it opened. */
  async run(work: (trial: Trial) => Promise<void>): Promise<void> {
    try {
      await work(this);
    } catch (error) {
      this.expect(false, error instanceof Error ? (error.stack ?? error.message) : String(error));
    }
    for (const close of this.closers.splice(0).reverse()) await close();
  }

  /** A case has choices of its own, so it gets the same ones when it is run alone. */
  async case(name: string, work: (trial: Trial) => Promise<void>): Promise<void> {
    if (!name.includes(this.options.only ?? '')) return;
    const inner = new Trial(name, { ...this.options, only: undefined });
    await inner.run(work);
    this.faults += inner.faults;
  }
}

export function unlessHung<T>(what: string, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`hung: ${what}`)), HANG_MS);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

export async function until(what: string, holds: () => unknown, everyMs: number = 20): Promise<void> {
  for (const deadline = Date.now() + HANG_MS; !(await holds()); await sleep(everyMs)) {
    if (Date.now() > deadline) throw new Error(`hung: waiting until ${what}`);
  }
}

export function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

export function quantile(values: readonly number[], share: number): number {
  return (
    values.toSorted((a, b) => a - b)[Math.min(Math.floor(values.length * share), values.length - 1)] ?? NaN
  );
}

export function load(): string {
  return `load ${loadavg()[0]?.toFixed(1)}`;
}
