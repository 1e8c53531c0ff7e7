// `rulekeep move` ends a store's timing, and writes the backup from which another machine goes on.

import type { Command } from 'commander';
import { onlyInfo } from '../../shared/logger.js';
import { moveStore } from '../../storage/backup/move.js';
import { closing, openStores, type StoreLocation } from '../../storage/stores.js';
import { addExample } from '../flags/parsers.js';
import { addStoreFlags } from '../flags/server.js';
import type { Io } from '../io.js';
import { gapOfMove, madeExitCode, madeText, refuseRemoteTarget } from '../output/backup-report.js';
import { stderrLogger } from '../output/log-writer.js';
import { TerminalReporter } from '../output/terminal-reporter.js';

const NEXT = 'this store times no more games; restore the backup, which holds its key, on the new machine';

export async function run(
  io: Io,
  directory: string,
  flags: StoreLocation & { json?: boolean },
): Promise<number> {
  refuseRemoteTarget(directory);
  const reporter = new TerminalReporter<string>(io, String);
  const stores = await openStores({ ...flags, mustExist: true, logger: onlyInfo(stderrLogger(io)) });
  const work = closing(stores, () => moveStore(stores, directory, reporter));
  return madeExitCode(
    await reporter.conclude(work, flags.json, (made) => [madeText(made), NEXT, gapOfMove(made)].join('\n')),
  );
}

export function define(command: Command): void {
  command
    .description(
      "End this store's timing for good, and write the backup from which another machine goes on. If it is interrupted, run it again.",
    )
    .argument('<directory>', 'a new directory, or an earlier backup to bring up to date');
  addStoreFlags(command).option('--json', 'print JSON');
  addExample(command, 'rulekeep move /mnt/moving --data data');
}
