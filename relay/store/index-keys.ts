// The index of PostgreSQL and of format 1. Later formats take the prefixes as their terms, and have a shorter tail.
// Index keys are bytes on disk and hex strings in memory, where joining and comparing them costs no buffers.
// A key is a prefix that says what is indexed, then a tail: the whole `EventHead`, laid out to sort as NIP-01 asks.

import { hash } from 'node:crypto';
import { isHex64 } from '../../shared/hex.js';
import { MAX_TIME, type NostrEvent } from '../../shared/nostr/event.js';
import type { EventHead } from './event-log.js';
import { indexedTags } from './write-view.js';

export const HEX_KEYS = {
  writeKey: (key: string, target: Buffer, start: number): number => start + target.write(key, start, 'hex'),
  readKey: (source: Buffer, start: number, end: number): string => source.toString('hex', start, end),
};

const TIME_DIGITS = 12;
const MAX_PLAIN_TAG_BYTES = 32;

export function fixedHex(value: number, digits: number): string {
  return value.toString(16).padStart(digits, '0');
}

/** Counts down, so that the newest event comes first. */
export function timeKey(time: number): string {
  return fixedHex(MAX_TIME - Math.min(time, MAX_TIME), TIME_DIGITS);
}

/** A first byte tells the three forms apart, so no value matches another's entries. */
function textKey(text: string): string {
  if (isHex64(text)) return `fe${text}`;
  const bytes = Buffer.byteLength(text);
  if (bytes > MAX_PLAIN_TAG_BYTES) return `ff${hash('sha256', text)}`;
  return fixedHex(bytes, 2) + Buffer.from(text).toString('hex');
}

export const Prefix = {
  time: '01',
  kind: (kind: number): string => `02${fixedHex(kind, 4)}`,
  author: (pubkey: string): string => `03${pubkey}`,
  authorKind: (pubkey: string, kind: number): string => `04${pubkey}${fixedHex(kind, 4)}`,
  tag: (name: string, value: string): string => `05${textKey(name)}${textKey(value)}`,
  expiry: (expiresAt: number): string => `06${fixedHex(expiresAt, TIME_DIGITS)}`,
};

export function encodeTail(head: EventHead): string {
  const expiry = head.expiresAt === undefined ? '' : fixedHex(head.expiresAt, TIME_DIGITS);
  const details = fixedHex(head.kind, 4) + fixedHex(head.seq, 12) + fixedHex(head.bytes, 8);
  return timeKey(head.created_at) + head.id + details + expiry;
}

// Several times faster than `parseInt` of a slice, which is most of what a COUNT would cost.
export function numberAt(hex: string, start: number, digits: number): number {
  let value = 0;
  for (let at = start; at < start + digits; at++) {
    const code = hex.charCodeAt(at);
    value = value * 16 + (code & 15) + 9 * (code >> 6);
  }
  return value;
}

export function decodeTail(tail: string): EventHead {
  return {
    created_at: MAX_TIME - numberAt(tail, 0, TIME_DIGITS),
    id: tail.slice(12, 76),
    kind: numberAt(tail, 76, 4),
    seq: numberAt(tail, 80, 12),
    bytes: numberAt(tail, 92, 8),
    expiresAt: tail.length > 100 ? numberAt(tail, 100, TIME_DIGITS) : undefined,
  };
}

/** Every index key of an event. A repeated tag repeats its key. */
export function indexKeys(event: NostrEvent, head: EventHead): string[] {
  const prefixes = [
    Prefix.time,
    Prefix.kind(event.kind),
    Prefix.author(event.pubkey),
    Prefix.authorKind(event.pubkey, event.kind),
    ...indexedTags(event).map(([name, value]) => Prefix.tag(name, value)),
  ];
  if (head.expiresAt !== undefined) prefixes.push(Prefix.expiry(head.expiresAt));
  const tail = encodeTail(head);
  return prefixes.map((prefix) => prefix + tail);
}
