// How soon `dev` answers its first query, in process and from the command line, beside a bare Node process.
// Run `npm run build`, then `npx tsx bench/dev-startup.ts`. It exits 1 if a median is over its budget.

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Dev, type DevOptions, startDev } from 'rulekeep';
import { launch, MAIN } from '../test/support/program.js';
import { openPeer } from '../test/support/relay-peer.js';

const ROUNDS = 9;
const IN_PROCESS_BUDGET_MS = 100;
const COMMAND_BUDGET_MS = 1000;
const LIBRARY = new URL('../dist/index.js', import.meta.url);

/** Ready means that the seeded Rule System is served. */
async function awaitSeed({ port, example }: Pick<Dev, 'port' | 'example'>): Promise<void> {
  const peer = await openPeer(`ws://127.0.0.1:${port}`);
  const events = await peer.query({ ids: [example.id] }).finally(peer.close);
  if (events[0]?.id !== example.id) throw new Error('the seed is missing');
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function inProcess(options: DevOptions): Promise<number> {
  let dev: Dev | undefined;
  return timed(async () => {
    dev = await startDev(options);
    await awaitSeed(dev);
  }).finally(() => dev?.close());
}

/** Runs Node until `onLine` has dealt with the number or the JSON that it prints. */
async function withNode(
  args: string[],
  onLine: (line: string, startMs: number) => Promise<number>,
): Promise<number> {
  const startMs = performance.now();
  const program = launch(process.execPath, args);
  try {
    const [line] = await program.waitFor(/^[\d{].*(?=\n)/m);
    return await onLine(line, startMs);
  } finally {
    await program.stop();
  }
}

function command(...flags: string[]): Promise<number> {
  return withNode(
    [MAIN, 'dev', '--port', '0', '--json', '--log', 'none', ...flags],
    async (line, startMs) => {
      await awaitSeed(JSON.parse(line));
      return performance.now() - startMs;
    },
  );
}

function importing(): Promise<number> {
  const script = `const start = performance.now();
    await import(${JSON.stringify(LIBRARY)});
    console.log(performance.now() - start);`;
  return withNode(['--input-type=module', '-e', script], async (line) => Number(line));
}

/** The code is cold here, and the call alone is timed. */
function firstCall(): Promise<number> {
  const script = `const { startDev } = await import(${JSON.stringify(LIBRARY)});
    const start = performance.now();
    const dev = await startDev();
    const tookMs = performance.now() - start;
    await dev.close();
    console.log(tookMs);`;
  return withNode(['--input-type=module', '-e', script], async (line) => Number(line));
}

const caDirectory = mkdtempSync(join(tmpdir(), 'rulekeep-bench-'));
const dev = await startDev();
const snapshot = await dev.snapshot();
const cases: [name: string, budgetMs: number | undefined, measure: () => Promise<number>][] = [
  [
    'a bare Node process',
    undefined,
    () => withNode(['-p', '1'], async (_, start) => performance.now() - start),
  ],
  ['importing the package', undefined, importing],
  ['startDev(), first call', IN_PROCESS_BUDGET_MS, firstCall],
  ['startDev(), later calls', IN_PROCESS_BUDGET_MS, () => inProcess({})],
  ['startDev({tls}), later calls', IN_PROCESS_BUDGET_MS, () => inProcess({ tls: true, caDirectory })],
  ['rulekeep dev', COMMAND_BUDGET_MS, () => command()],
  ['rulekeep dev --tls', COMMAND_BUDGET_MS, () => command('--tls', '--ca-dir', caDirectory)],
  ['snapshot()', undefined, () => timed(dev.snapshot)],
  ['revert()', undefined, () => timed(() => dev.revert(snapshot))],
  ['reset()', undefined, () => timed(dev.reset)],
];
try {
  // The cases take turns, so that a busy moment falls on all of them.
  const times = cases.map((): number[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, [, , measure]] of cases.entries()) times[index]?.push(await measure());
  }
  const medians = times.map((list) => list.toSorted((a, b) => a - b)[ROUNDS >> 1] ?? Number.NaN);
  for (const [index, [name, budgetMs]] of cases.entries()) {
    const [bareMs = Number.NaN, ms = Number.NaN] = [medians[0], medians[index]];
    const verdict = budgetMs === undefined ? '' : `${ms <= budgetMs ? 'within' : 'OVER'} ${budgetMs} ms`;
    console.log(
      `${name.padEnd(30)}${ms.toFixed(0).padStart(5)} ms ${(ms / bareMs).toFixed(1).padStart(5)}x  ${verdict}`,
    );
    if (budgetMs !== undefined && !(ms <= budgetMs)) process.exitCode = 1;
  }
} finally {
  await dev.close();
  rmSync(caDirectory, { recursive: true });
}
