import type { Command } from 'commander';
import { printable } from '../../shared/printable.js';
import { addExample } from '../flags.js';
import { contentsOf, exitCodeOf, gapsOf } from '../keep/backup-words.js';
import { TerminalReporter } from '../keep/reporter.js';
import { restoreBackup } from '../keep/restore.js';
import { addStoreFlags, type StoreLocation } from '../stores.js';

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
  process.exitCode = exitCodeOf(restored);
}

export function define(command: Command): void {
  command
    .description('Verify a backup and fill an empty store from it. If it is interrupted, run it again.')
    .argument('<directory>', 'a directory that "rulekeep backup" wrote')
    .action(run);
  addStoreFlags(command).option('--json', 'print JSON');
  addExample(command, 'rulekeep restore /mnt/backups/rulekeep --data data');
}
