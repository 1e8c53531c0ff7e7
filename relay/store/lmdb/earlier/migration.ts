// From an earlier format to the current one. The new store is drafted beside the old one, compared with it, and put in its place by one
// rename. Until then the old events are only read, so after a crash or a failure the work simply begins again.

import { randomUUID } from 'node:crypto';
import { chmod, chown, rm, stat, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import type { RootDatabase } from 'lmdb';
import { putInPlace } from '../../../../disk/durable-files.js';
import { Failure, messageOf } from '../../../../shared/failure.js';
import { type Logger, progressTo } from '../../../../shared/logger.js';
import { formatBytes } from '../../../../shared/printable.js';
import { diskFault } from '../../../../shared/system-errors.js';
import type { LogSettings } from '../../log-settings.js';
import {
  DATA_FILE,
  endNativeLine,
  inUse,
  MAX_PAUSES,
  openEnvironment,
  otherUsers,
  pause,
} from '../environment.js';
import { FORMAT, PLAIN_SETTINGS, readSettings, type StoredSettings, writeSettings } from '../settings.js';
import { DraftStore } from './draft.js';
import { openFormat1 } from './format-1.js';
import { openFormat2 } from './format-2.js';
import type { OldStore } from './old-store.js';

const DRAFTS = 'migration';
const SPARE_BYTES = 1024 * 1024;

async function requireRoom(old: OldStore, directory: string): Promise<void> {
  const need = old.bytesOfCopy() + SPARE_BYTES;
  const room = await statfs(directory);
  const free = room.bavail * room.bsize;
  // Some network file systems report no size at all.
  if (room.blocks === 0 || free >= need) return;
  throw new Error(`it needs about ${formatBytes(need)} of free space, and the disk has ${formatBytes(free)}`);
}

/** A process that opened the store a moment before it was marked may still be using it. Later ones leave at once. */
async function requireAlone({ root }: OldStore): Promise<void> {
  for (let pauses = 0; ; pauses++) {
    const users = otherUsers(root);
    if (users.length === 0) return;
    if (pauses === MAX_PAUSES) throw inUse(users);
    await pause();
  }
}

/** The file holds direct messages, and the server's user must still open it after root has migrated it. */
async function copyOwner(original: string, draft: string): Promise<void> {
  const { uid, gid, mode } = await stat(original);
  // Only root may give a file away, and some file systems know neither owners nor modes.
  await chown(draft, uid, gid)
    .catch(() => chown(draft, -1, gid))
    .catch(() => {});
  await chmod(draft, mode).catch(() => {});
}

async function writeDraft(
  old: OldStore,
  settings: LogSettings,
  directory: string,
  path: string,
  logger: Logger,
): Promise<void> {
  const root = openEnvironment(path, { noSync: true });
  try {
    await copyOwner(join(directory, DATA_FILE), join(path, DATA_FILE));
    const draft = new DraftStore(old, settings, root, progressTo(logger, 'migrating the event store'));
    await draft.fill();
    await draft.compare();
    if (draft.damaged > 0) {
      logger('warn', 'some events were damaged or lost before the migration; run "rulekeep check"', {
        events: draft.damaged,
      });
    }
  } finally {
    await root.close();
  }
}

function failureOf(error: unknown): Failure {
  if (error instanceof Failure) return error;
  const disk = diskFault(error);
  const cause = disk ? `the disk is ${disk}` : messageOf(error);
  return new Failure(
    'unavailable',
    `cannot migrate the event store to format ${FORMAT}: ${cause}; its events are unchanged`,
  );
}

export function openOld(root: RootDatabase, format: number): OldStore {
  return root.transactionSync(() => (format === 1 ? openFormat1(root) : openFormat2(root)));
}

/** The caller has found no other process on the store, and closes it afterwards. */
export async function migrate(
  old: OldStore,
  wanted: LogSettings,
  directory: string,
  logger: Logger,
): Promise<void> {
  const { root, tables, format } = old;
  const { role, sessionKinds } = readSettings(tables.meta) as StoredSettings;
  // Each process has a draft of its own, so none puts another's unfinished one in place.
  const path = join(directory, DRAFTS, randomUUID());
  const removeDraft = (): Promise<void> => rm(join(directory, DRAFTS), { recursive: true, force: true });
  // The mark makes other processes wait. An older release, whose writes would be lost, refuses a marked store.
  const mark = (isMigrating: boolean): void => {
    const settings = isMigrating
      ? { format: FORMAT, role, sessionKinds, isMigrating, from: format }
      : { format, role, sessionKinds };
    const head = old.counters()?.head ?? 0;
    root.transactionSync(() => {
      if (format === 1) tables.meta.putSync(PLAIN_SETTINGS, Buffer.from(JSON.stringify(settings)));
      else writeSettings(tables.meta, settings, head);
    });
  };
  try {
    await removeDraft();
    await requireRoom(old, directory);
    mark(true);
    logger('info', 'migrating the event store', { format: FORMAT, events: old.counters()?.events });
    const state = (): number => (root.getStats() as { lastTxnId: number }).lastTxnId;
    const before = state();
    await writeDraft(old, wanted, directory, path, logger);
    await requireAlone(old);
    if (state() !== before) throw new Error('another process wrote to it meanwhile');
    // Windows replaces no file that any process has mapped. Elsewhere only our place among the readers keeps others out.
    if (process.platform === 'win32') await root.close();
    await putInPlace(join(path, DATA_FILE), join(directory, DATA_FILE));
  } catch (error) {
    endNativeLine(error);
    await removeDraft();
    try {
      if (readSettings(tables.meta)?.isMigrating) mark(false);
    } catch {
      // If the disk is still full, or the file closed, the mark stays, and the next start goes on from there.
    }
    throw failureOf(error);
  }
  await removeDraft();
  logger('info', 'migrated the event store, and found the copy equal to the original');
}
