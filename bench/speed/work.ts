// The sizes of a run, and the files of events that are kept between runs.

import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Traffic } from './traffic.js';

/** This build's name among the sides. */
export const OURS = 'rulekeep';

/** 2025-01-01. The history starts here, and what is published during a run comes after all of it. */
export const HISTORY_START = 1_735_689_600;
export const FRESH_START: number = HISTORY_START + 2_000_000;

export interface Scale {
  smallStore: number;
  largeStore: number;
  rounds: number;
  /** For times to answer. A shared machine's speed drifts within seconds, which many short rounds even out. */
  shortRounds: number;
  /** Events in one round of writes. The other rows take their lengths from it. */
  burst: number;
  idleConnections: number;
  games: number;
}

export const FULL: Scale = {
  smallStore: 100_000,
  largeStore: 1_000_000,
  rounds: 5,
  shortRounds: 25,
  burst: 10_000,
  idleConnections: 10_000,
  games: 1000,
};
export const QUICK: Scale = {
  smallStore: 30_000,
  largeStore: 60_000,
  rounds: 2,
  shortRounds: 4,
  burst: 2000,
  idleConnections: 1000,
  games: 200,
};

export function progress(text: string): void {
  process.stderr.write(`${text}\n`);
}

/** Makes `path` once. What an interrupted run has left never passes for finished. */
export async function cached(path: string, make: (draft: string) => void | Promise<void>): Promise<string> {
  if (existsSync(path)) return path;
  progress(`making ${path}`);
  const draft = `${path}.draft`;
  rmSync(draft, { recursive: true, force: true });
  await make(draft);
  renameSync(draft, path);
  return path;
}

export function* linesOf(path: string): Generator<Buffer> {
  const bytes = readFileSync(path);
  for (let start = 0; start < bytes.length; ) {
    const end = bytes.indexOf(10, start);
    yield bytes.subarray(start, end);
    start = end + 1;
  }
}

/** Every line starts with `{"id":"`. */
export function idOf(line: Buffer): string {
  return line.toString('latin1', 7, 71);
}

/** The seeded events, kept as JSON lines in a scratch directory between runs. */
export class Work {
  private unused: Buffer[] = [];
  private nextPart: number = 0;

  constructor(
    readonly directory: string,
    readonly scale: Scale,
    /** False for a relay that keeps what an earlier group has sent. */
    private readonly startsAnew: boolean = true,
  ) {
    mkdirSync(directory, { recursive: true });
  }

  /** Each group has new copies of the stores, so the same fresh events will do for all. */
  beginGroup(): void {
    if (this.startsAnew) [this.unused, this.nextPart] = [[], 0];
  }

  /** A shorter history is the start of a longer one. */
  history(count: number): Promise<string> {
    return this.eventFile('history', count, HISTORY_START, (traffic) => traffic.next());
  }

  async unmined(): Promise<Buffer[]> {
    const file = await this.eventFile('unmined', this.scale.burst, FRESH_START, (traffic) =>
      traffic.ruleSystem(false),
    );
    return [...linesOf(file)];
  }

  /** Events that no earlier call of this group has returned, by other authors than the history's. */
  async fresh(count: number): Promise<Buffer[]> {
    const size = (this.scale.rounds + 1) * this.scale.burst;
    while (this.unused.length < count) {
      const file = await this.eventFile(`fresh${++this.nextPart}`, size, FRESH_START, (traffic) =>
        traffic.next(),
      );
      this.unused = [...this.unused, ...linesOf(file)];
    }
    return this.unused.splice(0, count);
  }

  private eventFile(
    name: string,
    count: number,
    start: number,
    next: (traffic: Traffic) => NostrEvent,
  ): Promise<string> {
    return cached(join(this.directory, `${name}-${count}.jsonl`), (draft) => {
      const traffic = new Traffic(name, start);
      const file = openSync(draft, 'w');
      for (let made = 0; made < count; made++) writeSync(file, `${JSON.stringify(next(traffic))}\n`);
      closeSync(file);
    });
  }
}
