// BIP-340 signing without randomness, so that the same work gives the same events on either library.
import { createRequire } from 'node:module';
import { LIBRARY_NAMES } from '../../relay/signatures/verifier.js';

export interface Signer {
  publicKeyOf(secretKey: Uint8Array): string;
  sign(id: string, secretKey: Uint8Array): string;
}

const require = createRequire(import.meta.url);
const CONTEXT_SIGN_AND_VERIFY = 0x301;

function bindLibrary(name: string): Signer {
  const library = (require('koffi') as typeof import('koffi')).load(name);
  const bind = (name: string, parameters: number) =>
    library.func(`secp256k1_${name}`, 'int', Array(parameters).fill('void *'));
  const context: unknown = library.func('void *secp256k1_context_create(int)')(CONTEXT_SIGN_AND_VERIFY);
  const createPair = bind('keypair_create', 3);
  const publicKeyOf = bind('keypair_xonly_pub', 4);
  const serialize = bind('xonly_pubkey_serialize', 3);
  const sign = bind('schnorrsig_sign32', 5);
  const key = Buffer.alloc(64);
  const output = Buffer.alloc(64);
  // A pair takes as long to make as a signature.
  const pairs = new WeakMap<Uint8Array, Buffer>();
  const pairOf = (secretKey: Uint8Array) => {
    const known = pairs.get(secretKey);
    if (known) return known;
    const pair = Buffer.alloc(96);
    if (secretKey.length !== 32 || !createPair(context, pair, secretKey)) throw new Error('not a secret key');
    pairs.set(secretKey, pair);
    return pair;
  };
  return {
    publicKeyOf(secretKey) {
      publicKeyOf(context, key, null, pairOf(secretKey));
      serialize(context, output, key);
      return output.toString('hex', 0, 32);
    },
    sign(id, secretKey) {
      sign(context, output, Buffer.from(id, 'hex'), pairOf(secretKey), null);
      return output.toString('hex');
    },
  };
}

function nativeSigner(): Signer | undefined {
  for (const name of LIBRARY_NAMES) {
    try {
      return bindLibrary(name);
    } catch {
      // Another version may be there.
    }
  }
  return undefined;
}

function wasmSigner(): Signer {
  const { signSchnorr, xOnlyPointFromScalar } = require('tiny-secp256k1') as typeof import('tiny-secp256k1');
  return {
    publicKeyOf: (secretKey) => Buffer.from(xOnlyPointFromScalar(secretKey)).toString('hex'),
    sign: (id, secretKey) => Buffer.from(signSchnorr(Buffer.from(id, 'hex'), secretKey)).toString('hex'),
  };
}

/** The system's libsecp256k1 is many times faster, where there is one. */
export const signer: Signer = nativeSigner() ?? wasmSigner();
