import type { Command } from 'commander';
import { npubEncode, nsecEncode } from 'nostr-tools/nip19';
import { Failure } from '../../shared/failure.js';
import { publicKeyOf } from '../../shared/nostr/signature.js';
import { fileFault } from '../../shared/system-errors.js';
import { newSecretKey, saveSecretKey } from '../flags/keys.js';
import { addExample } from '../flags/parsers.js';

interface KeygenFlags {
  out?: string;
  json?: boolean;
}

const WRITE_FAULTS: Readonly<Record<string, string>> = {
  EEXIST: 'it exists, and a key is never overwritten',
  ENOENT: 'its directory does not exist',
};

async function keygen({ out, json }: KeygenFlags): Promise<void> {
  const secretKey = newSecretKey();
  if (out !== undefined) {
    await saveSecretKey(out, secretKey).catch((error: unknown) => {
      throw new Failure('usage', `cannot write ${out}: ${fileFault(error, WRITE_FAULTS)}`);
    });
  }
  const pubkey = publicKeyOf(secretKey);
  const secret = out === undefined ? { nsec: nsecEncode(secretKey) } : { file: out };
  const key = { ...secret, npub: npubEncode(pubkey), pubkey };
  const lines = Object.entries(key).map(([name, value]) => `${name.padEnd(8)}${value}`);
  console.log(json ? JSON.stringify(key) : lines.join('\n'));
}

export function define(command: Command): void {
  command
    .description('Make a new key. Keep the nsec secret; give the npub to "serve --publisher".')
    .option(
      '--out <file>',
      'write the secret key to a new file that only you can read, and not to the screen',
    )
    .option('--json', 'print JSON')
    .action(keygen);
  addExample(command, 'rulekeep keygen --out publisher.key');
}
