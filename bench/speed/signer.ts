import { hash } from 'node:crypto';
import koffi from 'koffi';
import { LIBRARY_NAMES } from '../../relay/signatures/verifier.js';

export interface Author {
  pubkey: string;
  sign(id: string): string;
}

const CONTEXT_SIGN_AND_VERIFY = 0x301;

function loadLibrary(): ReturnType<typeof koffi.load> {
  for (const name of LIBRARY_NAMES) {
    try {
      return koffi.load(name);
    } catch {
      // Another version may be there.
    }
  }
  throw new Error("signing a million events takes the system's libsecp256k1; install it");
}

/** The same label gives the same keys, and they sign without randomness, so the work is repeatable. */
export function makeAuthors(label: string, count: number): Author[] {
  const library = loadLibrary();
  const bind = (name: string, parameters: number): ((...args: unknown[]) => unknown) =>
    library.func(`secp256k1_${name}`, 'int', Array(parameters).fill('void *'));
  const context: unknown = library.func('void *secp256k1_context_create(int)')(CONTEXT_SIGN_AND_VERIFY);
  const createPair = bind('keypair_create', 3);
  const publicKeyOf = bind('keypair_xonly_pub', 4);
  const serialize = bind('xonly_pubkey_serialize', 3);
  const sign = bind('schnorrsig_sign32', 5);
  const key = Buffer.alloc(64);
  const output = Buffer.alloc(64);

  return Array.from({ length: count }, (_, index) => {
    const pair = Buffer.alloc(96);
    createPair(context, pair, hash('sha256', `${label} ${index}`, 'buffer'));
    publicKeyOf(context, key, null, pair);
    serialize(context, output, key);
    return {
      pubkey: output.toString('hex', 0, 32),
      sign(id: string): string {
        sign(context, output, Buffer.from(id, 'hex'), pair, null);
        return output.toString('hex');
      },
    };
  });
}
