import type { Command } from 'commander';
import type { BlobLimits } from '../../blossom/limits.js';
import { EXIT_CODES, Failure } from '../../shared/failure.js';
import { counted, formatBytes } from '../../shared/printable.js';
import { type CheckResult, checkStores, type Problem } from '../../storage/check.js';
import { closing, openStores, type StoreLocation } from '../../storage/stores.js';
import { addExample, listOf, serverUrlFlag } from '../flags/parsers.js';
import { addLimitFlags, addStoreFlags } from '../flags/server.js';
import { stderrLogger } from '../output/log-writer.js';
import { TerminalReporter } from '../output/terminal-reporter.js';

interface CheckFlags extends StoreLocation, Pick<BlobLimits, 'maxBlobBytes' | 'blobQuotaBytes' | 'maxBlobs'> {
  repair?: boolean;
  source?: string[];
  allowPrivate?: boolean;
  allowMissing?: boolean;
  json?: boolean;
}

function summary(result: CheckResult, flags: CheckFlags): string {
  const { events, ruleSystems, blobs, blobBytes, repaired, unresolved } = result;
  const { event, index, blob, module } = unresolved;
  const left = [
    event > 0 && counted(event, 'damaged event'),
    index > 0 && counted(index, 'index fault'),
    blob > 0 && counted(blob, 'damaged blob'),
    module > 0 && `${counted(module, 'Rule System')} without a module`,
  ].filter(Boolean);
  const advice = !flags.repair && index + blob + module > 0 ? '; try "rulekeep check --repair"' : '';
  const checked = `${counted(events, 'event')} (${counted(ruleSystems, 'Rule System')})`;
  return [
    `checked ${checked} and ${counted(blobs, 'blob')} (${formatBytes(blobBytes)})`,
    ...(repaired > 0 ? [`repaired ${counted(repaired, 'problem')}`] : []),
    left.length === 0 ? 'the store is whole' : `NOT WHOLE: ${left.join(', ')}${advice}`,
  ].join('\n');
}

async function run(flags: CheckFlags): Promise<void> {
  const { source: sources = [], allowPrivate, maxBlobBytes, blobQuotaBytes, maxBlobs } = flags;
  if (sources.length > 0 && !flags.repair) throw new Failure('usage', '--source goes with --repair');
  const repair = flags.repair ? { sources, allowPrivate, maxBlobBytes } : undefined;
  const reporter = new TerminalReporter<Problem>(({ detail, repaired }) =>
    repaired ? `repaired: ${detail}` : detail,
  );
  // No size limit on the store itself: a blob that it once took must be able to heal.
  const stores = await openStores({
    ...flags,
    limits: { blobQuotaBytes, maxBlobs },
    mustExist: true,
    readOnly: !flags.repair,
    logger: stderrLogger(),
  });
  const work = closing(stores, () => checkStores(stores, repair, reporter));
  const { unresolved } = await reporter.conclude(work, flags.json, (result) => summary(result, flags));
  const { event, index, blob, module } = unresolved;
  if (event + index + blob > 0 || (module > 0 && !flags.allowMissing)) process.exitCode = EXIT_CODES.failed;
}

export function define(command: Command): void {
  command
    .description(
      'Verify every event, hash every blob, compare the indexes with the events, and list the Rule Systems ' +
        'whose module is absent. The server may keep running. Exits 1 if a problem remains.',
    )
    .action(run);
  addStoreFlags(command)
    .option('--repair', 'rebuild the indexes, and fetch damaged blobs and absent modules again')
    .option('--source <url>', 'a server that --repair asks first; repeatable', listOf(serverUrlFlag))
    .option('--allow-private', "follow events' URLs to private addresses too")
    .option('--allow-missing', 'exit 0 if the only problems are modules that were never stored')
    .option('--json', 'print JSON');
  addLimitFlags(command, ['maxBlobBytes', 'blobQuotaBytes', 'maxBlobs']);
  addExample(command, 'rulekeep check --data data --repair --source https://mirror.example.org');
}
