// Tries a run of nonces for an event's proof of work.

import { hash } from 'node:crypto';

/** A run of nonces to try in the text `before + nonce + after`, whose SHA-256 is the event's id. */
export interface NonceRange {
  before: string;
  after: string;
  bits: number;
  from: number;
  count: number;
}

const ZERO = 0x30;
const NINE = 0x39;

function hasZeroBits(digest: string, bits: number): boolean {
  let index = 0;
  for (; (index + 1) * 8 <= bits; index++) {
    if (digest.charCodeAt(index) !== 0) return false;
  }
  return digest.charCodeAt(index) >> (8 - (bits % 8)) === 0;
}

/** The lowest nonce in the range that gives the bits. */
export function mineRange({ before, after, bits, from, count }: NonceRange): number | undefined {
  const firstDigit = Buffer.byteLength(before);
  let text = Buffer.from(before + from + after);
  let lastDigit = firstDigit + String(from).length - 1;
  for (let nonce = from; nonce < from + count; nonce++) {
    // A string costs far less to allocate than a Buffer, and the digits are counted up in place.
    if (hasZeroBits(hash('sha256', text, 'binary'), bits)) return nonce;
    let digit = lastDigit;
    while (digit >= firstDigit && text[digit] === NINE) text[digit--] = ZERO;
    if (digit >= firstDigit) text[digit] = (text[digit] as number) + 1;
    else {
      text = Buffer.from(before + (nonce + 1) + after);
      lastDigit++;
    }
  }
  return undefined;
}
