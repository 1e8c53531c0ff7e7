import type { Command } from 'commander';
import { printable } from '../../shared/printable.js';
import { addExample } from '../flags.js';
import { type BackupSummary, makeBackup, verifyBackup } from '../keep/backup.js';
import { contentsOf, exitCodeOf, gapsOf } from '../keep/backup-words.js';
import { counted, TerminalReporter } from '../keep/reporter.js';
import { closing } from '../keep/store-marks.js';
import { addStoreFlags, openStores, type StoreLocation } from '../stores.js';

interface BackupFlags extends StoreLocation {
  verify?: boolean;
  json?: boolean;
}

function verify(directory: string, flags: BackupFlags): Promise<BackupSummary> {
  const reporter = new TerminalReporter<string>(String);
  return reporter.conclude(
    verifyBackup(directory, reporter),
    flags.json,
    (made) => `verified the backup of ${printable(made.created)}: ${contentsOf(made)}${gapsOf(made)}`,
  );
}

async function make(directory: string, flags: BackupFlags): Promise<BackupSummary> {
  const reporter = new TerminalReporter<string>(String);
  const stores = await openStores({ ...flags, mustExist: true });
  return reporter.conclude(
    closing(stores, () => makeBackup(stores, directory, reporter)),
    flags.json,
    (made) =>
      `backed up and verified ${contentsOf(made)}; copied ${counted(made.newBlobs, 'new blob')}${gapsOf(made)}`,
  );
}

async function run(directory: string, flags: BackupFlags): Promise<void> {
  process.exitCode = exitCodeOf(await (flags.verify ? verify : make)(directory, flags));
}

export function define(command: Command): void {
  command
    .description('Make one consistent, verified copy of events and blobs. The server may keep running.')
    .argument('<directory>', 'a new directory, or an earlier backup to bring up to date')
    .action(run);
  addStoreFlags(command)
    .option('--verify', 'only verify the backup that is there; needs no store')
    .option('--json', 'print JSON');
  addExample(command, 'rulekeep backup /mnt/backups/rulekeep --data data');
}
