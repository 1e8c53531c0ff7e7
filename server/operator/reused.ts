// Anyone may ask the monitoring routes, so their questions to the stores are shared.

/** Callers share the work while it goes on, and then its result for `freshMs`, which is told how long it took. */
export function reused<T>(work: () => Promise<T>, freshMs: (tookMs: number) => number): () => Promise<T> {
  let result: Promise<T>;
  let staleAtMs = 0;
  return () => {
    const startMs = performance.now();
    if (startMs < staleAtMs) return result;
    staleAtMs = Number.POSITIVE_INFINITY;
    result = work().finally(() => {
      staleAtMs = performance.now() + freshMs(performance.now() - startMs);
    });
    return result;
  };
}
