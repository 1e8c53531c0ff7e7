// Chooses the relays to ask, from those that the user named and an event's hints.

import { parseServerUrl, tryServerUrl } from '../../shared/server-url.js';

const MAX_RELAY_HINTS = 4;

/** The relays that the user named, then the first hints of an `nevent`. Only `named` are exempt from the address guard. */
export function relaysToAsk(
  given: readonly string[] | undefined,
  hints: readonly string[],
): { named: string[]; relays: string[] } {
  const named = (given ?? []).map((relay) => parseServerUrl(relay).address);
  const hinted = hints.flatMap((hint) => tryServerUrl(hint)?.address ?? []).slice(0, MAX_RELAY_HINTS);
  return { named, relays: [...new Set([...named, ...hinted])] };
}
