// Chooses the relays to ask, from those that the user named and an event's hints.

import { hintsIn, MAX_RELAY_HINTS } from '../../shared/nostr/mirrors.js';
import { parseServerUrl } from '../../shared/server-url.js';

/** The relays that the user named, then the first hints of an `nevent`. Only `named` are exempt from the address guard. */
export function relaysToAsk(
  given: readonly string[] | undefined,
  hints: readonly string[],
): { named: string[]; relays: string[] } {
  const named = (given ?? []).map((relay) => parseServerUrl(relay).address);
  const hinted = hintsIn(hints, MAX_RELAY_HINTS).map(({ address }) => address);
  return { named, relays: [...new Set([...named, ...hinted])] };
}
