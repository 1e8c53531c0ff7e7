// How long to wait before asking a busy server again.

export interface Patience {
  /** The first wait before asking again. It doubles each time. */
  retryMs?: number;
  timeoutMs?: number;
}

export const RETRY_MS = 1_000;
/** Together just over a minute, the period in which most relays renew their budgets. */
const RETRIES = 6;

/** The waits for a server that says that we are too fast. None is over three times a timeout that was given. */
export function retryWaits({ retryMs = RETRY_MS, timeoutMs = Infinity }: Patience): number[] {
  const waits = Array.from({ length: RETRIES }, (_, retry) => retryMs * 2 ** retry);
  return waits.filter((waitMs) => waitMs <= 3 * timeoutMs);
}

/** HTTP's `Retry-After`, in seconds or as a date. */
export function retryAfterMs(header: unknown): number | undefined {
  if (typeof header !== 'string') return undefined;
  const waitMs = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(waitMs) ? undefined : Math.max(0, waitMs);
}
