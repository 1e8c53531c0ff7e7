// What a relay's NIP-11 document says of its timing.

import { isHex64 } from '../hex.js';
import { isIntegerUpTo, isRecord, MAX_TIME } from '../nostr/event.js';
import { Kind } from '../nostr/kinds.js';
import { type Whereabouts, whereaboutsIn } from './addresses.js';

const COVERED_KINDS: readonly number[] = [Kind.gameSession, Kind.ply, Kind.conclusion];

export interface Announcement {
  /** `self`. */
  key?: string;
  /** How far in the past it takes a game's events. Without a window it times nothing, whatever it signs. */
  windowSeconds?: number;
  /** It says that its `role` is `timing`. `self` alone promises nothing, since other relays have one too. */
  signsReceipts: boolean;
  /** The keys that have proved to be at this address. A relay with one key and no past has none. */
  whereabouts?: Whereabouts[];
}

export function announcementIn(document: Record<string, unknown> | undefined, url: string): Announcement {
  const limits = isRecord(document?.limitation) ? document.limitation : {};
  const { created_at_lower_limit: window, created_at_window_kinds: kinds } = limits;
  const hasWindow =
    isIntegerUpTo(window, MAX_TIME) &&
    (!Array.isArray(kinds) || COVERED_KINDS.every((kind) => kinds.includes(kind)));
  return {
    key: isHex64(document?.self) ? document.self : undefined,
    windowSeconds: hasWindow ? window : undefined,
    signsReceipts: document?.role === 'timing',
    whereabouts: whereaboutsIn(document?.timer_addresses, url),
  };
}
