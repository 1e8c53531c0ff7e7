// What a store takes on disk, and how long it takes to fill one, beside an earlier release.

import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { MIB } from '../../shared/limit.js';
import { launch } from '../../test/support/program.js';
import { cpuSeconds, memoryMib } from '../proc.js';
import { flood } from './load.js';
import { type Build, importArgs, rulekeep, withRelays } from './relays.js';
import type { Bench, Row, Series } from './rounds.js';
import { cached, linesOf, progress } from './work.js';

const SAMPLE_MS = 100;
const MAX_DISK_RATIO = 0.6;

interface Run {
  seconds: number;
  cpuSeconds: number;
  /** The peak, without mapped files. */
  memoryMib: number;
}

function diskMib(directory: string): number {
  const names = readdirSync(directory, { recursive: true, encoding: 'utf8' });
  return names.reduce((sum, name) => sum + statSync(join(directory, name)).blocks * 512, 0) / MIB;
}

async function run({ name, start }: Build, args: readonly string[]): Promise<Run> {
  progress(`${name}: ${args[0]}`);
  const startMs = performance.now();
  const program = launch(process.execPath, [...start, ...args]);
  const seen = { cpuSeconds: 0, memoryMib: 0 };
  const sampler = setInterval(() => {
    if (!program.isRunning()) return;
    seen.cpuSeconds = cpuSeconds(program.child.pid);
    seen.memoryMib = Math.max(seen.memoryMib, memoryMib(program.child.pid, 'RssAnon') || 0);
  }, SAMPLE_MS);
  const { code, stderr } = await program.finished.finally(() => clearInterval(sampler));
  if (code !== 0) throw new Error(`${args[0]} failed in ${name}: ${stderr.slice(-500)}`);
  return { ...seen, seconds: (performance.now() - startMs) / 1000 };
}

function diskRow(work: string, [ours, reference]: Series[]): Row {
  return { work, unit: 'MiB', ours: ours as Series, reference, target: { atMost: MAX_DISK_RATIO } };
}

/** A server is filled through 50 connections, so that the free pages of its large batches count too. */
export async function diskRows({ work, build, release }: Bench): Promise<Row[]> {
  const { smallStore } = work.scale;
  const lines = [...linesOf(await work.history(smallStore))];
  const starts = [build, release].map((each) => [each && rulekeep(work, each, 'auto'), 0] as const);
  return withRelays(starts, async (relays) => {
    const rows: Row[] = [];
    let held = 0;
    for (const size of [0.4 * smallStore, smallStore]) {
      for (const { url } of relays) await flood(url, lines.slice(held, size), 50, 'stored');
      held = size;
      const sizes = relays.map(({ name, directory = '' }) => ({ name, values: [diskMib(directory)] }));
      rows.push(diskRow(`Disk for ${size.toLocaleString('en')} events, published`, sizes));
    }
    return rows;
  });
}

/** One round each, since a round takes minutes. Both restore the same backup. */
export async function bulkRows({ work, build, release }: Bench): Promise<Row[]> {
  const { largeStore } = work.scale;
  const history = await work.history(largeStore);
  const builds = release ? [build, release] : [build];
  const scratch = mkdtempSync(join(work.directory, 'run-'));
  const path = (name: string, index: number): string => join(scratch, `${name}-${index}`);
  const events = `${largeStore.toLocaleString('en')} events`;
  const rows: Row[] = [];
  const compare = async (what: string, argsFor: (index: number) => string[]): Promise<void> => {
    const [rates, peaks]: [Series[], Series[]] = [[], []];
    for (const [index, each] of builds.entries()) {
      const { seconds, cpuSeconds, memoryMib } = await run(each, argsFor(index));
      rates.push({
        name: each.name,
        values: [largeStore / seconds],
        cpuMicros: (cpuSeconds * 1e6) / largeStore,
      });
      peaks.push({ name: each.name, values: [memoryMib] });
    }
    const work = `${what} of ${events}`;
    rows.push({ work, unit: '/s', ours: rates[0] as Series, reference: rates[1], target: { atLeast: 1.5 } });
    rows.push({ work: `${work}, peak memory`, unit: 'MiB', ours: peaks[0] as Series, reference: peaks[1] });
  };
  try {
    await compare('Import', (index) => importArgs(history, path('imported', index)));
    const sizes = builds.map(({ name }, index) => ({ name, values: [diskMib(path('imported', index))] }));
    rows.push(diskRow(`Disk for ${events}, imported`, sizes));
    const backup = await cached(join(work.directory, `backup-${largeStore}`), async (draft) => {
      await run(build, ['backup', draft, `--data=${path('imported', 0)}`]);
    });
    await compare('Restore', (index) => ['restore', backup, `--data=${path('restored', index)}`]);
    if (!release) return rows;
    // Any command that writes migrates the store first.
    const { seconds } = await run(build, ['import', '/dev/null', `--data=${path('imported', 1)}`]);
    const ours = { name: build.name, values: [seconds] };
    return [...rows, { work: `Migration of ${events}`, unit: 's', ours, target: { under: 120 } }];
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
