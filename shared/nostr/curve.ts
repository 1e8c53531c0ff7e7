// Apart from signature.ts, so that a signature thread starts without loading the portable curve.

/** BIP-340, in the shape of `tiny-secp256k1`: a caller that can load WebAssembly passes that for speed. */
export interface Curve {
  xOnlyPointFromScalar(secretKey: Uint8Array): Uint8Array;
  isXOnlyPoint(pubkey: Uint8Array): boolean;
  signSchnorr(id: Uint8Array, secretKey: Uint8Array): Uint8Array;
  verifySchnorr(id: Uint8Array, pubkey: Uint8Array, sig: Uint8Array): boolean;
}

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
