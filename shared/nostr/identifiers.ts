// Reads keys and event ids, in hex or in the forms of NIP-19.

import { secp256k1 } from '@noble/curves/secp256k1.js';
import { hexToBytes } from '@noble/hashes/utils.js';
import { type DecodedResult, decode } from 'nostr-tools/nip19';
import { Failure } from '../failure.js';
import { isHex64 } from '../hex.js';

// No message here quotes its input: a secret key given in the wrong place must not reach a log.

/** Drops what copying and pasting adds: a BOM, spaces, quotes, capitals, `nostr:` and `0x`. */
function tidy(text: string): string {
  return text
    .trim()
    .replace(/^(["'])(.*)\1$/, '$2')
    .toLowerCase()
    .replace(/^(nostr:|0x)/, '');
}

function decodeBech32(text: string): DecodedResult | undefined {
  try {
    return decode(text);
  } catch {
    return undefined;
  }
}

/** Takes hex, `npub` or `nprofile`, and gives hex. */
export function parsePublicKey(text: string): string {
  const value = tidy(text);
  if (isHex64(value)) return value;
  const decoded = decodeBech32(value);
  if (decoded?.type === 'npub' && isHex64(decoded.data)) return decoded.data;
  if (decoded?.type === 'nprofile') return decoded.data.pubkey;
  if (decoded?.type === 'nsec') throw new Failure('usage', 'that is a secret key (nsec); give its npub');
  throw new Failure('usage', 'a public key is 64 hex characters or an npub');
}

/** Takes hex or `nsec`. */
export function parseSecretKey(text: string): Uint8Array {
  const value = tidy(text);
  const decoded = decodeBech32(value);
  if (decoded?.type === 'npub') throw new Failure('usage', 'that is a public key (npub); give its nsec');
  const key = isHex64(value) ? hexToBytes(value) : decoded?.type === 'nsec' ? decoded.data : undefined;
  if (!key) throw new Failure('usage', 'a secret key is 64 hex characters or an nsec');
  if (!secp256k1.utils.isValidSecretKey(key)) throw new Failure('usage', 'the secret key is out of range');
  return key;
}

export interface EventReference {
  id: string;
  /** The relay hints of an `nevent`. */
  relays: string[];
}

/** Takes hex, `note` or `nevent`. */
export function parseEventReference(text: string): EventReference {
  const value = tidy(text);
  if (isHex64(value)) return { id: value, relays: [] };
  const decoded = decodeBech32(value);
  if (decoded?.type === 'note' && isHex64(decoded.data)) return { id: decoded.data, relays: [] };
  if (decoded?.type === 'nevent') return { id: decoded.data.id, relays: decoded.data.relays ?? [] };
  throw new Failure('usage', 'an event id is 64 hex characters, a note or an nevent');
}
