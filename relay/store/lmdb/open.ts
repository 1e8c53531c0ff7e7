// Opens the embedded event store, whatever its format, beside whoever else has it open.

import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { RootDatabase } from 'lmdb';
import { Failure } from '../../../shared/failure.js';
import { type Logger, silentLogger } from '../../../shared/logger.js';
import type { LogOptions } from '../event-log.js';
import { settleLogSettings } from '../log-settings.js';
import type { EarlierLog } from './earlier/earlier-log.js';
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
}

/** An open environment. One of an earlier format comes with its reader, and with the other processes that use it. */
interface Found {
  root: RootDatabase;
  old?: EarlierLog;
  users: number[];
}

async function look(
  root: RootDatabase,
  isSameFile: () => boolean,
  options: OpenOptions,
): Promise<Found | 'replaced' | 'migrating'> {
  if (hasStaleLock(root)) return 'replaced';
  const meta = openTable<string>(root, 'meta', false);
  becomeReader(root);
  const stored = readSettings(meta);
  if (!stored || formatOf(stored) === FORMAT) return { root, users: [] };
  const Log =
    formatOf(stored) === 1
      ? (await import('./earlier/format-1.js')).Format1Log
      : (await import('./earlier/format-2.js')).Format2Log;
  const old = new Log(root, settleLogSettings(stored, options, FORMAT));
  // From here on this process is among the readers, so no other begins or ends a migration.
  const users = otherUsers(root);
  if (!isSameFile()) return 'replaced';
  return users.length > 0 && readSettings(meta)?.isMigrating ? 'migrating' : { root, old, users };
}

/** Waits, however long it takes, while another process migrates the store. */
async function openAsItIs(directory: string, options: OpenOptions): Promise<Found> {
  let hasTold = false;
  for (let tries = 0; tries < MAX_PAUSES; tries++) {
    const file = fileNumber(directory);
    const root = openEnvironment(directory);
    const found = await look(root, () => fileNumber(directory) === file, options).catch(async (error) => {
      await root.close();
      throw error;
    });
    if (typeof found === 'object') return found;
    await root.close();
    if (found === 'migrating') {
      if (!hasTold) options.logger?.('info', 'waiting for another process to migrate the event store');
      [hasTold, tries] = [true, 0];
    }
    await pause();
  }
  throw new Failure(
    'unavailable',
    `${join(directory, DATA_FILE)} was replaced while another process had it open; stop that process`,
  );
}

/** The reader of a store of an earlier format, which stays as it is, even beside an older server. Nothing for any other store. */
export async function openEarlier(directory: string, options: OpenOptions): Promise<EarlierLog | undefined> {
  const { root, old } = await openAsItIs(directory, options);
  if (!old) await root.close();
  return old;
}

/** The environment of a new store or of one in the current format. */
export async function openMigrated(directory: string, options: OpenOptions): Promise<RootDatabase> {
  await mkdir(directory, { recursive: true });
  for (let tries = 0; ; tries++) {
    const { root, old, users } = await openAsItIs(directory, options);
    if (!old) return root;
    try {
      if (users.length === 0)
        await (await import('./earlier/migration.js')).migrate(
          old,
          directory,
          options.logger ?? silentLogger,
        );
    } finally {
      await root.close();
    }
    if (users.length === 0) continue;
    if (tries >= MAX_PAUSES) throw inUse(users);
    await pause();
  }
}
