// `rulekeep check` audits a store, and repairs it.

import { statSync } from 'node:fs';
import type { Command } from 'commander';
import type { BlobLimits } from '../../blossom/limits.js';
import { mendFromSources } from '../../mirror/mend/from-sources.js';
import { EXIT_CODES, Failure } from '../../shared/failure.js';
import { onlyInfo } from '../../shared/logger.js';
import { counted, formatBytes, printable } from '../../shared/printable.js';
import { BackupRemains } from '../../storage/backup/remains.js';
import { SideFile } from '../../storage/recovery/account/side-file.js';
import { type Checker, type CheckResult, checkStores, type Problem } from '../../storage/recovery/check.js';
import type { Reporter } from '../../storage/reporter.js';
import { closing, openStores, type StoreLocation } from '../../storage/stores.js';
import { addExample, listOf, serverUrlFlag } from '../flags/parsers.js';
import { addLimitFlags, addStoreFlags } from '../flags/server.js';
import type { Io } from '../io.js';
import { stderrLogger } from '../output/log-writer.js';
import { HOW_TO_MEND, NO_ACCOUNT } from '../output/loss-report.js';
import { TerminalReporter } from '../output/terminal-reporter.js';

interface Source {
  url?: string;
  directory?: string;
}

interface CheckFlags extends StoreLocation, Pick<BlobLimits, 'maxBlobBytes' | 'blobQuotaBytes' | 'maxBlobs'> {
  repair?: boolean;
  source?: Source[];
  acceptLoss?: boolean;
  allowPrivate?: boolean;
  allowMissing?: boolean;
  json?: boolean;
}

function verdict({ unresolved, losses, setAside, account }: CheckResult, flags: CheckFlags): string {
  const { event, index, blob, module } = unresolved;
  const left = [
    event > 0 && counted(event, 'fault among the events', 'faults among the events'),
    index > 0 && counted(index, 'index fault'),
    blob > 0 && counted(blob, 'lost or damaged blob'),
    module > 0 && `${counted(module, 'Rule System')} without a module`,
    setAside > 0 && `${counted(setAside, 'event')} of a backup that it cannot show it held`,
  ].filter(Boolean);
  if (left.length > 0) {
    const retry = flags.repair ? '' : '; try "rulekeep check --repair"';
    const mend = `; ${HOW_TO_MEND}${flags.repair ? ', or give up what is lost with --accept-loss' : ''}`;
    return `NOT WHOLE: ${left.join(', ')}${losses.open > 0 ? mend : retry}`;
  }
  if (account.fault) return 'NOT SAFE: what the store holds is sound, but a loss would not be seen';
  if (account.state === 'missing')
    return flags.repair ? 'what the store holds is sound; its account was gone, and begins anew' : NO_ACCOUNT;
  if (losses.accepted > 0)
    return `what the store holds is sound; it has ${counted(losses.accepted, 'accepted loss', 'accepted losses')}`;
  return flags.acceptLoss ? 'what the store holds is sound' : 'the store is whole';
}

function summary(result: CheckResult, flags: CheckFlags, sideFile: SideFile): string {
  const { events, ruleSystems, blobs, blobBytes, repaired, setAside, account } = result;
  const checked = `${counted(events, 'event')} (${counted(ruleSystems, 'Rule System')})`;
  return [
    `checked ${checked} and ${counted(blobs, 'blob')} (${formatBytes(blobBytes)})`,
    repaired > 0 && `repaired ${counted(repaired, 'problem')}`,
    account.added > 0 && `added ${counted(account.added, 'entry', 'entries')} that the account lacked`,
    setAside > 0 && `wrote ${counted(setAside, 'event')} to ${printable(sideFile.path)}`,
    account.fault,
    verdict(result, flags),
  ]
    .filter(Boolean)
    .join('\n');
}

function exitCodeOf({ unresolved, setAside, account }: CheckResult, flags: CheckFlags): number {
  const { event, index, blob, module } = unresolved;
  if (event + index + blob + setAside > 0 || account.fault || (module > 0 && !flags.allowMissing))
    return EXIT_CODES.failed;
  return account.state === 'missing' && !flags.repair ? EXIT_CODES.unavailable : 0;
}

function sourceFlag(text: string): Source {
  if (!text.includes('://') && statSync(text, { throwIfNoEntry: false })?.isDirectory())
    return { directory: text };
  if (/^[./~]/.test(text)) throw new Failure('usage', `there is no directory ${printable(text)}`);
  return { url: serverUrlFlag(text) };
}

async function openBackups(
  sources: readonly Source[],
  reporter: Reporter<Problem>,
): Promise<BackupRemains[]> {
  const backups: BackupRemains[] = [];
  for (const { directory } of sources) {
    if (directory === undefined) continue;
    const backup = await BackupRemains.open(directory);
    if (backup.isEmpty) throw new Failure('usage', `there is no backup in ${directory}`);
    for (const detail of backup.damage) reporter.problem({ subject: 'event', detail, repaired: false });
    backups.push(backup);
  }
  return backups;
}

export async function run(io: Io, given: CheckFlags): Promise<number> {
  const flags = { ...given, repair: given.repair || given.acceptLoss };
  const { source = [], allowPrivate, maxBlobBytes, blobQuotaBytes, maxBlobs, acceptLoss } = flags;
  if (source.length > 0 && !flags.repair) throw new Failure('usage', '--source goes with --repair');
  const reporter = new TerminalReporter<Problem>(io, ({ detail, repaired }) =>
    repaired ? `repaired: ${detail}` : detail,
  );
  const backups = await openBackups(source, reporter);
  const sources = source.flatMap(({ url }) => url ?? []);
  const sideFile = new SideFile(flags.data);
  const repair = { sources, backups, sideFile, allowPrivate, maxBlobBytes, acceptLoss };
  // No size limit on the store itself: a blob that it once took must be able to heal.
  const limits = { blobQuotaBytes, maxBlobs };
  const stores = await openStores({
    ...flags,
    limits,
    mustExist: true,
    readOnly: !flags.repair,
    logger: onlyInfo(stderrLogger(io)),
  });
  const mend = (checker: Checker): Promise<boolean> => mendFromSources(stores, repair, checker);
  const work = closing(stores, () =>
    checkStores(stores, flags.repair ? { ...repair, mend } : undefined, reporter),
  );
  const result = await reporter.conclude(work, flags.json, (found) => summary(found, flags, sideFile));
  return exitCodeOf(result, flags);
}

export function define(command: Command): void {
  command.description(
    'Verify every event, hash every blob, hold both against the account and the indexes, and list the Rule Systems ' +
      'whose module is absent. The server may keep running. Exits 1 if a problem remains.',
  );
  addStoreFlags(command)
    .option('--repair', 'rebuild the indexes, and take back what is lost, damaged or absent')
    .option(
      '--source <url>',
      'a backup directory, a mirror or another relay for --repair; repeatable',
      listOf(sourceFlag),
    )
    .option('--accept-loss', 'repair, and then give up what is still lost')
    .option('--allow-private', "follow events' URLs to private addresses too")
    .option('--allow-missing', 'exit 0 if the only problems are modules that were never stored')
    .option('--json', 'print JSON');
  addLimitFlags(command, ['maxBlobBytes', 'blobQuotaBytes', 'maxBlobs']);
  addExample(
    command,
    'rulekeep check --data data --repair --source /mnt/backups/rulekeep',
    'rulekeep check --data data --repair --source https://mirror.example.org',
  );
}
