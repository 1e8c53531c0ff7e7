// Checks the values that go into a commitment, and hashes them without ambiguity.

import { blake2b } from '@noble/hashes/blake2.js';
import { bytesToHex, hexToBytes, randomBytes, utf8ToBytes } from '@noble/hashes/utils.js';
import { isHex64 } from '../shared/hex.js';
import { PlayError } from './play-error.js';

export const MAX_TEXT_BYTES = 1024;

type Field = string | number | Uint8Array;

/** A lone surrogate is refused: UTF-8 would turn it into U+FFFD, and two texts would share one hash. */
export function isFieldText(value: unknown): value is string {
  if (typeof value !== 'string' || value === '' || value.length > MAX_TEXT_BYTES) return false;
  return value.isWellFormed() && utf8ToBytes(value).length <= MAX_TEXT_BYTES;
}

export function isWhole(value: unknown, min: number, max: number = Number.MAX_SAFE_INTEGER): value is number {
  return typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max;
}

export function requireText(name: string, value: unknown): string {
  if (isFieldText(value)) return value;
  throw new PlayError('invalid-argument', `${name} must be well-formed text of 1 to ${MAX_TEXT_BYTES} bytes`);
}

export function requireWhole(
  name: string,
  value: unknown,
  min: number,
  max: number = Number.MAX_SAFE_INTEGER,
): number {
  if (isWhole(value, min, max)) return value;
  throw new PlayError('invalid-argument', `${name} must be a whole number from ${min} to ${max}`);
}

/** The message never quotes the value, which may be a secret. */
export function requireBytes32(name: string, value: unknown): Uint8Array {
  if (isHex64(value)) return hexToBytes(value);
  throw new PlayError('invalid-argument', `${name} must be 64 lowercase hex characters`);
}

/** 32 bytes from the system's generator, as hex: a seed, a salt, or a word that nobody can guess. */
export function randomSecret(): string {
  return bytesToHex(randomBytes(32));
}

function bigEndian64(value: number): Uint8Array {
  const bytes = new Uint8Array(8);
  new DataView(bytes.buffer).setBigUint64(0, BigInt(value));
  return bytes;
}

function bytesOf(field: Field): Uint8Array {
  if (typeof field === 'string') return utf8ToBytes(field);
  return typeof field === 'number' ? bigEndian64(field) : field;
}

/** BLAKE2b-256 (RFC 7693). Each field follows its length, so no bytes can move from one field to the next. */
export function hashFields(fields: readonly Field[], key?: Uint8Array): Uint8Array {
  const hash = blake2b.create({ dkLen: 32, key });
  for (const bytes of fields.map(bytesOf)) hash.update(bigEndian64(bytes.length).subarray(4)).update(bytes);
  return hash.digest();
}
