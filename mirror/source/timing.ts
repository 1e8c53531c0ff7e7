// Which relay timed a game, and what that relay says of its timing.

import type { FetchOptions } from '../../client/network/guarded-fetch.js';
import { type Announced, askTimingRelay } from '../../games/replay/trust.js';
import type { Clock } from '../../shared/clock.js';
import { isHex64 } from '../../shared/hex.js';
import { isIntegerUpTo, isRecord, MAX_KIND, type NostrEvent, tagValues } from '../../shared/nostr/event.js';
import { Kind, PRIVATE_KINDS, SESSION_KINDS } from '../../shared/nostr/kinds.js';
import { isDeletable, retentionOf } from '../../shared/nostr/retention.js';
import { namesRelay, type ServerUrl } from '../../shared/server-url.js';
import { announcedWithheld } from '../../shared/session/withheld.js';

const MAX_FURTHER_KINDS = 100;
const TIMEOUT_MS = 15_000;

export interface Timing extends Announced {
  /** When it was asked, by the slower of its clock and ours. */
  askedAtMs: number;
  /** It has answered with a NIP-11 document, so what that leaves out is not announced. */
  hasDocument: boolean;
  /** The kinds that it times beside Sashité's. */
  furtherKinds: number[];
  /** The keys whose ratings it keeps for ever. */
  clubs: string[];
  /** The sessions that it says its operator withholds. They are in none of its lists, and are not lost. */
  withheld: string[];
}

/** For a founding or a session, which must name exactly one. */
export function isTimedBy(event: NostrEvent, relay: string): boolean {
  const [named, another] = tagValues(event, 'timing_relay');
  return another === undefined && namesRelay(relay)(named);
}

function isFurtherKind(kind: unknown): kind is number {
  if (!isIntegerUpTo(kind, MAX_KIND) || kind === Kind.receipt || PRIVATE_KINDS.includes(kind)) return false;
  const standard = new Set(SESSION_KINDS);
  return retentionOf(kind, standard) === 'regular' && isDeletable(kind, standard);
}

/** From its NIP-11 document, which is optional, so this never fails. */
export async function readTiming(
  relay: ServerUrl,
  options: FetchOptions,
  clock: Clock = Date.now,
): Promise<Timing> {
  const nowMs = clock();
  const { announced, document, dateMs } = await askTimingRelay(relay, {
    ...options,
    totalTimeoutMs: TIMEOUT_MS,
  });
  const kinds = isRecord(document?.limitation) && document.limitation.created_at_window_kinds;
  return {
    ...announced,
    askedAtMs: Math.min(nowMs, dateMs || Infinity),
    hasDocument: document !== undefined,
    clubs: [document?.club, document?.kept_clubs].flat().filter(isHex64),
    furtherKinds: (Array.isArray(kinds) ? kinds : []).filter(isFurtherKind).slice(0, MAX_FURTHER_KINDS),
    withheld: announcedWithheld(document),
  };
}
