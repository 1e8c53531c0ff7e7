import { existsSync, statSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { schnorr } from '@noble/curves/secp256k1.js';
import { nsecEncode } from 'nostr-tools/nip19';
import { Failure } from '../../shared/failure.js';
import { parsePublicKey, parseSecretKey } from '../../shared/nostr/identifiers.js';
import { publicKeyOf } from '../../shared/nostr/signature.js';
import { readSmallFile } from './small-file.js';

const LITERAL = /^\s*["']?(nostr:|0x)?([0-9a-f]{64}|n(sec|pub|profile)1\w{50,})["']?\s*$/i;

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
  if (another !== undefined) throw new Failure('usage', 'that file or variable holds more than one key');
  return key;
}

const NSEC = /nsec1[a-z0-9]+/g;
const NPUB = /n(pub|profile)1[a-z0-9]+/g;
const HEX = /\b(0x)?[0-9a-f]{64}\b/g;

/** Hex or `nsec`, or a file or variable that holds one. */
export function secretKeyFlag(text: string): Uint8Array {
  return parseSecretKey(LITERAL.test(text) ? text : findKey(dereference(text), [NSEC, NPUB, HEX]));
}

/** Hex does not say which half of a pair it is, so the file that holds it has to. */
function isKeptSecret(path: string): boolean {
  const file = existsSync(path) ? statSync(path) : undefined;
  return file?.isFile() === true && (/\.key$/i.test(path) || (file.mode & 0o077) === 0);
}

/** Hex or `npub`, or a file or variable that holds one. An `nsec` stands for its public key. */
export function publicKeyFlag(text: string): string {
  const key = findKey(LITERAL.test(text) ? text : dereference(text), [NSEC, NPUB, HEX]);
  if (!key.startsWith('n') && !LITERAL.test(text) && isKeptSecret(text)) {
    throw new Failure(
      'usage',
      'the hex in that file may be a secret key, which would be shown; give the npub',
    );
  }
  return key.startsWith('nsec') ? publicKeyOf(parseSecretKey(key)) : parsePublicKey(key);
}

export function newSecretKey(): Uint8Array {
  return schnorr.utils.randomSecretKey();
}

/** For the owner's eyes only. Fails with EEXIST rather than replace a key. */
export function saveSecretKey(path: string, secretKey: Uint8Array): Promise<void> {
  return writeFile(path, `${nsecEncode(secretKey)}\n`, { flag: 'wx', mode: 0o600, flush: true });
}

/** A public key, or `any`. */
export function publisherFlag(text: string): string {
  return text.toLowerCase() === 'any' ? 'any' : publicKeyFlag(text);
}
