// The `Authorization: Nostr` header of NIP-98 and BUD-11: a signed event in base64.

import { parseJson } from '../json.js';
import { type NostrEvent, parseEvent } from './event.js';
import { invalid, Refusal } from './refusal.js';

/** Old servers read only standard base64 and new ones only base64url, so a token of plain ASCII is both. */
export function encodeToken(event: NostrEvent): string {
  const json = JSON.stringify(event);
  // The alphabets differ only where the text has `>`, `?`, `~` or non-ASCII; whole triples need no padding.
  return `Nostr ${btoa(json.padEnd(Math.ceil(json.length / 3) * 3))}`;
}

/** Clients use both alphabets, padded or not. */
function fromBase64(token: string): string {
  try {
    const binary = atob(token.replaceAll('-', '+').replaceAll('_', '/'));
    return new TextDecoder().decode(Uint8Array.from(binary, (byte) => byte.charCodeAt(0)));
  } catch {
    return '';
  }
}

/** Checks nothing of the event but its shape. `kind` only words a refusal. */
export function decodeToken(header: string | undefined, kind: number): NostrEvent | Refusal {
  if (!header) return invalid(`this needs an Authorization header with a kind ${kind} event`, 'bad-token');
  const token = /^nostr +([\w+/-]+)={0,2}$/i.exec(header)?.[1];
  if (!token) return invalid('the Authorization header must be "Nostr" and a base64 event', 'bad-token');
  const value = parseJson(fromBase64(token));
  if (value === undefined) return invalid('the token is not base64 of JSON', 'bad-token');
  const event = parseEvent(value);
  return event instanceof Refusal ? invalid(`the token is no event: ${event.reason}`, 'bad-token') : event;
}
