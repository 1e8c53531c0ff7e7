// rulekeep beside strfry and nginx, on the same seeded work. Linux only. See docs/performance.md.
import { existsSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Argument, Command } from 'commander';
import { loadVerifier } from '../relay/signatures/verifier.js';
import { messageOf } from '../shared/failure.js';
import { WrongAnswer } from './speed/checks.js';
import { drawPlot } from './speed/plot.js';
import { relayAt, rulekeep, strfry } from './speed/relays.js';
import { formatTable } from './speed/report.js';
import type { Bench, Row } from './speed/rounds.js';
import { blobRows } from './speed/rows-blob.js';
import { deliveryRows, fanOutRows } from './speed/rows-delivery.js';
import { fairnessRows, growthRows, memoryRows, subscriptionRows } from './speed/rows-growth.js';
import { miningRows } from './speed/rows-mining.js';
import { queryRows } from './speed/rows-queries.js';
import { ceilingRows, ingestRows, okRows, wasmRows } from './speed/rows-writes.js';
import { FULL, progress, QUICK, Work } from './speed/work.js';

/** Those on the small store come first, since a relay given by URL cannot be emptied. */
const GROUPS: Readonly<Record<string, (bench: Bench) => Promise<Row[]>>> = {
  delivery: deliveryRows,
  ok: okRows,
  ingest: ingestRows,
  'fan-out': fanOutRows,
  blob: blobRows,
  mining: miningRows,
  queries: queryRows,
  growth: growthRows,
  subscriptions: subscriptionRows,
  memory: memoryRows,
  fairness: fairnessRows,
  wasm: wasmRows,
  ceiling: ceilingRows,
};

interface Flags {
  quick?: boolean;
  relay?: string;
  blobServer?: string;
  scratch: string;
  plot?: string;
  profile?: string;
}

function makeBench(flags: Flags): Bench {
  const { STRFRY, NGINX } = process.env;
  for (const path of [STRFRY, NGINX])
    if (path && !existsSync(path)) throw new Error(`there is no program ${path}`);
  if (!existsSync(new URL('../dist/cli/main.js', import.meta.url)))
    throw new Error('run "npm run build" first');
  if (!STRFRY && !flags.relay) progress('no STRFRY and no --relay: the relay is measured alone');
  const work = new Work(flags.scratch, flags.quick ? QUICK : FULL);
  const nodeFlags = flags.profile ? ['--cpu-prof', `--cpu-prof-dir=${flags.profile}`] : [];
  return {
    work,
    ours: rulekeep(work, nodeFlags, 'auto'),
    oursOnWasm: rulekeep(work, nodeFlags, 'wasm'),
    peer: flags.relay ? relayAt(work, flags.relay) : STRFRY ? strfry(work, STRFRY) : undefined,
    nginx: NGINX,
    blobServer: flags.blobServer,
  };
}

async function run(wanted: string[], flags: Flags): Promise<void> {
  const bench = makeBench(flags);
  const { smallStore, largeStore, rounds } = bench.work.scale;
  console.log(
    `${availableParallelism()} cores of ${cpus()[0]?.model}, load ${loadavg()[0]?.toFixed(1)}, Node ${process.version}, ` +
      `${loadVerifier(true).engine}. Stores of ${smallStore} and ${largeStore} events. Median (range) of ${rounds} rounds.\n`,
  );
  const rows: Row[] = [];
  try {
    for (const [name, measure] of Object.entries(GROUPS)) {
      if (wanted.length > 0 && !wanted.includes(name)) continue;
      progress(`measuring ${name}`);
      rows.push(...(await measure(bench)));
    }
  } finally {
    if (rows.length > 0) console.log(formatTable(rows));
  }
  const plot = flags.plot ?? join(flags.scratch, 'plot.svg');
  writeFileSync(plot, drawPlot(rows));
  progress(`the plot is in ${plot}`);
}

// So that the servers are stopped and their copies removed.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));

await new Command('npm run bench --')
  .description('Measure rulekeep beside the programs that STRFRY and NGINX name.')
  .addArgument(
    new Argument('[groups...]', 'the rows to measure; all by default').choices(Object.keys(GROUPS)),
  )
  .option('--quick', 'small stores and short rounds')
  .option('--relay <url>', 'an empty, throwaway relay to measure in place of strfry')
  .option('--blob-server <url>', 'a Blossom server on plain HTTP to measure in place of nginx')
  .option(
    '--scratch <dir>',
    'where events and stores are kept between runs',
    join(tmpdir(), 'rulekeep-bench'),
  )
  .option('--plot <file>', 'where to draw the SVG plot')
  .option('--profile <dir>', "write rulekeep's CPU profiles there")
  .action(run)
  .parseAsync()
  .catch((error: unknown) => {
    console.error(
      `${error instanceof WrongAnswer ? 'wrong answer' : 'could not measure'}: ${messageOf(error)}`,
    );
    process.exit(error instanceof WrongAnswer ? 1 : 3);
  });
