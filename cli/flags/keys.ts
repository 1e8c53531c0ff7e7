// Reads public and secret keys from flags, files and variables, and saves new ones.

import { existsSync } from 'node:fs';
import { schnorr } from '@noble/curves/secp256k1.js';
import { nsecEncode } from 'nostr-tools/nip19';
import { isBunkerAddress, parseBunkerAddress } from '../../client/signing/bunker.js';
import type { Credentials } from '../../client/signing/credentials.js';
import { decryptKey, isEncryptedKey } from '../../client/signing/encrypted-key.js';
import { createFile } from '../../disk/durable-files.js';
import { Failure } from '../../shared/failure.js';
import { parsePublicKey, parseSecretKey } from '../../shared/nostr/identifiers.js';
import { publicKeyOf } from '../../shared/nostr/signature.js';
import { printable } from '../../shared/printable.js';
import { type Io, print } from '../io.js';
import { readPassword } from './password.js';
import { readSmallFile } from './small-file.js';

const MORE_THAN_ONE = 'that file or variable holds more than one key';
const LITERAL = /^\s*["']?(nostr:|0x)?([0-9a-f]{64}|n(sec|cryptsec|pub|profile)1\w{50,})["']?\s*$/i;

/** The text of the variable or file that `reference` names. It is never quoted: it may be a mistyped secret. */
function dereference(reference: string): string {
  const variable = /^(?:env:|\$)(\w+)$/.exec(reference)?.[1];
  const text =
    variable === undefined && existsSync(reference)
      ? readSmallFile(reference, 'key file')
      : process.env[variable ?? reference];
  if (typeof text === 'string') return text.replace(/^\s*#.*$/gm, '');
  if (variable !== undefined) throw new Failure('usage', `the variable ${variable} is not set`);
  throw new Failure(
    'usage',
    'that is no key (64 hex characters, nsec or npub), and no file or variable has that name',
  );
}

/** The key in a text that may say more, as the output of `keygen` does. The first form that occurs wins. */
function findKey(text: string, forms: readonly RegExp[]): string {
  const matches = forms.map((form) => new Set(text.toLowerCase().match(form))).find(({ size }) => size > 0);
  const [key, another] = matches ?? [];
  if (key === undefined) throw new Failure('usage', 'that file or variable holds no key');
  if (another !== undefined) throw new Failure('usage', MORE_THAN_ONE);
  return key;
}

const NSEC = /nsec1[a-z0-9]+/g;
const NCRYPTSEC = /ncryptsec1[a-z0-9]+/g;
const BUNKER = /bunker:\/\/[^\s"'`<>“”‘’]*/gi;
const NPUB = /n(pub|profile)1[a-z0-9]+/g;
const SECRET_VARIABLE = /secret|priv|nsec|(\b|_)(sk|sec|seckey|(rulekeep|server|signing)_key)$/i;
const HEX = /\b(0x)?[0-9a-f]{64}\b/g;

/** A key's bytes, or the text of one that is encrypted or remote. */
export type SecretKey = Uint8Array | string;

export const SECRET_KEY_HELP = 'hex, nsec, ncryptsec or bunker://…, or a file or variable that holds one';

export function secretKeyFlag(text: string): SecretKey {
  const given = LITERAL.test(text) || /^\s*["']?bunker:/i.test(text) ? text : dereference(text);
  // An address that was copied from a web page or a shell would lose its secret to the escapes.
  const [address, another] = new Set(
    given
      .replace(/&amp;/g, '&')
      .replace(/\\([?&=])/g, '$1')
      .match(BUNKER),
  );
  if (address === undefined) {
    const key = findKey(given, [NSEC, NCRYPTSEC, NPUB, HEX]);
    return isEncryptedKey(key) ? key : parseSecretKey(key);
  }
  if (another !== undefined || /n(crypt)?sec1/i.test(given.replace(BUNKER, '')))
    throw new Failure('usage', MORE_THAN_ONE);
  parseBunkerAddress(address);
  return address;
}

/** Opens an encrypted key. It may ask for the password, so call it before any long work draws on the terminal. */
export async function credentialsOf(io: Io, key: SecretKey | undefined): Promise<Credentials> {
  return {
    key: typeof key === 'string' && isEncryptedKey(key) ? decryptKey(key, await readPassword(io)) : key,
    onApproval: (url) => print(io.stderr, `The remote signer asks for approval at ${printable(url, 2000)}`),
  };
}

/** Hex does not say which half of a pair it is, so the name of its place has to. A file's mode is no guide. */
function mayHoldSecret(reference: string): boolean {
  return existsSync(reference) ? !/\.pub$/i.test(reference) : SECRET_VARIABLE.test(reference);
}

/** Hex or `npub`, or a file or variable that holds one. An `nsec` stands for its public key. */
export function publicKeyFlag(text: string): string {
  const given = LITERAL.test(text) || isBunkerAddress(text) ? text : dereference(text);
  // The key in a bunker address is the signer's own, and need not be the user's.
  if ((given.match(BUNKER) || /ncryptsec1/i.test(given)) && !given.toLowerCase().match(NPUB))
    throw new Failure(
      'usage',
      'an ncryptsec or a bunker address does not show its public key; give the npub',
    );
  const key = findKey(given, [NSEC, NPUB, HEX]);
  if (!key.startsWith('n') && !LITERAL.test(text) && mayHoldSecret(text)) {
    throw new Failure(
      'usage',
      'the hex in that file or variable may be a secret key, which would be shown; give the npub, or a file named *.pub',
    );
  }
  return key.startsWith('nsec') ? publicKeyOf(parseSecretKey(key)) : parsePublicKey(key);
}

export function newSecretKey(): Uint8Array {
  return schnorr.utils.randomSecretKey();
}

/** For the owner's eyes only. Fails with EEXIST rather than replace a key. */
export function saveKeyFile(path: string, lines: readonly string[]): Promise<void> {
  return createFile(path, `${lines.join('\n')}\n`, 0o600);
}

export function saveSecretKey(path: string, secretKey: Uint8Array): Promise<void> {
  return saveKeyFile(path, [nsecEncode(secretKey)]);
}

/** A public key, or `any`. */
export function publisherFlag(text: string): string {
  return text.toLowerCase() === 'any' ? 'any' : publicKeyFlag(text);
}
