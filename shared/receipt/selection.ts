// Which events a receipt covers. It looks at no move, so a signer and a reader need not agree on what is well formed.

import { type NostrEvent, tagValues } from '../nostr/event.js';
import { Kind } from '../nostr/kinds.js';
import type { Founding } from '../session/founding.js';
import type { GameSession } from '../session/session.js';
import { marked } from '../session/tags.js';

/** The session of a ply or a conclusion, or the founding of a session. An event that names two belongs to neither. */
export function parentOf(event: NostrEvent): string | undefined {
  const { kind } = event;
  if (kind !== Kind.ply && kind !== Kind.conclusion && kind !== Kind.gameSession) return undefined;
  const markers = kind === Kind.gameSession ? ['direct_challenge', 'pairing'] : ['game_session'];
  const [parent, another] = markers.flatMap((marker) => marked(event, 'e', marker));
  return another === undefined ? parent : undefined;
}

export function timingRelayOf({ timing }: GameSession): string {
  return 'relay' in timing ? timing.relay : '';
}

/**
 * Whether a receipt covers the event, once its time has come. Each event belongs to one relay, so that an archive of
 * several can hold them side by side.
 */
export function isCovered(
  event: NostrEvent,
  { session, founding }: { session: GameSession; founding: Founding },
): boolean {
  if (event.kind !== Kind.gameSession) {
    return parentOf(event) === session.id && Object.values(session.players).includes(event.pubkey);
  }
  const [relay, another] = tagValues(event, 'timing_relay');
  return (
    parentOf(event) === founding.id &&
    founding.founders.includes(event.pubkey) &&
    event.created_at <= session.createdAt &&
    relay === timingRelayOf(session) &&
    another === undefined
  );
}
