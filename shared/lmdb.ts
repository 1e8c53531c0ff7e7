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

const EINVAL = 22;
const MAX_OPENINGS = 50;
const MAX_OPENING_PAUSE_MS = 20;

type Options = { path: string; readOnly?: boolean } & Record<string, unknown>;

interface Root {
  transactionSync(change: () => void): void;
  close(): Promise<void>;
}

/**
 * lmdb's `open`, given its `openAsClass`. The last process to close a file destroys the mutexes in its lock file, and one
 * that opens it at that moment does not make them anew. It must close the file and try again, which `open` does not allow.
 */
export function openRoot<Opened extends Root>(
  openAsClass: (options: Options) => unknown,
  options: Options,
): Opened {
  for (let openings = 1; ; openings++) {
    const Store = openAsClass(options) as new (name: null, options: Options) => Opened;
    const bare: Root = Object.create(Store.prototype, { isRoot: { value: true } });
    try {
      // The constructor would fail too, but prints a line without an end as it does.
      if (!options.readOnly) bare.transactionSync(() => {});
      return new Store(null, { ...options, isRoot: true });
    } catch (error) {
      void bare.close();
      if ((error as { code?: unknown }).code !== EINVAL || openings === MAX_OPENINGS) throw error;
    }
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, Math.random() * MAX_OPENING_PAUSE_MS);
  }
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
