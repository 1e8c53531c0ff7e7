import type { Command } from 'commander';
import { counted, printable } from '../../shared/printable.js';
import { type BackupSummary, makeBackup, verifyBackup } from '../../storage/backup/backup.js';
import { closing, openStores, type StoreLocation } from '../../storage/stores.js';
import { addExample } from '../flags/parsers.js';
import { addStoreFlags } from '../flags/server.js';
import { contentsOf, exitCodeOf, gapsOf } from '../output/backup-report.js';
import { stderrLogger } from '../output/log-writer.js';
import { TerminalReporter } from '../output/terminal-reporter.js';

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
  const stores = await openStores({ ...flags, mustExist: true, readOnly: true, logger: stderrLogger() });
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
