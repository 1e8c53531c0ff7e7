// Mines proof of work (NIP-13), on several threads when the target is high.

import { availableParallelism } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { Thread } from '../../relay/thread.js';
import { Failure } from '../../shared/failure.js';
import { eventId, isIntegerUpTo, type UnsignedEvent } from '../../shared/nostr/event.js';
import { nonceFrame } from '../../shared/nostr/proof-of-work.js';
import { mineRange, type NonceRange } from './mine-range.js';

export interface MinedEvent extends UnsignedEvent {
  id: string;
}

export interface MiningOptions {
  /** All cores by default. With 1, or for a small target, no worker is started. */
  threads?: number;
  /** The hashes tried so far. A target of n bits takes 2^n on average. */
  onProgress?: (hashes: number) => void;
  /** Aborting throws the signal's reason. */
  signal?: AbortSignal;
}

/** Days of work on a desktop; a higher target is a typing error. */
export const MAX_POW_BITS = 40;
/** Up to here the work takes less time than starting a worker. */
const MAX_INLINE_BITS = 16;
const INLINE_RANGE = 4_096;
const WORKER_RANGE = 32_768;

type Search = (range: NonceRange) => Promise<number | undefined>;

function checkBits(bits: number): void {
  if (!isIntegerUpTo(bits, MAX_POW_BITS)) {
    throw new Failure('usage', `proof of work is a whole number of bits from 0 to ${MAX_POW_BITS}`);
  }
}

async function searchInline(range: NonceRange): Promise<number | undefined> {
  if (range.from > 0) await setImmediate();
  return mineRange(range);
}

function newWorker(): Thread<NonceRange, number | undefined> {
  return new Thread('#dist/publisher/publish/mine-worker.js', 'mines');
}

/** Ranges go out in order and every earlier one is awaited, so the result is the lowest nonce of all. */
async function lowestNonce(
  searches: Search[],
  job: Omit<NonceRange, 'from'>,
  { onProgress, signal }: MiningOptions,
): Promise<number> {
  let next = 0;
  let tried = 0;
  let lowest = Infinity;
  const work = async (search: Search): Promise<void> => {
    while (next < lowest) {
      signal?.throwIfAborted();
      const from = next;
      next += job.count;
      const nonce = await search({ ...job, from });
      lowest = Math.min(lowest, nonce ?? Infinity);
      tried += nonce === undefined ? job.count : nonce - from + 1;
      onProgress?.(tried);
    }
  };
  await Promise.all(searches.map(work));
  return lowest;
}

/**
 * Ends the tags with `["nonce", n, bits]` (NIP-13), in place of any other nonce. The time is left alone,
 * and n is the lowest that works: the same event gives the same id, with any number of threads.
 */
export async function mine(
  event: UnsignedEvent,
  bits: number,
  options: MiningOptions = {},
): Promise<MinedEvent> {
  checkBits(bits);
  const { before, after, withNonce } = nonceFrame(event, bits);

  const threads = bits <= MAX_INLINE_BITS ? 1 : (options.threads ?? availableParallelism());
  const workers = Array.from({ length: threads > 1 ? threads : 0 }, newWorker);
  try {
    const searches =
      workers.length > 0 ? workers.map((worker): Search => worker.ask.bind(worker)) : [searchInline];
    const count = workers.length > 0 ? WORKER_RANGE : INLINE_RANGE;
    const mined = withNonce(await lowestNonce(searches, { before, after, bits, count }, options));
    return { id: eventId(mined), ...mined };
  } finally {
    await Promise.all(workers.map((worker) => worker.close()));
  }
}
