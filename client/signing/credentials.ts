// Every form in which a user gives a secret key, as one signer.

import { bytesToHex } from '@noble/hashes/utils.js';
import { parseSecretKey } from '../../shared/nostr/identifiers.js';
import { keySignatory, type Signatory } from '../../shared/nostr/signer.js';
import { type BunkerOptions, connectBunker, isBunkerAddress } from './bunker.js';
import { decryptKey, isEncryptedKey } from './encrypted-key.js';

export interface Credentials extends BunkerOptions {
  /** 32 bytes, hex, `nsec`, `ncryptsec` (NIP-49), or the `bunker://` address of a remote signer (NIP-46). */
  key?: string | Uint8Array;
  /** Opens an `ncryptsec`. */
  password?: string;
}

export interface OpenSigner extends Signatory {
  /** Absent if the signer is remote. */
  secretKey?: Uint8Array;
}

/** The work gets no signer if there is no key. A remote signer is told which `kinds` it will be asked to sign. */
export async function withSigner<T>(
  credentials: Credentials,
  work: (signer: OpenSigner | undefined) => Promise<T>,
  kinds: readonly number[] = [],
): Promise<T> {
  const { key, password } = credentials;
  if (key === undefined) return work(undefined);
  if (typeof key === 'string' && isBunkerAddress(key)) {
    const signer = await connectBunker(key, credentials, kinds);
    try {
      return await work(signer);
    } finally {
      signer.close();
    }
  }
  const plain = typeof key === 'string' && isEncryptedKey(key) ? decryptKey(key, password) : key;
  const secretKey = parseSecretKey(typeof plain === 'string' ? plain : bytesToHex(plain));
  return work({ ...keySignatory(secretKey), secretKey });
}
