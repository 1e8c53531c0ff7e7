// The key whose receipts a game goes by. Each player names it, and takes it from the relay and never from the other.

import type { NostrEvent } from '../../shared/nostr/event.js';
import { NoGame } from '../../shared/session/events.js';
import { marked, timingKeyOf } from '../../shared/session/tags.js';
import type { Context } from './context.js';

/** The events in which the players asked for a game: its Direct Challenge, or the Open Challenges of its Pairing. */
export async function offersOf({ connection }: Context, founding: NostrEvent): Promise<NostrEvent[]> {
  const ids = marked(founding, 'e', 'open_challenge');
  return ids.length === 0 ? [founding] : connection.query({ ids, limit: ids.length });
}

/** A key counts only if both players name it, so one who names none has nothing to refuse. */
export function demandNoOtherKey(events: readonly NostrEvent[], own: string | undefined): void {
  const other = own && events.map(timingKeyOf).find((key) => key && key !== own);
  if (other) throw new NoGame('failed', `the game names the timing key ${other}, and yours is ${own}`);
}
