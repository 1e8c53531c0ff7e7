import type { TimeWatch } from '../../relay/timer/time-watch.js';
import { messageOf } from '../../shared/failure.js';
import type { Stores } from '../../storage/stores.js';
import type { ServerOptions } from '../options.js';

/** Anyone may ask, so an answer is reused for this long and the stores are not asked each time. */
const FRESH_MS = 500;

/** Gives the reason why this node should get no traffic, or nothing. */
export type Readiness = () => Promise<string | undefined>;

export function readinessOf(stores: Stores, time: TimeWatch, only: ServerOptions['only']): Readiness {
  let answer: Promise<string | undefined> | undefined;
  let staleAtMs = 0;
  return () => {
    if (answer && performance.now() < staleAtMs) return answer;
    staleAtMs = Number.POSITIVE_INFINITY;
    answer = stores
      .ping(only)
      .then(() => time.fault(), messageOf)
      .finally(() => {
        staleAtMs = performance.now() + FRESH_MS;
      });
    return answer;
  };
}
