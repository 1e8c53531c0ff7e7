// The blob store's refusals and faults.

import { Failure, messageOf } from '../../shared/failure.js';
import { diskFault } from '../../shared/system-errors.js';

export type BlobProblem =
  | 'too-large'
  | 'wrong-digest'
  | 'not-a-module'
  | 'quota'
  /** Recorded, but the bytes are gone or no longer hash to their name. */
  | 'damaged'
  | 'disk-full'
  | 'busy'
  /** The bytes or the index cannot be reached. */
  | 'away';

const TRANSIENT: ReadonlySet<BlobProblem> = new Set(['disk-full', 'busy', 'away']);

/** Why the blob store did not take or give a blob. */
export class BlobFailure extends Failure {
  override readonly name: string = 'BlobFailure';

  constructor(
    readonly problem: BlobProblem,
    message: string,
    options?: ErrorOptions,
  ) {
    super(TRANSIENT.has(problem) ? 'unavailable' : 'failed', message, options);
  }
}

/** Names whatever an adapter threw, so that a fault is never taken for an absent blob. */
function storageFailure(cause: unknown): BlobFailure {
  if (cause instanceof BlobFailure) return cause;
  const disk = diskFault(cause);
  if (disk) return new BlobFailure('disk-full', `the disk of the blob store is ${disk}`, { cause });
  return new BlobFailure('away', `the blob store is unavailable: ${messageOf(cause)}`, { cause });
}

export async function guarded<T>(work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    throw storageFailure(error);
  }
}

export async function* guardedEach<T>(items: AsyncIterable<T>): AsyncGenerator<T> {
  try {
    yield* items;
  } catch (error) {
    throw storageFailure(error);
  }
}
