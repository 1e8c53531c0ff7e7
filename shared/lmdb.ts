// What both embedded stores need of `lmdb`, without importing it.

import { messageOf } from './failure.js';

/** In lmdb's default mode a write is visible before it is synced, and a full disk never settles. */
export const DURABLE_OPTIONS = { overlappingSync: false, eventTurnBatching: false } as const;

/** EPERM and ENOSPC, as `semget` gives them. */
const NO_SEMAPHORES: readonly unknown[] = [1, 28];

/** On macOS, LMDB locks with System V semaphores, and its error does not say so. */
export function explainOpening(error: unknown, platform: string): unknown {
  if (platform !== 'darwin' || !NO_SEMAPHORES.includes((error as { code?: unknown }).code)) return error;
  const need = 'on macOS the store needs System V semaphores, which a sandbox may forbid ("ipc-sysv-sem")';
  return new Error(`${messageOf(error)}; ${need} and which can run out ("ipcs -s")`, { cause: error });
}

/** Makes the change whole or not at all, and resolves once it is synced. */
export async function commit<T>(
  database: { childTransaction<R>(change: () => R): Promise<R>; readerCheck(): number },
  change: () => T,
): Promise<T> {
  // No page is used again while a reader may need it, and lmdb notices a dead reader only after ten minutes.
  database.readerCheck();
  try {
    // A child transaction rolls back when `change` throws; a plain one would keep half of the writes.
    return await database.childTransaction(change);
  } catch (error) {
    // The real cause of a failed commit is a second promise, which ends the process if nobody handles it.
    await (error as { commitError?: Promise<never> }).commitError;
    throw error;
  }
}
