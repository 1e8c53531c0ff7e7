import type { Command } from 'commander';
import { printable } from '../../shared/printable.js';
import { restoreBackup } from '../../storage/backup/restore.js';
import type { StoreLocation } from '../../storage/stores.js';
import { addExample } from '../flags/parsers.js';
import { addStoreFlags } from '../flags/server.js';
import { backupExitCode, contentsOf, gapsOf } from '../output/backup-report.js';
import { TerminalReporter } from '../output/terminal-reporter.js';

interface RestoreFlags extends StoreLocation {
  json?: boolean;
}

async function run(directory: string, flags: RestoreFlags): Promise<void> {
  const reporter = new TerminalReporter<string>(String);
  const restored = await reporter.conclude(
    restoreBackup(directory, flags, reporter),
    flags.json,
    (made) => `restored ${contentsOf(made)} from the backup of ${printable(made.created)}${gapsOf(made)}`,
  );
  process.exitCode = backupExitCode(restored);
}

export function define(command: Command): void {
  command
    .description('Verify a backup and fill an empty store from it. If it is interrupted, run it again.')
    .argument('<directory>', 'a directory that "rulekeep backup" wrote')
    .action(run);
  addStoreFlags(command).option('--json', 'print JSON');
  addExample(command, 'rulekeep restore /mnt/backups/rulekeep --data data');
}
