// A signal for one piece of work, which also fires with its caller's signal or after a time.

export interface LinkedAbort {
  readonly signal: AbortSignal;
  abort(reason?: unknown): void;
  /** Call it once the work is over. It lets go of the caller's signal and of the timer, and aborts nothing. */
  release(): void;
}

/**
 * On Node 20, `AbortSignal.any` leaves an entry on its sources for good, which adds up over a mirror's months. It also
 * lets an `AbortSignal.timeout` among them be collected before it fires.
 */
export function linkedAbort(
  parent: AbortSignal | undefined,
  timeoutMs?: number,
  ifLate?: Error,
): LinkedAbort {
  const controller = new AbortController();
  const abort = (reason?: unknown): void => controller.abort(reason);
  const follow = (): void => abort(parent?.reason);
  const timer = timeoutMs === undefined ? undefined : setTimeout(abort, timeoutMs, ifLate);
  if (parent?.aborted) follow();
  parent?.addEventListener('abort', follow);
  const release = (): void => {
    clearTimeout(timer);
    parent?.removeEventListener('abort', follow);
  };
  return { signal: controller.signal, abort, release };
}
