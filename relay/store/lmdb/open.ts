// Opens the embedded event store beside whoever else has it open, and first migrates one of an earlier format.

import { mkdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { RootDatabase } from 'lmdb';
import { Failure } from '../../../shared/failure.js';
import { type Logger, silentLogger } from '../../../shared/logger.js';
import { Turns } from '../../fairness/turns.js';
import type { LogOptions, Siblings } from '../event-log.js';
import { settleLogSettings } from '../log-settings.js';
import {
  becomeReader,
  DATA_FILE,
  fileNumber,
  hasStaleLock,
  inUse,
  MAX_PAUSES,
  openEnvironment,
  otherUsers,
  pause,
} from './environment.js';
import { FORMAT, formatOf, readSettings } from './settings.js';
import { openTable } from './table.js';

export interface OpenOptions extends LogOptions {
  /** Hears how a migration goes. */
  logger?: Logger;
  siblings?: Siblings;
}

/** After all but `ready` the store is closed and opened again. A `Failure` is thrown only if it lasts. */
type Attempt = 'ready' | 'migrated' | 'another migrates' | Failure;

/** File locks do not keep a process apart from itself, so it would open a migrated file under the lock of the old one. */
const openings: Turns = new Turns({ perAddress: 1 });

function replaced(directory: string): Failure {
  const fault = `${join(directory, DATA_FILE)} was replaced while another process had it open`;
  return new Failure('unavailable', `${fault}; stop that process`);
}

/** `file` is the data file's number from before `root` was opened. */
async function attempt(
  root: RootDatabase,
  directory: string,
  file: number | undefined,
  options: OpenOptions,
): Promise<Attempt> {
  // lmdb may have taken the file for the one that it replaced, and would then not share it with the write thread.
  if (hasStaleLock(root) || (file !== undefined && fileNumber(directory) !== file))
    return replaced(directory);
  const meta = openTable<string>(root, 'meta', false);
  becomeReader(root);
  const stored = readSettings(meta);
  if (!stored || formatOf(stored) === FORMAT) return 'ready';
  const wanted = settleLogSettings(stored, options, FORMAT);
  const { migrate, openOld } = await import('./earlier/migration.js');
  // Opening a table gives up our place among the readers, so it comes first.
  const old = openOld(root, formatOf(stored));
  // From here on this process is among the readers, so no other begins or ends a migration.
  const users = otherUsers(root);
  if (fileNumber(directory) !== file) return replaced(directory);
  if (users.length > 0) return readSettings(meta)?.isMigrating ? 'another migrates' : inUse(users);
  await migrate(old, wanted, directory, options.logger ?? silentLogger);
  return 'migrated';
}

async function openInTurn(directory: string, options: OpenOptions): Promise<RootDatabase> {
  await mkdir(directory, { recursive: true });
  for (let pauses = 0, hasTold = false; ; ) {
    const file = fileNumber(directory);
    const root = openEnvironment(directory);
    const outcome = await attempt(root, directory, file, options).catch(async (error: unknown) => {
      await root.close();
      throw error;
    });
    if (outcome === 'ready') return root;
    await root.close();
    if (outcome === 'another migrates' && !hasTold) {
      options.logger?.('info', 'waiting for another process to migrate the event store');
      hasTold = true;
    }
    pauses = outcome instanceof Failure ? pauses + 1 : 0;
    if (pauses > MAX_PAUSES) throw outcome;
    await pause();
  }
}

/** Waits, however long it takes, while another process migrates the store. */
export function openMigrated(directory: string, options: OpenOptions): Promise<RootDatabase> {
  return openings.run(resolve(directory), () => openInTurn(directory, options));
}
