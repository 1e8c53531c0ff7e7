// Whether this node should get traffic.

import type { TimeWatch } from '../../relay/timer/time-watch.js';
import { messageOf } from '../../shared/failure.js';
import type { Stores } from '../../storage/stores.js';
import type { ServerOptions } from '../options.js';
import { reused } from './reused.js';

const FRESH_MS = 500;

/** Gives the reason why this node should get no traffic, or nothing. */
export type Readiness = () => Promise<string | undefined>;

export function readinessOf(stores: Stores, time: TimeWatch, only: ServerOptions['only']): Readiness {
  const ask: Readiness = () => stores.ping(only).then(() => time.fault(), messageOf);
  return reused(ask, () => FRESH_MS);
}
