// What the index holds of an event: one short entry, under each term that a filter can ask for.
//
//   time, counting down (6) | start of the id (4) | seq (6) | kind (2) | whether it expires, and its size (1)
//
// In memory an entry is a Latin-1 string, so that entries sort and join as text. They sort as NIP-01 asks, except
// where two ids of one second start alike; a scan reads those ids.

import { MAX_TIME, type NostrEvent } from '../../../shared/nostr/event.js';
import { expiryOf } from '../../../shared/nostr/retention.js';
import { Prefix } from '../index-keys.js';
import { indexedTags } from '../write-view.js';

export const ENTRY_BYTES = 19;
/** The time and the start of the id. */
export const ORDER_BYTES = 10;
/** With the seq, which makes an entry unique. */
export const SORTED_BYTES = 16;

/** The events that expire, soonest first: its entries hold the expiry, counting up, in place of the time. */
export const EXPIRY_TERM = '06';

const EXPIRES = 0x80;
const SIZE_STEPS_PER_DOUBLING = 4;
const SIZES: readonly number[] = Array.from({ length: EXPIRES }, (_, step) =>
  Math.ceil(2 ** (step / SIZE_STEPS_PER_DOUBLING)),
);
const NO_KINDS: ReadonlySet<number> = new Set();

function sixBytes(value: number): string {
  const high = Math.floor(value / 2 ** 32);
  return String.fromCharCode(
    high >> 8,
    high & 255,
    value >>> 24,
    (value >> 16) & 255,
    (value >> 8) & 255,
    value & 255,
  );
}

function twoAt(block: Uint8Array, at: number): number {
  return ((block[at] as number) << 8) | (block[at + 1] as number);
}

function sixAt(block: Uint8Array, at: number): number {
  return twoAt(block, at) * 2 ** 32 + twoAt(block, at + 2) * 2 ** 16 + twoAt(block, at + 4);
}

/** Sorts just before the entries of that second. */
export function entryStart(time: number): string {
  return sixBytes(MAX_TIME - Math.min(time, MAX_TIME));
}

export function encodeEntry(
  { id, created_at, kind }: Pick<NostrEvent, 'id' | 'created_at' | 'kind'>,
  seq: number,
  bytes: number,
  expires: boolean,
): string {
  const start = Number.parseInt(id.slice(0, 8), 16);
  const size = Math.ceil(Math.log2(bytes) * SIZE_STEPS_PER_DOUBLING);
  return (
    entryStart(created_at) +
    String.fromCharCode(start >>> 24, (start >> 16) & 255, (start >> 8) & 255, start & 255) +
    sixBytes(seq) +
    String.fromCharCode(kind >> 8, kind & 255, size | (expires ? EXPIRES : 0))
  );
}

/** Entries as `IndexEntry` reads them. Bytes are read many times faster than the characters of a sliced string. */
export function bytesOf(entries: string): Buffer {
  return Buffer.from(entries, 'latin1');
}

/** Each reads the entry that starts at `at` in a run of entries. */
export const IndexEntry = {
  time: (block: Uint8Array, at: number): number => MAX_TIME - sixAt(block, at),
  idStart: (block: Uint8Array, at: number): number => twoAt(block, at + 6) * 2 ** 16 + twoAt(block, at + 8),
  seq: (block: Uint8Array, at: number): number => sixAt(block, at + ORDER_BYTES),
  kind: (block: Uint8Array, at: number): number => twoAt(block, at + SORTED_BYTES),
  /** At most a fifth too much. */
  bytes: (block: Uint8Array, at: number): number => SIZES[(block[at + 18] as number) % EXPIRES] as number,
  expires: (block: Uint8Array, at: number): boolean => (block[at + 18] as number) >= EXPIRES,
  /** In `EXPIRY_TERM`. */
  expiry: (block: Uint8Array, at: number): number => sixAt(block, at),
};

export function expiryEntry(entry: string, expiresAt: number): string {
  return sixBytes(expiresAt) + entry.slice(6);
}

/** Where an event stands in the index. None of this depends on the store's settings, which may change. */
export interface Postings {
  entry: string;
  /** A repeated tag repeats its term. */
  terms: string[];
  /** The entry under `EXPIRY_TERM`, which is not made for a permanent event. */
  expiry: string | undefined;
}

/** An author alone has no term: a scan joins that author's kinds. */
export function postingsOf(event: NostrEvent, seq: number, bytes: number): Postings {
  const expiresAt = expiryOf(event, NO_KINDS);
  const entry = encodeEntry(event, seq, bytes, expiresAt !== undefined);
  const terms = [Prefix.time, Prefix.kind(event.kind), Prefix.authorKind(event.pubkey, event.kind)];
  for (const [name, value] of indexedTags(event)) terms.push(Prefix.tag(name, value));
  return { entry, terms, expiry: expiresAt === undefined ? undefined : expiryEntry(entry, expiresAt) };
}
