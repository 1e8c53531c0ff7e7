// `rulekeep backup` makes or verifies a backup.

import type { Command } from 'commander';
import { EXIT_CODES, Failure } from '../../shared/failure.js';
import { onlyInfo } from '../../shared/logger.js';
import { counted, printable } from '../../shared/printable.js';
import { type MadeBackup, makeBackup, verifyBackup } from '../../storage/backup/backup.js';
import { closing, openStores, type StoreLocation } from '../../storage/stores.js';
import { addExample } from '../flags/parsers.js';
import { addStoreFlags } from '../flags/server.js';
import type { Io } from '../io.js';
import { backupExitCode, contentsOf, gapsOf } from '../output/backup-report.js';
import { stderrLogger } from '../output/log-writer.js';
import { HOW_TO_MEND, NO_ACCOUNT } from '../output/loss-report.js';
import { TerminalReporter } from '../output/terminal-reporter.js';

interface BackupFlags extends StoreLocation {
  verify?: boolean;
  withKey?: boolean;
  json?: boolean;
}

/** A URL, `host:path` or `rclone-remote:path`. One letter before the colon is a drive of Windows. */
const REMOTE = /^[^/\\:]{2,}:/;

async function verify(io: Io, directory: string, flags: BackupFlags): Promise<number> {
  const reporter = new TerminalReporter<string>(io, String);
  const summary = await reporter.conclude(
    verifyBackup(directory, reporter),
    flags.json,
    (made) => `verified the backup of ${printable(made.created)}: ${contentsOf(made)}${gapsOf(made)}`,
  );
  return backupExitCode(summary);
}

function summaryOf(made: MadeBackup): string {
  const { kept, openLosses, account } = made;
  const keptText = `${counted(kept.events, 'event')} and ${counted(kept.blobs, 'blob')}`;
  return [
    `backed up and verified ${contentsOf(made)}; copied ${counted(made.newBlobs, 'new blob')}${gapsOf(made)}`,
    kept.events + kept.blobs > 0 && `kept ${keptText} that the store lacks`,
    openLosses > 0 && `THE STORE IS NOT WHOLE: ${HOW_TO_MEND}`,
    account.state === 'missing' && NO_ACCOUNT,
  ]
    .filter(Boolean)
    .join('\n');
}

async function make(io: Io, directory: string, flags: BackupFlags): Promise<number> {
  const reporter = new TerminalReporter<string>(io, String);
  const stores = await openStores({
    ...flags,
    mustExist: true,
    readOnly: true,
    logger: onlyInfo(stderrLogger(io)),
  });
  const work = closing(stores, () => makeBackup(stores, directory, reporter, flags));
  const made = await reporter.conclude(work, flags.json, summaryOf);
  if (made.openLosses > 0) return EXIT_CODES.failed;
  return made.account.state === 'missing' ? EXIT_CODES.unavailable : 0;
}

export async function run(io: Io, directory: string, flags: BackupFlags): Promise<number> {
  if (REMOTE.test(directory)) {
    // It is not quoted, since a URL may hold a password.
    const advice =
      'Back up to a directory, and copy that with a tool such as restic. Begin a local name with ./ if it has a colon';
    throw new Failure('usage', `that target looks remote, and backup writes only to this machine. ${advice}`);
  }
  return (flags.verify ? verify : make)(io, directory, flags);
}

export function define(command: Command): void {
  command
    .description('Make one consistent, verified copy of events and blobs. The server may keep running.')
    .argument('<directory>', 'a new directory, or an earlier backup to bring up to date');
  addStoreFlags(command)
    .option('--with-key', 'also keep the secret key that signs receipts')
    .option('--verify', 'only verify the backup that is there; needs no store')
    .option('--json', 'print JSON');
  addExample(command, 'rulekeep backup /mnt/backups/rulekeep --data data');
}
