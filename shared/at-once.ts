// Works through a list with a bound on how many items are under way.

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
  await allOf(Array.from({ length: atOnce }, drain));
}

/** Throws the first listed failure, once all have ended: none is still at work while the caller clears up. */
export async function allOf(work: readonly Promise<unknown>[]): Promise<void> {
  await Promise.allSettled(work);
  await Promise.all(work);
}
