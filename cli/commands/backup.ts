// `rulekeep backup` makes or verifies a backup.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type Command, Option } from 'commander';
import { Failure, messageOf } from '../../shared/failure.js';
import { onlyInfo } from '../../shared/logger.js';
import { printable } from '../../shared/printable.js';
import { makeBackup, verifyBackup } from '../../storage/backup/backup.js';
import { type BackupCopy, noteGoodBackup } from '../../storage/backup/last-good.js';
import { closing, openStores, type StoreLocation } from '../../storage/stores.js';
import { addExample } from '../flags/parsers.js';
import { addStoreFlags } from '../flags/server.js';
import { type Io, print } from '../io.js';
import {
  backupExitCode,
  contentsOf,
  gapsOf,
  madeExitCode,
  madeText,
  refuseRemoteTarget,
} from '../output/backup-report.js';
import { stderrLogger } from '../output/log-writer.js';
import { TerminalReporter } from '../output/terminal-reporter.js';

interface BackupFlags extends StoreLocation {
  verify?: boolean;
  withKey?: boolean;
  then?: string;
  json?: boolean;
}

async function verify(io: Io, directory: string, flags: BackupFlags): Promise<number> {
  const reporter = new TerminalReporter<string>(io, String);
  const summary = await reporter.conclude(
    verifyBackup(directory, reporter),
    flags.json,
    (made) => `verified the backup of ${printable(made.created)}: ${contentsOf(made)}${gapsOf(made)}`,
  );
  return backupExitCode(summary);
}

/** What it prints goes to standard error, which keeps `--json` whole. */
async function sendAway(io: Io, command: string, directory: string): Promise<void> {
  const child = spawn(command, { shell: true, cwd: directory, stdio: ['ignore', 'pipe', 'pipe'] });
  for (const output of [child.stdout, child.stderr]) output.pipe(io.stderr, { end: false });
  const [code, signal] = await once(child, 'close');
  if (code !== 0)
    throw new Failure(
      'unavailable',
      `the backup is made, but the command of --then ended with ${code ?? signal}`,
    );
}

async function make(io: Io, directory: string, flags: BackupFlags): Promise<number> {
  const reporter = new TerminalReporter<string>(io, String);
  const stores = await openStores({
    ...flags,
    mustExist: true,
    readOnly: true,
    logger: onlyInfo(stderrLogger(io)),
  });
  return closing(stores, async () => {
    const made = await reporter.conclude(
      makeBackup(stores, directory, reporter, flags),
      flags.json,
      madeText,
    );
    const code = madeExitCode(made);
    // A store on a full disk takes no note, and needs its backup all the more.
    const note = async (copy: BackupCopy): Promise<void> => {
      if (code !== 0) return;
      await noteGoodBackup(stores.log, copy, made.created).catch((error: unknown) =>
        print(io.stderr, `warning: the server will not show this backup: ${printable(messageOf(error))}`),
      );
    };
    await note('local');
    if (flags.then === undefined) return code;
    // The backup of a store with losses is sent too, though it is no good one.
    await sendAway(io, flags.then, directory);
    await note('remote');
    return code;
  });
}

export async function run(io: Io, directory: string, flags: BackupFlags): Promise<number> {
  refuseRemoteTarget(directory);
  if (flags.then?.trim() === '') throw new Failure('usage', '--then takes a command');
  return (flags.verify ? verify : make)(io, directory, flags);
}

export function define(command: Command): void {
  command
    .description('Make one consistent, verified copy of events and blobs. The server may keep running.')
    .argument('<directory>', 'a new directory, or an earlier backup to bring up to date');
  addStoreFlags(command)
    .option('--with-key', 'also keep the secret key that signs receipts')
    .addOption(
      new Option(
        '--then <command>',
        'a shell command that sends the backup away; it runs in its directory',
      ).conflicts('verify'),
    )
    .option('--verify', 'only verify the backup that is there; needs no store')
    .option('--json', 'print JSON');
  addExample(command, 'rulekeep backup /mnt/backups/rulekeep --data data');
}
