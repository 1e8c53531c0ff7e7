// rulekeep beside strfry and nginx, on the same seeded work. Linux only. See bench/README.md.

import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadVerifier } from '../relay/signatures/verifier.js';
import { wholeNumber } from '../shared/whole-number.js';
import { MAIN } from '../test/support/program.js';
import { mirrorRows, mirrorSources } from './mirror/rows.js';
import { clubRows } from './replay/club.js';
import { replayRows, replayStores } from './replay/rows.js';
import {
  type BenchFlags,
  benchCommand,
  type Groups,
  measureGroups,
  runBench,
  scaleOf,
} from './speed/command.js';
import { drawPlot } from './speed/plot.js';
import { questionsFor } from './speed/questions.js';
import { relayAt, rulekeep, strfry, thisBuild, withRelays } from './speed/relays.js';
import type { Bench } from './speed/rounds.js';
import { blobRows } from './speed/rows-blob.js';
import { burstRows, deliveryRows, fanOutRows } from './speed/rows-delivery.js';
import { fairnessRows, growthRows, memoryRows, subscriptionRows } from './speed/rows-growth.js';
import { miningRows } from './speed/rows-mining.js';
import { mixRows, queryRows } from './speed/rows-queries.js';
import { bulkRows, diskRows } from './speed/rows-store.js';
import {
  ceilingRows,
  ingestRows,
  newProcessRows,
  okRows,
  otherWriteRows,
  wasmRows,
} from './speed/rows-writes.js';
import { progress, Work } from './speed/work.js';

/** Those on the small store come first, since a relay given by URL cannot be emptied. */
const GROUPS: Groups<Bench> = {
  delivery: deliveryRows,
  ok: okRows,
  ingest: ingestRows,
  'new-process': newProcessRows,
  writes: otherWriteRows,
  'fan-out': fanOutRows,
  bursts: burstRows,
  blob: blobRows,
  mining: miningRows,
  mix: mixRows,
  queries: queryRows,
  growth: growthRows,
  subscriptions: subscriptionRows,
  memory: memoryRows,
  fairness: fairnessRows,
  disk: diskRows,
  bulk: bulkRows,
  replay: replayRows,
  club: clubRows,
  mirror: mirrorRows,
  wasm: wasmRows,
  ceiling: ceilingRows,
};

interface Flags extends BenchFlags {
  workers: number;
  prepare?: boolean;
  relay?: string;
  blobServer?: string;
  plot?: string;
  profile?: string;
}

function makeBench(flags: Flags): Bench {
  const { STRFRY, NGINX, REPLAY_BESIDE } = process.env;
  for (const path of [STRFRY, NGINX, REPLAY_BESIDE])
    if (path && !existsSync(path)) throw new Error(`there is no program ${path}`);
  if (!existsSync(MAIN)) throw new Error('run "npm run build" first');
  if (!STRFRY && !flags.relay) progress('no STRFRY and no --relay: the relay is measured alone');
  const work = new Work(flags.scratch, scaleOf(flags), !flags.relay);
  const nodeFlags = flags.profile ? ['--cpu-prof', `--cpu-prof-dir=${flags.profile}`] : [];
  const build = thisBuild(nodeFlags);
  return {
    work,
    build,
    ours: rulekeep(work, build, 'auto'),
    oursWithWorkers: flags.workers > 1 ? rulekeep(work, build, 'auto', undefined, flags.workers) : undefined,
    oursOnWasm: rulekeep(work, build, 'wasm'),
    peer: flags.relay ? relayAt(work, flags.relay) : STRFRY ? strfry(work, STRFRY) : undefined,
    strfry: flags.relay ? undefined : STRFRY,
    nginx: NGINX,
    blobServer: flags.blobServer,
  };
}

/** Makes the events and the stores, which needs no quiet machine. */
async function prepare({ work, ours, peer, strfry }: Bench): Promise<void> {
  const { smallStore, largeStore, rounds, burst } = work.scale;
  await work.fresh((rounds + 2) * burst);
  await work.unmined();
  for (const size of [smallStore, largeStore]) {
    await questionsFor(work, size);
    for (const start of [ours, strfry ? peer : undefined]) await withRelays([[start, size]], async () => {});
  }
  await replayStores(work);
  await mirrorSources(work);
}

async function run(wanted: string[], flags: Flags): Promise<void> {
  if (flags.prepare) return prepare(makeBench(flags));
  const rows = await measureGroups(makeBench(flags), GROUPS, wanted, loadVerifier(true).engine);
  const plot = flags.plot ?? join(flags.scratch, 'plot.svg');
  writeFileSync(plot, drawPlot(rows));
  progress(`the plot is in ${plot}`);
}

await runBench(
  benchCommand('npm run bench --', Object.keys(GROUPS))
    .description('Measure rulekeep beside the programs that STRFRY and NGINX name.')
    .option('--prepare', 'only make the events and stores that a run needs')
    .option('--workers <n>', 'measure the main rows with so many workers too', wholeNumber(1), 2)
    .option('--relay <url>', 'an empty, throwaway relay to measure in place of strfry')
    .option('--blob-server <url>', 'a Blossom server on plain HTTP to measure in place of nginx')
    .option('--plot <file>', 'where to draw the SVG plot')
    .option('--profile <dir>', "write rulekeep's CPU profiles there")
    .action(run),
);
