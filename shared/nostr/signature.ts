// Signs an event, and checks that one is authentic.

import { schnorr } from '@noble/curves/secp256k1.js';
import { bytesToHex, hexToBytes } from '@noble/hashes/utils.js';
import { type Curve, verifyBytes } from './curve.js';
import { type EventTemplate, eventId, type NostrEvent } from './event.js';
import { invalid, type Refusal } from './refusal.js';

/** Whether `sig` signs `id` under `pubkey`. It does not recompute the id. */
export type SignatureCheck = (event: NostrEvent) => boolean | Promise<boolean>;

export const WRONG_ID: Refusal = invalid('the id is not the hash of the event', 'wrong-id');
export const WRONG_SIGNATURE: Refusal = invalid('the signature does not verify', 'wrong-signature');

/** Runs anywhere, at a few hundred checks a second. */
const PORTABLE_CURVE: Curve = {
  xOnlyPointFromScalar: schnorr.getPublicKey,
  // `verify` sees to that.
  isXOnlyPoint: () => true,
  signSchnorr: schnorr.sign,
  verifySchnorr: (id, pubkey, sig) => schnorr.verify(sig, id, pubkey),
};

export function hasValidSignature({ id, pubkey, sig }: NostrEvent, curve: Curve = PORTABLE_CURVE): boolean {
  return verifyBytes(curve, hexToBytes(id), hexToBytes(pubkey), hexToBytes(sig));
}

/** Recomputes the id, then checks the signature. */
export async function checkAuthenticity(
  event: NostrEvent,
  checkSignature: SignatureCheck = hasValidSignature,
): Promise<Refusal | undefined> {
  if (eventId(event) !== event.id) return WRONG_ID;
  return (await checkSignature(event)) ? undefined : WRONG_SIGNATURE;
}

export function publicKeyOf(secretKey: Uint8Array, curve: Curve = PORTABLE_CURVE): string {
  return bytesToHex(curve.xOnlyPointFromScalar(secretKey));
}

export function signEvent(
  template: EventTemplate,
  secretKey: Uint8Array,
  curve: Curve = PORTABLE_CURVE,
): NostrEvent {
  return signWithKnownKey(publicKeyOf(secretKey, curve), template, (id) => curve.signSchnorr(id, secretKey));
}

/** For a signer who knows its public key, which takes half as long to work out as a signature. */
export function signWithKnownKey(
  pubkey: string,
  { created_at, kind, tags, content }: EventTemplate,
  sign: (id: Uint8Array) => Uint8Array,
): NostrEvent {
  const unsigned = { pubkey, created_at, kind, tags, content };
  const id = eventId(unsigned);
  return { id, ...unsigned, sig: bytesToHex(sign(hexToBytes(id))) };
}
