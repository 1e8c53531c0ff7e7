// What a relay needs from the server around it, and what it knows of a client.

import type { Clock } from '../shared/clock.js';
import type { Logger } from '../shared/logger.js';
import type { RelayLimits } from './limits.js';
import type { Losses } from './losses.js';
import type { Moderation } from './moderation.js';
import type { SignaturePool } from './signatures/pool.js';
import type { EventLog } from './store/event-log.js';

/** Where the event store is, in terms that a copy of it does not share. */
export interface StorePlace {
  /** Gives the mark to keep in the store, or nothing if the last one will do and none is asked for `anew`. */
  mark(anew: boolean): Promise<string | undefined>;
  has(mark: string): boolean;
  /** For a mark that the store does not keep, or no longer. It never rejects. */
  erase(mark: string | undefined): Promise<void>;
}

/** Everything that a relay is given. */
export interface RelayContext {
  log: EventLog;
  place: StorePlace;
  losses?: Losses;
  signatures: SignaturePool;
  moderation: Moderation;
  limits: RelayLimits;
  clock: Clock;
  logger: Logger;
  /** The kinds that may be written; all, when absent. */
  kinds?: ReadonlySet<number>;
  /** Named publishers have no daily allowance and may use the quota's reserve. */
  publishers: ReadonlySet<string>;
  /** The key that signs receipts, as it stands now. */
  readSecretKey(): Promise<Uint8Array>;
  /** For a clock that is set at will, as `dev`'s is. Such a relay records no gaps. */
  mayGoBackInTime?: boolean;
  /** Moving the clock ahead is then no gap. */
  isClockSetByHand?: boolean;
  /** No client reaches this relay, so it is not one of the store's timers. */
  takesNoEvents?: boolean;
  /** Another worker of this server sweeps the store at intervals. */
  leavesSweeps?: boolean;
  /** Whether a URL in a login or a request to vanish, or a new game's timing relay, names this relay. */
  isOwnUrl(url: string): boolean;
  /** Where the operator says that the store has timed games before. */
  formerUrls?: readonly string[];
}

/** Who is at the other end of a connection. */
export interface Peer {
  /** What limits are counted by: an IPv4 address or an IPv6 network. */
  readonly address: string;
  /** The URL that it says it has connected to. That is only its own word. */
  readonly url?: string;
  /** The keys that have logged in (NIP-42). */
  readonly keys: Set<string>;
}
