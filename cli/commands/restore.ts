// `rulekeep restore` fills an empty store from a backup.

import type { Command } from 'commander';
import { printable } from '../../shared/printable.js';
import { restoreBackup } from '../../storage/backup/restore.js';
import type { StoreLocation } from '../../storage/stores.js';
import { addExample } from '../flags/parsers.js';
import { addStoreFlags } from '../flags/server.js';
import type { Io } from '../io.js';
import { backupExitCode, contentsOf, gapOfMove, gapsOf } from '../output/backup-report.js';
import { TerminalReporter } from '../output/terminal-reporter.js';

const NO_KEY =
  'the backup holds no server key; give the old one to "serve --server-key", or its games get no more receipts that count';

interface RestoreFlags extends StoreLocation {
  soleTimer?: boolean;
  json?: boolean;
}

export async function run(io: Io, directory: string, flags: RestoreFlags): Promise<number> {
  const reporter = new TerminalReporter<string>(io, String);
  const restored = await reporter.conclude(
    restoreBackup(directory, flags, reporter, flags),
    flags.json,
    (made) =>
      [
        `restored ${contentsOf(made)} from the backup of ${printable(made.created)}${gapsOf(made)}`,
        ...(made.hasKey ? [] : [NO_KEY]),
        ...(made.pauseUntil ? [gapOfMove(made)] : []),
      ].join('\n'),
  );
  return backupExitCode(restored);
}

export function define(command: Command): void {
  command
    .description('Verify a backup and fill an empty store from it. If it is interrupted, run it again.')
    .argument('<directory>', 'a directory that "rulekeep backup" wrote');
  addStoreFlags(command)
    .option('--sole-timer', "restore a move's backup again or late: no other machine times its games")
    .option('--json', 'print JSON');
  addExample(command, 'rulekeep restore /mnt/backups/rulekeep --data data');
}
