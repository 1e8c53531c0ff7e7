// LMDB's environment, and who else has it open.

import { statSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openAsClass, type RootDatabase } from 'lmdb';
import { Failure, messageOf } from '../../../shared/failure.js';
import { DURABLE_OPTIONS, openRoot } from '../../../shared/lmdb.js';

export const DATA_FILE = 'data.mdb';
/** Five seconds in all: long enough for a command that is about to end, or a server that is being stopped. */
export const MAX_PAUSES = 50;
const PAUSE_MS = 100;

const LMDB_OPTIONS = {
  noSubdir: false,
  ...DURABLE_OPTIONS,
  // Each commit rewrites the free pages held in memory, and a large batch leaves thousands. The rest stay on disk.
  maxFreeSpaceToRetain: 1000,
};

/** Tells the data file from another that has since taken its name. */
export function fileNumber(directory: string): number | undefined {
  return statSync(join(directory, DATA_FILE), { throwIfNoEntry: false })?.ino;
}

export function openEnvironment(path: string, options: { noSync?: boolean } = {}): RootDatabase {
  return openRoot(openAsClass, { path, ...LMDB_OPTIONS, ...options });
}

/** Takes a place in the table of readers, which this process then keeps until it opens a table or closes. */
export function becomeReader(root: RootDatabase): void {
  try {
    root.useReadTransaction().done();
  } catch (cause) {
    // LMDB tells readers apart by process id, and turns down a second process with the same one.
    if (!readerIds(root).includes(process.pid)) throw cause;
    const fault = `a process in another container has the event store open, and both are process ${process.pid}`;
    const advice =
      'run this command inside that container ("docker compose exec"), or share its process ids ("--pid container:NAME")';
    throw new Failure('unavailable', `${fault}; ${advice}`);
  }
}

function readerIds(root: RootDatabase): number[] {
  return [...root.readerList().matchAll(/^ *(\d+) [0-9a-f]+ /gm)].map(([, pid]) => Number(pid));
}

/** The ids of the other living processes that use the store. Every release keeps a place among its readers. */
export function otherUsers(root: RootDatabase): number[] {
  root.resetReadTxn();
  becomeReader(root);
  root.readerCheck();
  const ids = readerIds(root);
  return ids.toSpliced(ids.indexOf(process.pid), 1);
}

/** Whether the lock file still describes a data file that a migration has replaced. It does until all have closed it. */
export function hasStaleLock(root: RootDatabase): boolean {
  return root.transactionSync(() => {
    const { lastTxnId } = root.getStats() as { lastTxnId: number };
    return root.getWriteTxnId() !== lastTxnId + 1;
  });
}

/** At random, so that two processes that start together do not go on meeting. */
export function pause(): Promise<void> {
  return sleep(PAUSE_MS * (0.5 + Math.random()));
}

/** When a write fails, lmdb's native part prints a line without an end, which would swallow the next one of our log. */
export function endNativeLine(error: unknown): void {
  if (messageOf(error).includes('Attempting to write page')) writeSync(2, '\n');
}

export function inUse(users: readonly number[]): Failure {
  const user = `process ${[...new Set(users)].join(' and ')}, perhaps an older rulekeep`;
  const fault = `the event store must be migrated to a new format, and is in use by ${user}`;
  return new Failure('unavailable', `${fault}; stop that first`);
}
