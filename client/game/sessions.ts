// The sessions that may answer a founding.

import type { NostrEvent } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { pairingOf } from '../../shared/session/events.js';
import type { Founding } from '../../shared/session/founding.js';
import { type GameSession, readGameSession } from '../../shared/session/session.js';
import { tryReading } from '../../shared/session/sifter.js';
import { NonConforming } from '../../shared/session/tags.js';
import type { Rules } from './api.js';

export function sessionsFilter({ id, founders }: Founding): WireFilter {
  return { kinds: [Kind.gameSession], authors: founders, '#e': [id] };
}

/** What an authentic event says, if it is a session of that founding which starts as the module does. */
export function playableSession(
  event: NostrEvent,
  founding: Founding,
  rules: Rules,
): GameSession | undefined {
  const session = tryReading(event, () => readGameSession(event, founding));
  if (session instanceof NonConforming) return undefined;
  return rules.description.positions[pairingOf(session)] === session.position ? session : undefined;
}
