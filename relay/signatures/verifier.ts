// Checks and makes BIP-340 signatures with the system's libsecp256k1 where there is one, and otherwise in WebAssembly.

import { randomBytes } from 'node:crypto';
import { createRequire } from 'node:module';
import { type Curve, verifyBytes } from '../../shared/nostr/curve.js';

export type SignatureEngine = 'libsecp256k1' | 'WebAssembly';

/** An id, a public key and a signature, side by side. */
export const CLAIM_BYTES = 128;

export interface Verifier {
  engine: SignatureEngine;
  /** BIP-340 on the claim at `offset`. Never throws, whatever the bytes. */
  verify(claims: Uint8Array, offset: number): boolean;
  signSchnorr: Curve['signSchnorr'];
}

const require: NodeJS.Require = createRequire(import.meta.url);

const SONAMES: readonly number[] = [7, 6, 5, 2, 1, 0];
export const LIBRARY_NAMES: readonly string[] =
  process.platform === 'darwin'
    ? ['libsecp256k1.dylib', '/opt/homebrew/lib/libsecp256k1.dylib', '/usr/local/lib/libsecp256k1.dylib']
    : SONAMES.map((version) => `libsecp256k1.so.${version}`);
// Newer versions ignore these flags; older ones need them.
const CONTEXT_SIGN_AND_VERIFY = 0x301;
const KEY_PAIR_BYTES = 96;
/** Parsing a public key is a tenth of a check, so each thread remembers some. */
const KNOWN_KEYS = 16_384;
/** The key, and its parsed form. */
const KEY_SLOT_BYTES = 96;

function bindLibrary(name: string): Verifier {
  const library = (require('koffi') as typeof import('koffi')).load(name);
  const parseKey = library.func('int secp256k1_xonly_pubkey_parse(void *, uint8_t *, const uint8_t *)');
  const verifySchnorr = library.func(
    'int secp256k1_schnorrsig_verify(void *, const uint8_t *, const uint8_t *, size_t, const uint8_t *)',
  );
  const makePair = library.func('int secp256k1_keypair_create(void *, uint8_t *, const uint8_t *)');
  const sign = library.func(
    'int secp256k1_schnorrsig_sign_custom(void *, uint8_t *, const uint8_t *, size_t, const uint8_t *, void *)',
  );
  const context: unknown = library.func('void *secp256k1_context_create(unsigned int)')(
    CONTEXT_SIGN_AND_VERIFY,
  );
  // Blinds the signer's arithmetic against side channels.
  library.func('int secp256k1_context_randomize(void *, const uint8_t *)')(context, randomBytes(32));
  const keys = new Uint8Array(KNOWN_KEYS * KEY_SLOT_BYTES);
  const isFilled = new Uint8Array(KNOWN_KEYS);
  /** Each key has one slot, and takes it from whichever key had it. */
  const parsedKey = (claims: Uint8Array, at: number): Uint8Array | undefined => {
    const slot = (((claims[at + 30] as number) << 8) | (claims[at + 31] as number)) % KNOWN_KEYS;
    const start = slot * KEY_SLOT_BYTES;
    const parsed = keys.subarray(start + 32, start + KEY_SLOT_BYTES);
    let same = 0;
    while (same < 32 && keys[start + same] === claims[at + same]) same++;
    if (same === 32 && isFilled[slot] === 1) return parsed;
    const key = claims.subarray(at, at + 32);
    keys.set(key, start);
    isFilled[slot] = parseKey(context, parsed, key);
    return isFilled[slot] === 1 ? parsed : undefined;
  };
  return {
    engine: 'libsecp256k1',
    verify(claims: Uint8Array, offset: number): boolean {
      const key = parsedKey(claims, offset + 32);
      return (
        key !== undefined &&
        verifySchnorr(context, claims.subarray(offset + 64), claims.subarray(offset), 32, key) === 1
      );
    },
    signSchnorr(id: Uint8Array, secretKey: Uint8Array): Uint8Array {
      const [pair, sig] = [new Uint8Array(KEY_PAIR_BYTES), new Uint8Array(64)];
      if (makePair(context, pair, secretKey) && sign(context, sig, id, id.length, pair, null)) return sig;
      throw new Error('the secret key is not valid');
    },
  };
}

export function nativeVerifier(): Verifier | undefined {
  for (const name of LIBRARY_NAMES) {
    try {
      return bindLibrary(name);
    } catch {
      // Absent, built without Schnorr, or no koffi for this platform: WebAssembly serves instead.
    }
  }
  return undefined;
}

export function wasmCurve(): Curve {
  return require('tiny-secp256k1') as typeof import('tiny-secp256k1');
}

function wasmVerifier(): Verifier {
  const curve = wasmCurve();
  return {
    engine: 'WebAssembly',
    verify(claims: Uint8Array, offset: number): boolean {
      const field = (start: number, end: number): Uint8Array => claims.subarray(offset + start, offset + end);
      return verifyBytes(curve, field(0, 32), field(32, 64), field(64, 128));
    },
    signSchnorr: curve.signSchnorr,
  };
}

/** One for each thread, since the library's context is never freed. */
let fastest: Verifier | undefined;

export function loadVerifier(allowNative: boolean): Verifier {
  if (!allowNative) return wasmVerifier();
  fastest ??= nativeVerifier() ?? wasmVerifier();
  return fastest;
}

export function verifyClaims(verifier: Verifier, claims: Uint8Array): Uint8Array {
  const verdicts = new Uint8Array(claims.length / CLAIM_BYTES);
  return verdicts.map((_, index) => Number(verifier.verify(claims, index * CLAIM_BYTES)));
}
