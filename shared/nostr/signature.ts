import { schnorr } from '@noble/curves/secp256k1.js';
import { bytesToHex, hexToBytes } from '@noble/hashes/utils.js';
import { type EventTemplate, eventId, type NostrEvent } from './event.js';
import { invalid, type Refusal } from './refusal.js';

/** Whether `sig` signs `id` under `pubkey`. It does not recompute the id. */
export type SignatureCheck = (event: NostrEvent) => boolean | Promise<boolean>;

export const WRONG_ID: Refusal = invalid('the id is not the hash of the event', 'wrong-id');
export const WRONG_SIGNATURE: Refusal = invalid('the signature does not verify', 'wrong-signature');

/** BIP-340, in the shape of `tiny-secp256k1`: a caller that can load WebAssembly passes that for speed. */
export interface Curve {
  xOnlyPointFromScalar(secretKey: Uint8Array): Uint8Array;
  isXOnlyPoint(pubkey: Uint8Array): boolean;
  signSchnorr(id: Uint8Array, secretKey: Uint8Array): Uint8Array;
  verifySchnorr(id: Uint8Array, pubkey: Uint8Array, sig: Uint8Array): boolean;
}

/** Runs anywhere, at a few hundred checks a second. */
const PORTABLE_CURVE: Curve = {
  xOnlyPointFromScalar: schnorr.getPublicKey,
  // `verify` sees to that.
  isXOnlyPoint: () => true,
  signSchnorr: schnorr.sign,
  verifySchnorr: (id, pubkey, sig) => schnorr.verify(sig, id, pubkey),
};

/** Never throws, whatever the bytes. */
export function verifyBytes(curve: Curve, id: Uint8Array, pubkey: Uint8Array, sig: Uint8Array): boolean {
  // A throw from inside a WebAssembly module leaks its stack, and enough of them would break it for good.
  if (!curve.isXOnlyPoint(pubkey)) return false;
  try {
    return curve.verifySchnorr(id, pubkey, sig);
  } catch {
    return false;
  }
}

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
  const { created_at, kind, tags, content } = template;
  const unsigned = { pubkey: publicKeyOf(secretKey, curve), created_at, kind, tags, content };
  const id = eventId(unsigned);
  return { id, ...unsigned, sig: bytesToHex(curve.signSchnorr(hexToBytes(id), secretKey)) };
}
