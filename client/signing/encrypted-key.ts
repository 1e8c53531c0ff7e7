// NIP-49: a secret key under a password.

import { decrypt } from 'nostr-tools/nip49';
import { Failure, messageOf } from '../../shared/failure.js';

export function isEncryptedKey(key: string): boolean {
  return /^\s*ncryptsec1/i.test(key);
}

/** No message quotes the key or the password. */
export function decryptKey(ncryptsec: string, password: string | undefined): Uint8Array {
  if (password === undefined)
    throw new Failure('usage', 'that key is encrypted (ncryptsec); give its password');
  try {
    return decrypt(ncryptsec.trim().toLowerCase(), password);
  } catch (error) {
    const cause = messageOf(error);
    if (/\btag\b/.test(cause)) throw new Failure('usage', 'the password does not open that key');
    if (/maxmem/.test(cause))
      throw new Failure('usage', 'that ncryptsec takes more than 1 GiB of memory to open');
    throw new Failure('usage', 'that ncryptsec is cut short, mistyped or of an unknown version');
  }
}
