import { type NostrEvent, parseEvent } from './event.js';
import { Refusal } from './refusal.js';

/**
 * The event in an `Authorization: Nostr` header (NIP-98, BUD-11), or the reason why there is none.
 * `kind` only words that reason: nothing of the event is checked but its shape.
 */
export function decodeToken(header: string | undefined, kind: number): NostrEvent | string {
  if (!header) return `this needs an Authorization header with a kind ${kind} event`;
  // Clients use both alphabets, padded or not.
  const token = /^nostr +([\w+/-]+)={0,2}$/i.exec(header)?.[1];
  if (!token) return 'the Authorization header must be "Nostr" and a base64 event';
  let value: unknown;
  try {
    const binary = atob(token.replaceAll('-', '+').replaceAll('_', '/'));
    value = JSON.parse(new TextDecoder().decode(Uint8Array.from(binary, (byte) => byte.charCodeAt(0))));
  } catch {
    return 'the token is not base64 of JSON';
  }
  const event = parseEvent(value);
  return event instanceof Refusal ? `the token is no event: ${event.reason}` : event;
}
