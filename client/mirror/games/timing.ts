// Which relay timed a game, and what that relay says of its timing.

import type { Clock } from '../../../shared/clock.js';
import { isHex64 } from '../../../shared/hex.js';
import {
  isIntegerUpTo,
  isRecord,
  MAX_KIND,
  MAX_TIME,
  type NostrEvent,
  tagValues,
} from '../../../shared/nostr/event.js';
import { Kind, PRIVATE_KINDS, SESSION_KINDS } from '../../../shared/nostr/kinds.js';
import { isDeletable, retentionOf } from '../../../shared/nostr/retention.js';
import type { ServerUrl } from '../../../shared/server-url.js';
import type { FetchOptions } from '../../network/guarded-fetch.js';
import { readInformation } from '../../network/relay-information.js';
import { isSameRelay } from '../../replay/sources.js';

const MAX_FURTHER_KINDS = 100;
const COVERED_KINDS: readonly number[] = [Kind.gameSession, Kind.ply, Kind.conclusion];

export interface Timing {
  /** `self`, the key that signs its receipts. */
  key?: string;
  /** When it was asked, by the slower of its clock and ours. */
  askedAtMs: number;
  /** How far in the past it takes a game's events. Absent if it does not say. */
  windowSeconds?: number;
  /** The kinds that it times beside Sashité's. */
  furtherKinds: number[];
}

/** For a founding or a session, which must name exactly one. */
export function isTimedBy(event: NostrEvent, relay: string): boolean {
  const [named, another] = tagValues(event, 'timing_relay');
  return another === undefined && isSameRelay(relay, named);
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
  let askedAtMs = clock();
  const document = await readInformation(relay, {
    ...options,
    onHeaders: ({ date }) => {
      askedAtMs = Math.min(askedAtMs, Date.parse(String(date)) || Infinity);
    },
  });
  const limits = isRecord(document?.limitation) ? document.limitation : {};
  const { created_at_lower_limit: window, created_at_window_kinds: named } = limits;
  const kinds: unknown[] | undefined = Array.isArray(named) ? named : undefined;
  const hasWindow =
    isIntegerUpTo(window, MAX_TIME) && COVERED_KINDS.every((kind) => kinds?.includes(kind) ?? true);
  return {
    key: isHex64(document?.self) ? document.self : undefined,
    askedAtMs,
    windowSeconds: hasWindow ? window : undefined,
    furtherKinds: (kinds ?? []).filter(isFurtherKind).slice(0, MAX_FURTHER_KINDS),
  };
}
