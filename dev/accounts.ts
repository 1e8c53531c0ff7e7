import { createECDH, hash } from 'node:crypto';
import { npubEncode, nsecEncode } from 'nostr-tools/nip19';

/** A test key that is the same everywhere, and so no secret. */
export interface DevAccount {
  readonly secretKey: Uint8Array;
  readonly pubkey: string;
  readonly nsec: string;
  readonly npub: string;
}

/** A tuple, so that `const [first, second] = accounts` needs no check for `undefined`. */
export type DevAccounts = readonly [DevAccount, DevAccount, DevAccount, DevAccount];

function accountAt(index: number): DevAccount {
  const secretKey = new Uint8Array(hash('sha256', `rulekeep dev account ${index}`, 'buffer'));
  // OpenSSL has the curve ready, where a library would first spend tens of milliseconds on its tables.
  const curve = createECDH('secp256k1');
  curve.setPrivateKey(secretKey);
  const pubkey = curve.getPublicKey('hex', 'compressed').slice(2);
  return { secretKey, pubkey, nsec: nsecEncode(secretKey), npub: npubEncode(pubkey) };
}

export function devAccounts(): DevAccounts {
  return [accountAt(0), accountAt(1), accountAt(2), accountAt(3)];
}
