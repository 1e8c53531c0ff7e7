import { hash } from 'node:crypto';
import { MAX_TIME, type NostrEvent } from '../../shared/event.js';
import { isHex64 } from '../../shared/hex.js';
import type { EventHead } from './event-log.js';
import { indexedTags } from './write-rules.js';

// Index keys are bytes on disk and hex strings in memory, where joining and comparing them costs no buffers.
// A key is a prefix that says what is indexed, then a tail: the whole `EventHead`, laid out to sort as NIP-01 asks.

export const HEX_KEYS = {
  writeKey: (key: string, target: Buffer, start: number): number => start + target.write(key, start, 'hex'),
  readKey: (source: Buffer, start: number, end: number): string => source.toString('hex', start, end),
};

const TIME_DIGITS = 12;
const MAX_PLAIN_TAG_BYTES = 32;

function fixedHex(value: number, digits: number): string {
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

export function decodeTail(tail: string): EventHead {
  return {
    created_at: MAX_TIME - Number.parseInt(tail.slice(0, 12), 16),
    id: tail.slice(12, 76),
    kind: Number.parseInt(tail.slice(76, 80), 16),
    seq: Number.parseInt(tail.slice(80, 92), 16),
    bytes: Number.parseInt(tail.slice(92, 100), 16),
    expiresAt: tail.length > 100 ? Number.parseInt(tail.slice(100), 16) : undefined,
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
