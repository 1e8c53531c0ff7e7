// The mirrors that a server or an `nevent` names. They say where to look, and never what to believe.

import { neventEncode } from 'nostr-tools/nip19';
import { type ServerUrl, tryServerUrl } from '../server-url.js';

export const MAX_MIRRORS = 4;
/** A server and its mirrors. */
export const MAX_RELAY_HINTS = 5;
/** An `nevent` gives the length of a hint in one byte. */
export const MAX_HINT_LENGTH = 255;

/** The first addresses of a stranger's list, such as `mirrors` in NIP-11. */
export function hintsIn(list: unknown, max: number = MAX_MIRRORS): ServerUrl[] {
  return (Array.isArray(list) ? list : [])
    .slice(0, max)
    .flatMap(
      (hint) => (typeof hint === 'string' && hint.length <= MAX_HINT_LENGTH && tryServerUrl(hint)) || [],
    );
}

/** The query of an address may be a secret, and is left out. */
export function neventOf(id: string, places: readonly string[]): string {
  const relays = [...new Set(places.flatMap((place) => tryServerUrl(place)?.relay ?? []))];
  return neventEncode({
    id,
    relays: relays.filter(({ length }) => length <= MAX_HINT_LENGTH).slice(0, MAX_RELAY_HINTS),
  });
}
