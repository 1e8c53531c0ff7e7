const MAX_BATCH_ITEMS = 2000;
const MAX_BATCH_BYTES = 4 * 1024 * 1024;

/**
 * Hands items to `work` in order, one batch at a time, the next batch being what was read meanwhile.
 * So a fast source gets large batches, a trickle is never kept waiting, and memory stays flat.
 */
export async function inBatches<T>(
  items: AsyncIterable<T>,
  sizeOf: (item: T) => number,
  work: (batch: T[]) => Promise<void>,
): Promise<void> {
  let waiting: T[] = [];
  let bytes = 0;
  let working: Promise<void> | undefined;
  let fault: { error: unknown } | undefined;
  const start = (): void => {
    if (working || fault || waiting.length === 0) return;
    const batch = waiting;
    waiting = [];
    bytes = 0;
    working = work(batch)
      .catch((error: unknown) => {
        fault = { error };
      })
      .then(() => {
        working = undefined;
        start();
      });
  };
  try {
    for await (const item of items) {
      waiting.push(item);
      bytes += sizeOf(item);
      start();
      if (waiting.length >= MAX_BATCH_ITEMS || bytes >= MAX_BATCH_BYTES) await working;
      if (fault) break;
    }
  } finally {
    while (working) await working;
  }
  if (fault) throw fault.error;
}

/** Runs `work` on every item, a few at once. After a failure no more begin, and those under way are awaited. */
export async function forEachAtOnce<T>(
  items: AsyncIterable<T> | Iterable<T>,
  atOnce: number,
  work: (item: T) => Promise<void>,
): Promise<void> {
  const queue = (async function* (): AsyncGenerator<T> {
    yield* items;
  })();
  const drain = async (): Promise<void> => {
    for await (const item of queue) await work(item);
  };
  for (const result of await Promise.allSettled(Array.from({ length: atOnce }, drain))) {
    if (result.status === 'rejected') throw result.reason;
  }
}
