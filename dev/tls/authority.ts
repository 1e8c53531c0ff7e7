// Keeps the user's own certificate authority on disk.

import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { mkdir, readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { performance } from 'node:perf_hooks';
import { createFile } from '../../disk/durable-files.js';
import { decodeText } from '../../disk/user-text.js';
import { Failure, messageOf } from '../../shared/failure.js';
import { unless } from '../../shared/system-errors.js';
import { issueAuthority, keyInPem, newKey } from './certificates.js';

export interface Authority {
  /** The certificate's file, for `NODE_EXTRA_CA_CERTS`. */
  file: string;
  certificate: X509Certificate;
  key: KeyObject;
}

function usualDirectory(): string {
  const { RULEKEEP_CA_DIR, XDG_DATA_HOME, LOCALAPPDATA } = process.env;
  return (
    RULEKEEP_CA_DIR || join(XDG_DATA_HOME || LOCALAPPDATA || join(homedir(), '.local', 'share'), 'rulekeep')
  );
}

async function readText(path: string): Promise<string | undefined> {
  const bytes = await unless('ENOENT', readFile(path));
  return bytes && decodeText(bytes, path);
}

/** Of any number of processes that race here, one makes the file, and all read that one whole. */
async function makeOnce(path: string, text: string, mode: number): Promise<string> {
  await unless('EEXIST', createFile(path, text, mode));
  return readFile(path, 'utf8');
}

function parse<T>(name: string, make: () => T): T {
  try {
    return make();
  } catch {
    throw new Error(`${name} is damaged, encrypted or not PEM`);
  }
}

async function openIn(directory: string): Promise<Authority> {
  const file = join(directory, 'ca.pem');
  const keyFile = join(directory, 'ca.key');
  await mkdir(directory, { recursive: true });
  // The key is made first and read last, so a certificate without one is no race but a loss.
  const knownPem = await readText(file);
  const knownKey = await readText(keyFile);
  if (knownPem !== undefined && knownKey === undefined) throw new Error('ca.pem has no ca.key beside it');
  const keyPem = knownKey ?? (await makeOnce(keyFile, keyInPem(newKey()), 0o600));
  const key = parse('ca.key', () => createPrivateKey(keyPem));
  if (key.asymmetricKeyType !== 'ec') throw new Error('ca.key is no ECDSA key');
  const pem = knownPem ?? (await makeOnce(file, issueAuthority(key), 0o644));
  const certificate = parse('ca.pem', () => new X509Certificate(pem));
  if (!certificate.ca || !certificate.checkPrivateKey(key))
    throw new Error('ca.pem is not the authority of ca.key');
  if (Date.parse(certificate.validTo) < performance.timeOrigin) throw new Error('ca.pem has expired');
  return { file, certificate, key };
}

/** The user's own certificate authority, made on first use. It lasts, since Node reads its file only at start. */
export async function openAuthority(given: string = usualDirectory()): Promise<Authority> {
  const directory = resolve(given);
  return openIn(directory).catch((error: unknown) => {
    const remedy = 'remove ca.pem and ca.key there to get a new one, or name another place with --ca-dir';
    throw new Failure(
      'usage',
      `cannot use the certificate authority in ${directory}: ${messageOf(error)}; ${remedy}`,
    );
  });
}
