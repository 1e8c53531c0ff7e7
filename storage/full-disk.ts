import { existsSync } from 'node:fs';
import { statfs } from 'node:fs/promises';
import { join } from 'node:path';
import { Failure } from '../shared/failure.js';
import { formatBytes } from '../shared/printable.js';

const NEW_STORE_BYTES = 1024 * 1024;
const STORE_FILES: readonly string[] = ['events/lock.mdb', 'blobs/index.mdb-lock'];

/** LMDB maps its lock file before the disk has given it blocks, so without room the process would die of SIGBUS. */
export async function requireRoomForNewStore(data: string): Promise<void> {
  if (STORE_FILES.every((name) => existsSync(join(data, name)))) return;
  const room = await statfs(data).catch(() => undefined);
  // Some network file systems report no size at all.
  if (!room || room.blocks === 0 || room.bavail * room.bsize >= NEW_STORE_BYTES) return;
  const need = `a new store needs ${formatBytes(NEW_STORE_BYTES)}`;
  throw new Failure('unavailable', `cannot make a store in ${data}: the disk is full, and ${need}`);
}

/** `lmdb` prints a stack trace for each failed commit, with no way to turn it off. We report the same error. */
export function muteCommitTraces(): void {
  const print = console.error;
  console.error = (...values: unknown[]): void => {
    const [error] = values;
    const isSystemError = error instanceof Error && 'code' in error && typeof error.code === 'number';
    if (!(isSystemError && /lmdb[\\/]write\.js/.test(error.stack ?? ''))) print(...values);
    // Its native part has printed a line without an end, which would swallow the next entry of our log.
    else if (error.message.includes('Attempting to write page')) process.stderr.write('\n');
  };
}
