import type { Command } from 'commander';
import { startFollowing } from '../../client/mirror/following.js';
import { Ledger, type MirrorReport, totalOf } from '../../client/mirror/ledger.js';
import { mirror } from '../../client/mirror/mirror.js';
import { exitCodeOf, reportText } from '../../client/mirror/report-text.js';
import type { MirrorSettings } from '../../client/mirror/settings.js';
import { SignaturePool } from '../../relay/signatures/pool.js';
import type { Limits } from '../../server/limits.js';
import { writeToCache } from '../../storage/cache-writer.js';
import { storeTarget } from '../../storage/mirror-target.js';
import { openStores, type StoreLocation } from '../../storage/stores.js';
import { addExample, serverUrlFlag } from '../flags/parsers.js';
import { addSelectionFlags, demandPublishers, type SelectionFlags, selectionOf } from '../flags/selection.js';
import { addLimitFlags, addStoreFlags } from '../flags/server.js';
import { stderrLogger } from '../output/log-writer.js';
import { createProgress } from '../output/progress.js';
import { stopSignal } from '../stop-signal.js';

const QUOTAS = ['eventQuotaBytes', 'blobQuotaBytes', 'maxBlobs', 'maxBlobBytes'] as const;
const PROGRESS_MS = 100;

interface MirrorFlags extends StoreLocation, SelectionFlags, Pick<Limits, (typeof QUOTAS)[number]> {
  follow?: boolean;
  allowMissing?: boolean;
  allowPrivate?: boolean;
  cache?: string;
  json?: boolean;
}

async function mirrorWithProgress(settings: MirrorSettings): Promise<MirrorReport> {
  const ledger = new Ledger();
  const progress = createProgress();
  let draw = (): void => {};
  const timer = setInterval(() => draw(), PROGRESS_MS);
  try {
    return await mirror(settings, ledger, (stage, total) => {
      draw = (): void => {
        const done = Object.values(ledger.counts.modules).reduce((sum, count) => sum + count);
        if (total) progress.update(`${stage}: ${done} of ${total}`, done / total);
        else progress.update(`${stage}: ${totalOf(ledger, 'copied')} events copied`);
      };
    });
  } finally {
    clearInterval(timer);
    progress.clear();
  }
}

async function copyOnce(settings: MirrorSettings, flags: MirrorFlags): Promise<void> {
  const report = await mirrorWithProgress(settings);
  process.exitCode = exitCodeOf(report, flags.allowMissing === true);
  const whole = exitCodeOf(report, false) === 0;
  console.log(flags.json ? JSON.stringify({ whole, ...report }) : reportText(report, flags));
}

async function follow(settings: MirrorSettings, flags: MirrorFlags): Promise<void> {
  const stopped = stopSignal();
  const logger = stderrLogger(flags.json ? 'json' : 'text');
  const following = startFollowing(settings, logger);
  await stopped;
  const statuses = following.status();
  await following.stop();
  for (const status of statuses) logger('info', 'mirror stopped', { ...status });
}

async function run(given: string[], flags: MirrorFlags): Promise<void> {
  const sources = [...new Set(given.map(serverUrlFlag))];
  if (flags.follow) demandPublishers(flags, '--follow');
  const { cache, sessions = false, eventQuotaBytes } = flags;
  const stores = await openStores({
    ...flags,
    role: sessions ? 'archive' : undefined,
    limits: flags,
    logger: stderrLogger(),
  });
  const signatures = new SignaturePool();
  try {
    const settings: MirrorSettings = {
      sources,
      selection: selectionOf(flags),
      target: storeTarget(stores, {
        checkSignature: signatures.check,
        takesSessionEvents: sessions,
        eventQuotaBytes,
      }),
      maxModuleBytes: flags.maxBlobBytes,
      allowPrivate: flags.allowPrivate,
      onWhole: cache === undefined ? undefined : (id, digest) => writeToCache(cache, stores, id, digest),
    };
    await (flags.follow ? follow(settings, flags) : copyOnce(settings, flags));
  } finally {
    await Promise.all([signatures.close(), stores.close()]);
  }
}

export function define(command: Command): void {
  command
    .description(
      "Copy Rule Systems, their publishers' server lists and their modules, and say if the copy is whole.",
    )
    .argument('<source...>', 'the relays to copy from')
    .action(run);
  addSelectionFlags(addStoreFlags(command))
    .option('--follow', 'keep up until stopped; needs --from')
    .option('--cache <dir>', "also write each Rule System and module there, as Sashité's clients cache them")
    .option('--allow-missing', 'exit with 0 although something is missing that the source lacks too')
    .option('--allow-private', 'fetch modules from private and link-local addresses too')
    .option('--json', 'print the report, or the log of --follow, as JSON');
  addLimitFlags(command, QUOTAS);
  addExample(
    command,
    'rulekeep mirror wss://rules.example.org --data mirror',
    'rulekeep mirror wss://rules.example.org --data archive --sessions --follow --from any',
  );
}
