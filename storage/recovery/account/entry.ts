// The entries of a store's account. Each takes 64 bytes and has its own checksum, so damage to one costs no other.

import { crc32 } from 'node:zlib';
import { hasTrueId } from '../../../relay/true-id.js';
import { isHex64 } from '../../../shared/hex.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { isIndexedTag } from '../../../shared/nostr/filter.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { parentOf } from '../../../shared/receipt/selection.js';

/** A permanent event, with enough of it to tell which queries it could have answered. */
export interface EventEntry {
  what: 'event';
  id: string;
  seq: number;
  kind: number;
  createdAt: number;
  /** The `gameNumber` of its `gameOf`, or 0. */
  game: number;
  /** The `traitBits` of its other `e` tags. */
  references: number;
  /** The `traitBits` of its author and of the rest of its indexed tags. */
  traits: number;
}

interface BlobEntry {
  what: 'blob';
  id: string;
}

/** A damaged record that is not known to be permanent. Its id is `NO_ID` if nothing tells it. */
export interface RecordEntry {
  what: 'record';
  id: string;
  seq: number;
}

/** Events that are gone and were not permanent, so that only their number is known. None came after `seq`. */
export interface GapEntry {
  what: 'gap';
  seq: number;
  count: number;
  noticedAtMs: number;
}

/** A session kind and the role, which an emptied store has forgotten. */
interface SettingEntry {
  what: 'setting';
  kind: number;
  isArchive: number;
}

interface IdentityEntry {
  what: 'identity';
  id: string;
}

/** How far the account has followed the stores. `id` is of a permanent event that was held then, or `NO_ID`. */
export interface Mark {
  what: 'mark';
  id: string;
  seq: number;
  blobs: number;
  entriesBytes: number;
  lossesBytes: number;
}

export type Loss = EventEntry | BlobEntry | RecordEntry | GapEntry;

const STATES = ['held', 'lost', 'accepted'] as const;
export type State = (typeof STATES)[number];

/** Without a state it is `held`. */
export type Entry = (Loss | SettingEntry | IdentityEntry | Mark) & { state?: State };

export const ACCOUNT_ENTRY_BYTES = 64;
/** In place of the `traitBits` of an event whose tags are not known. */
export const ANY_TRAITS = 0xffffffff;
export const NO_ID: string = '0'.repeat(64);

// One byte of type and state, 32 of id, then these numbers with their widths, and a CRC-32 in the last four.
const NUMBERS: Readonly<Record<Entry['what'], Readonly<Record<string, number>>>> = {
  event: { seq: 6, kind: 2, createdAt: 6, game: 5, references: 4, traits: 4 },
  blob: {},
  record: { seq: 6 },
  gap: { seq: 6, count: 6, noticedAtMs: 6 },
  setting: { kind: 2, isArchive: 1 },
  mark: { seq: 6, blobs: 6, entriesBytes: 6, lossesBytes: 6 },
  identity: {},
};
const TYPES = Object.keys(NUMBERS) as Entry['what'][];
const NUMBERS_AT = 33;
const CHECKSUM_AT = 60;

export function encodeEntries(entries: readonly Entry[]): Buffer {
  const bytes = Buffer.alloc(entries.length * ACCOUNT_ENTRY_BYTES);
  for (const [index, entry] of entries.entries()) {
    const start = index * ACCOUNT_ENTRY_BYTES;
    bytes[start] = (TYPES.indexOf(entry.what) + 1) * 16 + STATES.indexOf(entry.state ?? 'held');
    if ('id' in entry) bytes.write(entry.id, start + 1, 'hex');
    let at = start + NUMBERS_AT;
    for (const [name, width] of Object.entries(NUMBERS[entry.what])) {
      at = bytes.writeUIntBE(Reflect.get(entry, name), at, width);
    }
    bytes.writeUInt32BE(crc32(bytes.subarray(start, start + CHECKSUM_AT)), start + CHECKSUM_AT);
  }
  return bytes;
}

/** Undefined unless a whole and sound entry begins there. */
export function decodeEntry(bytes: Buffer, start: number = 0): Entry | undefined {
  const first = bytes[start] ?? 0;
  const [what, state] = [TYPES[(first >> 4) - 1], STATES[first & 15]];
  if (!what || !state || start + ACCOUNT_ENTRY_BYTES > bytes.length) return undefined;
  const checked = bytes.subarray(start, start + CHECKSUM_AT);
  if (crc32(checked) !== bytes.readUInt32BE(start + CHECKSUM_AT)) return undefined;
  const entry = { what, state, id: checked.toString('hex', 1, NUMBERS_AT) };
  let at = NUMBERS_AT;
  for (const [name, width] of Object.entries(NUMBERS[what])) {
    Reflect.set(entry, name, checked.readUIntBE(at, width));
    at += width;
  }
  return entry as Entry;
}

/** What the event is a part of: a move's session, or a session's founding. */
export function gameOf(event: NostrEvent): string | undefined {
  // A move that names two games, or none by its marker, belongs to none. In a damaged one, the marker may be what is damaged.
  const isPlay = event.kind === Kind.ply || event.kind === Kind.conclusion;
  if (isPlay && parentOf(event) === undefined && hasTrueId(event)) return undefined;
  const references = event.tags.filter(
    ([name, id, , marker]) => name === 'e' && isHex64(id) && marker !== 'rules',
  );
  return (references.find((tag) => tag[3] === 'game_session') ?? references[0])?.[1];
}

/** From the end of the id, since proof of work makes the start zeros. Never 0. */
export function gameNumber(id: string): number {
  return Number.parseInt(id.slice(-10), 16) || 1;
}

/** Three bits of 32, for a Bloom filter. An author has the empty name. */
export function traitBits(name: string, value: string): number {
  const hash = crc32(`${name}:${value}`);
  return (1 << hash) | (1 << (hash >>> 5)) | (1 << (hash >>> 10));
}

export function entryFor(event: NostrEvent, seq: number): EventEntry {
  const game = gameOf(event);
  let [references, traits] = [0, traitBits('', event.pubkey)];
  for (const [name = '', value] of event.tags) {
    if (value === undefined || !isIndexedTag(name)) continue;
    if (name !== 'e') traits |= traitBits(name, value);
    else if (value !== game) references |= traitBits(name, value);
  }
  return {
    what: 'event',
    id: event.id,
    seq,
    kind: event.kind,
    createdAt: event.created_at,
    game: game === undefined ? 0 : gameNumber(game),
    references: references >>> 0,
    traits: traits >>> 0,
  };
}
