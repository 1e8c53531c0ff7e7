import { schnorr } from '@noble/curves/secp256k1.js';
import { bytesToHex, hexToBytes } from '@noble/hashes/utils.js';
import { type EventTemplate, eventId, type NostrEvent } from './event.js';
import { invalid, type Refusal } from './refusal.js';

/** Whether `sig` signs `id` under `pubkey`. It does not recompute the id. */
export type SignatureCheck = (event: NostrEvent) => boolean | Promise<boolean>;

export const WRONG_ID: Refusal = invalid('the id is not the hash of the event');
export const WRONG_SIGNATURE: Refusal = invalid('the signature does not verify');

/** Runs anywhere, at a few hundred checks a second. Bulk work takes a faster `SignatureCheck`. */
export function hasValidSignature(event: NostrEvent): boolean {
  return schnorr.verify(hexToBytes(event.sig), hexToBytes(event.id), hexToBytes(event.pubkey));
}

/** Recomputes the id, then checks the signature. */
export async function checkAuthenticity(
  event: NostrEvent,
  checkSignature: SignatureCheck = hasValidSignature,
): Promise<Refusal | undefined> {
  if (eventId(event) !== event.id) return WRONG_ID;
  return (await checkSignature(event)) ? undefined : WRONG_SIGNATURE;
}

export function publicKeyOf(secretKey: Uint8Array): string {
  return bytesToHex(schnorr.getPublicKey(secretKey));
}

export function signEvent(template: EventTemplate, secretKey: Uint8Array): NostrEvent {
  const { created_at, kind, tags, content } = template;
  const unsigned = { pubkey: publicKeyOf(secretKey), created_at, kind, tags, content };
  const id = eventId(unsigned);
  return { id, ...unsigned, sig: bytesToHex(schnorr.sign(hexToBytes(id), secretKey)) };
}
