// Works through a long stream in batches of bounded size.

import { Batcher } from '../relay/batcher.js';

const MAX_BATCH_BYTES = 4 * 1024 * 1024;
/** What the smallest item counts as, which keeps a batch to about 2,000 of them. */
const MIN_ITEM_BYTES = 2048;

/** The second half of a batch's work, which is done in order too, beside the first half of the next. */
type Rest = () => Promise<void>;

/**
 * Hands items to `work` in order, in batches. It reads at most two batches ahead, so memory stays flat, and a
 * trickle is never kept waiting. After a failure no more work begins.
 */
export async function inBatches<T>(
  items: AsyncIterable<T> | Iterable<T>,
  sizeOf: (item: T) => number,
  work: (batch: T[]) => Promise<void> | Promise<Rest>,
): Promise<void> {
  let fault: { error: unknown } | undefined;
  let finishing = Promise.resolve();
  const fail = (error: unknown): void => {
    fault ??= { error };
  };
  const workUnlessFailed = async (batch: T[]): Promise<void> => {
    const rest = fault ? undefined : await work(batch).catch(fail);
    await finishing;
    if (rest && !fault) finishing = rest().catch(fail);
  };
  const weigh = (item: T): number => Math.max(sizeOf(item), MIN_ITEM_BYTES);
  const batcher = new Batcher<T>(workUnlessFailed, { maxWeight: MAX_BATCH_BYTES, weigh });
  let [last, earlier] = [Promise.resolve(), Promise.resolve()];
  let bytes = 0;
  try {
    for await (const item of items) {
      last = batcher.add(item);
      bytes += weigh(item);
      if (bytes >= MAX_BATCH_BYTES) {
        await earlier;
        [earlier, bytes] = [last, 0];
      }
      if (fault) break;
    }
  } finally {
    await last;
    await finishing;
  }
  if (fault) throw fault.error;
}
