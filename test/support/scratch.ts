import { accessSync, constants, mkdtempSync, readFileSync, rmSync, statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

const MEMORY = '/dev/shm';
const MIN_FREE_BYTES = 2 * 1024 ** 3;

/** A container's is often small, or runs no programs. */
function isMemoryUsable() {
  try {
    accessSync(MEMORY, constants.W_OK);
    const { bavail, bsize } = statfsSync(MEMORY);
    const isRestricted = /^\S+ \/dev\/shm .*noexec/m.test(readFileSync('/proc/mounts', 'utf8'));
    return bavail * bsize >= MIN_FREE_BYTES && !isRestricted;
  } catch {
    return false;
  }
}

/** The stores sync every write, which in memory costs nothing. The campaign still runs on the disk. */
export const SCRATCH_ROOT = !process.env.TMPDIR && isMemoryUsable() ? MEMORY : tmpdir();

/** An empty directory that is removed when the test ends. */
export function scratchDirectory(): string {
  const directory = mkdtempSync(join(SCRATCH_ROOT, 'rulekeep-test-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}
