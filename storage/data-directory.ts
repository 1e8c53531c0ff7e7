// Makes the data directory, or says why it will not do.

import { existsSync } from 'node:fs';
import { access, constants, mkdir, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import { Failure } from '../shared/failure.js';
import { formatBytes } from '../shared/printable.js';
import { fileFault } from '../shared/system-errors.js';

const NEW_STORE_BYTES = 1024 * 1024;
const STORE_FILES: readonly string[] = ['events/lock.mdb', 'blobs/index.mdb-lock'];

export function isStoreEntry(name: string): boolean {
  return /^(events|blobs|(database-)?account|set-aside\.jsonl|(server|publisher)\.key)$/.test(name);
}

/** LMDB maps its lock file before the disk has given it blocks, so without room the process would die of SIGBUS. */
export async function requireRoomForNewStore(data: string): Promise<void> {
  if (STORE_FILES.every((name) => existsSync(join(data, name)))) return;
  const room = await statfs(data).catch(() => undefined);
  // Some network file systems report no size at all.
  if (!room || room.blocks === 0 || room.bavail * room.bsize >= NEW_STORE_BYTES) return;
  const need = `a new store needs ${formatBytes(NEW_STORE_BYTES)}`;
  throw new Failure('unavailable', `cannot make a store in ${data}: the disk is full, and ${need}`);
}

/** A URL would be made into a directory, and its password shown with the path. */
export function refuseUrl(directory: string): void {
  if (!/^[a-z][\w+]+:\/\//i.test(directory)) return;
  throw new Failure('usage', '--data takes a directory; a URL goes in --database or --blobs');
}

export async function prepareDataDirectory(directory: string): Promise<void> {
  refuseUrl(directory);
  try {
    await mkdir(directory, { recursive: true, mode: 0o700 });
    await access(directory, constants.W_OK);
  } catch (error) {
    const cause = fileFault(error, { EEXIST: 'it is a file' });
    throw new Failure('usage', `cannot write to the data directory ${directory}: ${cause}`);
  }
}
