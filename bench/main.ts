// rulekeep beside strfry, nginx and an earlier release, on the same seeded work. Linux only. See docs/reference/performance.md.

import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadVerifier } from '../relay/signatures/verifier.js';
import { MAIN } from '../test/support/program.js';
import { replayRows } from './replay/rows.js';
import { type BenchFlags, benchCommand, type Groups, measureGroups, runBench } from './speed/command.js';
import { drawPlot } from './speed/plot.js';
import { relayAt, rulekeep, strfry, thisBuild } from './speed/relays.js';
import type { Bench } from './speed/rounds.js';
import { blobRows } from './speed/rows-blob.js';
import { deliveryRows, fanOutRows } from './speed/rows-delivery.js';
import { fairnessRows, growthRows, memoryRows, subscriptionRows } from './speed/rows-growth.js';
import { miningRows } from './speed/rows-mining.js';
import { queryRows } from './speed/rows-queries.js';
import { bulkRows, diskRows } from './speed/rows-store.js';
import { ceilingRows, ingestRows, okRows, wasmRows } from './speed/rows-writes.js';
import { FULL, progress, QUICK, Work } from './speed/work.js';

/** Those on the small store come first, since a relay given by URL cannot be emptied. */
const GROUPS: Groups<Bench> = {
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
  disk: diskRows,
  bulk: bulkRows,
  replay: replayRows,
  wasm: wasmRows,
  ceiling: ceilingRows,
};

interface Flags extends BenchFlags {
  relay?: string;
  blobServer?: string;
  plot?: string;
  profile?: string;
}

function makeBench(flags: Flags): Bench {
  const { STRFRY, NGINX, RELEASE } = process.env;
  for (const path of [STRFRY, NGINX, RELEASE])
    if (path && !existsSync(path)) throw new Error(`there is no program ${path}`);
  if (!existsSync(MAIN)) throw new Error('run "npm run build" first');
  if (!STRFRY && !flags.relay) progress('no STRFRY and no --relay: the relay is measured alone');
  const work = new Work(flags.scratch, flags.quick ? QUICK : FULL);
  const nodeFlags = flags.profile ? ['--cpu-prof', `--cpu-prof-dir=${flags.profile}`] : [];
  const build = thisBuild(nodeFlags);
  return {
    work,
    build,
    release: RELEASE ? { name: 'the release', start: [RELEASE] } : undefined,
    ours: rulekeep(work, build, 'auto'),
    oursOnWasm: rulekeep(work, build, 'wasm'),
    peer: flags.relay ? relayAt(work, flags.relay) : STRFRY ? strfry(work, STRFRY) : undefined,
    nginx: NGINX,
    blobServer: flags.blobServer,
  };
}

async function run(wanted: string[], flags: Flags): Promise<void> {
  const rows = await measureGroups(makeBench(flags), GROUPS, wanted, loadVerifier(true).engine);
  const plot = flags.plot ?? join(flags.scratch, 'plot.svg');
  writeFileSync(plot, drawPlot(rows));
  progress(`the plot is in ${plot}`);
}

await runBench(
  benchCommand('npm run bench --', Object.keys(GROUPS))
    .description('Measure rulekeep beside the programs that STRFRY, NGINX and RELEASE name.')
    .option('--relay <url>', 'an empty, throwaway relay to measure in place of strfry')
    .option('--blob-server <url>', 'a Blossom server on plain HTTP to measure in place of nginx')
    .option('--plot <file>', 'where to draw the SVG plot')
    .option('--profile <dir>', "write rulekeep's CPU profiles there")
    .action(run),
);
