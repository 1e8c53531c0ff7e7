// `rulekeep keygen` makes a key.

import type { Command } from 'commander';
import { npubEncode, nsecEncode } from 'nostr-tools/nip19';
import { encrypt } from 'nostr-tools/nip49';
import { Failure } from '../../shared/failure.js';
import { publicKeyOf } from '../../shared/nostr/signature.js';
import { fileFault } from '../../shared/system-errors.js';
import { newSecretKey, saveKeyFile } from '../flags/keys.js';
import { addExample } from '../flags/parsers.js';
import { PASSWORD_VARIABLE, readNewPassword } from '../flags/password.js';
import { type Io, print } from '../io.js';
import { rows } from '../output/rows.js';

interface KeygenFlags {
  out?: string;
  encrypt?: boolean;
  json?: boolean;
}

/** NIP-49's cost of a guess: 128 MiB, and about a second. */
const LOG_ROUNDS = 17;
const NEVER_IN_THE_CLEAR = 0x01;

const WRITE_FAULTS: Readonly<Record<string, string>> = {
  EEXIST: 'it exists, and a key is never overwritten',
  ENOENT: 'its directory does not exist',
};

export async function run(io: Io, { out, encrypt: encrypts, json }: KeygenFlags): Promise<number> {
  const secretKey = newSecretKey();
  const pubkey = publicKeyOf(secretKey);
  const npub = npubEncode(pubkey);
  const ncryptsec = encrypts
    ? encrypt(secretKey, await readNewPassword(io), LOG_ROUNDS, NEVER_IN_THE_CLEAR)
    : undefined;
  const nsec = nsecEncode(secretKey);
  if (out !== undefined) {
    // With its npub, an encrypted file can stand for the public key too.
    await saveKeyFile(out, ncryptsec ? [ncryptsec, npub] : [nsec]).catch((error: unknown) => {
      throw new Failure('usage', `cannot write ${out}: ${fileFault(error, WRITE_FAULTS)}`);
    });
  }
  const secret = ncryptsec ? { ncryptsec } : { nsec };
  const key = { ...(out === undefined ? secret : { file: out }), npub, pubkey };
  print(io.stdout, json ? JSON.stringify(key) : rows(Object.entries(key), 8, '').join('\n'));
  return 0;
}

export function define(command: Command): void {
  command
    .description('Make a new key. Keep the nsec secret; give the npub to "serve --publisher".')
    .option(
      '--out <file>',
      'write the secret key to a new file that only you can read, and not to the screen',
    )
    .option('--encrypt', `keep it under a password (NIP-49), typed or from ${PASSWORD_VARIABLE}`)
    .option('--json', 'print JSON');
  addExample(command, 'rulekeep keygen --out publisher.key');
}
