// What a store takes on disk, and how long it takes to fill one.

import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { MIB } from '../../shared/limit.js';
import { launch } from '../../test/support/program.js';
import { cpuSeconds, memoryMib } from '../proc.js';
import { flood } from './load.js';
import { importArgs, type RunningRelay, strfryFlags, withRelays } from './relays.js';
import type { Bench, Row, Series } from './rounds.js';
import { linesOf, progress } from './work.js';

const SAMPLE_MS = 100;
const MAX_DISK_RATIO = 0.56;

function diskMib(directory: string): number {
  const names = readdirSync(directory, { recursive: true, encoding: 'utf8' });
  const blocksOf = (name: string): number =>
    statSync(join(directory, name), { throwIfNoEntry: false })?.blocks ?? 0;
  return names.reduce((sum, name) => sum + blocksOf(name) * 512, 0) / MIB;
}

function diskRow(events: number, how: string, relays: readonly RunningRelay[]): Row {
  const [ours, reference] = relays.flatMap(({ name, directory }) =>
    directory ? { name, values: [diskMib(directory)] } : [],
  );
  const work = `Disk for ${events.toLocaleString('en')} events, ${how}`;
  return { work, unit: 'MiB', ours: ours as Series, reference };
}

/** A server is filled through 50 connections, so that the free pages of its large batches count too. */
export async function diskRows({ work, ours, strfry, peer }: Bench): Promise<Row[]> {
  const { smallStore, largeStore } = work.scale;
  const both = (size: number): Parameters<typeof withRelays>[0] => [
    [ours, size],
    [strfry ? peer : undefined, size],
  ];
  const lines = [...linesOf(await work.history(smallStore))];
  const published = await withRelays(both(0), async (relays) => {
    for (const { url } of relays) await flood(url, lines, 50, 'stored');
    return diskRow(smallStore, 'published', relays);
  });
  const imported = await withRelays(both(largeStore), async (relays) =>
    diskRow(largeStore, 'imported', relays),
  );
  return [published, { ...imported, target: { atMost: MAX_DISK_RATIO } }];
}

/** The rate, and the peak of memory without mapped files. */
async function run(
  name: string,
  events: number,
  [file = '', ...args]: readonly string[],
  input?: Buffer,
): Promise<[rate: Series, peak: Series]> {
  const startMs = performance.now();
  const program = launch(file, args, { input });
  let [cpu, peakMib] = [0, 0];
  const sampler = setInterval(() => {
    if (!program.isRunning()) return;
    cpu = Math.max(cpu, cpuSeconds(program.child.pid));
    peakMib = Math.max(peakMib, memoryMib(program.child.pid, 'RssAnon') || 0);
  }, SAMPLE_MS);
  const { code, stderr } = await program.finished.finally(() => clearInterval(sampler));
  if (code !== 0) throw new Error(`${name} failed: ${stderr.slice(-500)}`);
  const rate = (1000 * events) / (performance.now() - startMs);
  return [
    { name, values: [rate], cpuMicros: (cpu * 1e6) / events },
    { name, values: [peakMib] },
  ];
}

/** One round each. Both importers check every signature. */
export async function bulkRows({ work, build, strfry }: Bench): Promise<Row[]> {
  const { smallStore } = work.scale;
  const history = await work.history(smallStore);
  const scratch = mkdtempSync(join(work.directory, 'run-'));
  const path = (name: string): string => join(scratch, name);
  const ours = (...args: string[]): Promise<[Series, Series]> => {
    progress(`bulk: ${args[0]}`);
    return run(build.name, smallStore, [process.execPath, ...build.start, ...args]);
  };
  const rows = (what: string, [rate, peak]: [Series, Series], peer: Series[] = []): Row[] => {
    const work = `${what} of ${smallStore.toLocaleString('en')} events`;
    return [
      { work, unit: '/s', ours: rate, reference: peer[0] },
      { work: `${work}, peak memory`, unit: 'MiB', ours: peak, reference: peer[1] },
    ];
  };
  try {
    const imported = await ours(...importArgs(history, path('imported')));
    mkdirSync(path('strfry'));
    const command = [strfry ?? '', ...strfryFlags(path('strfry'), 0), 'import'];
    const byStrfry = strfry ? await run('strfry', smallStore, command, readFileSync(history)) : [];
    await ours('backup', path('backup'), `--data=${path('imported')}`);
    const restored = await ours('restore', path('backup'), `--data=${path('restored')}`);
    return [...rows('Import', imported, byStrfry), ...rows('Restore', restored)];
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
