// Recognises ids, keys and signatures in hex, and writes a digest in it.

import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils.js';

const LOWERCASE_HEX = /^[0-9a-f]*$/;

/** An id, a public key or a SHA-256 digest, as the protocols write them. */
export function isHex64(value: unknown): value is string {
  return typeof value === 'string' && value.length === 64 && LOWERCASE_HEX.test(value);
}

export function isHex128(value: unknown): value is string {
  return typeof value === 'string' && value.length === 128 && LOWERCASE_HEX.test(value);
}

interface Host {
  process?: {
    getBuiltinModule?(name: 'crypto'): { hash?(algorithm: string, data: Uint8Array | string): string };
  };
}

/** Node's own is ten times as fast. */
const nativeHash = (globalThis as Host).process?.getBuiltinModule?.('crypto').hash;

export function sha256Hex(data: Uint8Array | string): string {
  return (
    nativeHash?.('sha256', data) ?? bytesToHex(sha256(typeof data === 'string' ? utf8ToBytes(data) : data))
  );
}
