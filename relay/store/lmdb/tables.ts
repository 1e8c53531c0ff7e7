// The tables of format 2, and the checked way to read each kind of record.

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Database, Key, RootDatabase } from 'lmdb';
import { Failure } from '../../../shared/failure.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { DamagedEvent } from '../damaged-event.js';
import type { Counters } from '../event-log.js';
import { HEX_KEYS } from '../index-keys.js';
import { decodeRecord, encodeRecord, HEADER_BYTES, isSoundEvent, soundSeq } from './record.js';

export type Table<K extends Key> = Database<Buffer, K>;

/** `events`, `notes` and `meta` hold records, and are the truth. The others can be rebuilt from `events`. */
export interface LmdbTables {
  root: RootDatabase;
  /** By seq. */
  events: Table<number>;
  notes: Table<string>;
  /** The settings and the counters. */
  meta: Table<string>;
  /** id → `Place` */
  ids: Table<string>;
  /** address digest → id */
  addresses: Table<string>;
  /** The index: see postings.ts. */
  newest: Table<string>;
  older: Table<string>;
}

/** Where an event is stored, and what must be known of it even if its record is damaged. */
export interface Place {
  seq: number;
  kind: number;
  /** Its `storageCost`. */
  cost: number;
}

export type Facts = Pick<NostrEvent, 'id' | 'pubkey' | 'created_at' | 'kind'>;

/** Below every key of a table with hex keys. */
export const FIRST_KEY = '00';
export const FIRST_NOTE = '';
/** In `meta`, with the seq of an event that the operator has given up. */
export const DISCARDED = 'discarded/';
const NOTES_PER_READ = 1000;
const KEYS_PER_READ = 500;
const PLACE_BYTES = 12;
const FACTS = /^\{"id":"(\w{64})","pubkey":"(\w{64})","created_at":(\d+),"kind":(\d+),/;
const FACTS_BYTES = 200;

export function openTable<K extends Key>(root: RootDatabase, name: string, hasHexKeys: boolean): Table<K> {
  // lmdb takes this option for any table, though its types list it only for the root.
  return root.openDB({ name, encoding: 'binary', ...(hasHexKeys && { keyEncoder: HEX_KEYS }) });
}

export function openTables(root: RootDatabase): LmdbTables {
  return {
    root,
    events: openTable(root, 'events', false),
    notes: openTable(root, 'notes', false),
    meta: openTable(root, 'meta', false),
    ids: openTable(root, 'ids', true),
    addresses: openTable(root, 'addresses', true),
    newest: openTable(root, 'newest', true),
    older: openTable(root, 'older', true),
  };
}

/** A value that is not copied, and so lasts only until the next read. */
export function peek<K extends Key>(table: Table<K>, key: K): Buffer | undefined {
  const bytes: Uint8Array | undefined = table.getBinaryFast(key);
  if (bytes === undefined || bytes instanceof Buffer) return bytes;
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

export function encodePlace({ seq, kind, cost }: Place): Buffer {
  const bytes = Buffer.allocUnsafe(PLACE_BYTES);
  bytes.writeUIntBE(seq, 0, 6);
  bytes.writeUInt16BE(kind, 6);
  bytes.writeUInt32BE(cost, 8);
  return bytes;
}

export function readPlace(tables: LmdbTables, id: string): Place | undefined {
  const bytes = peek(tables.ids, id);
  if (bytes?.length !== PLACE_BYTES) return undefined;
  return { seq: bytes.readUIntBE(0, 6), kind: bytes.readUInt16BE(6), cost: bytes.readUInt32BE(8) };
}

export function textOf(record: Buffer, encoding: 'utf8' | 'latin1' = 'utf8'): string {
  return record.toString(encoding, HEADER_BYTES, record.length);
}

/** Events are written with these members first, so the rest need not be parsed. */
export function factsOf(record: Buffer): Facts {
  const [, id, pubkey, time, kind] =
    FACTS.exec(record.toString('latin1', HEADER_BYTES, FACTS_BYTES + HEADER_BYTES)) ?? [];
  if (id === undefined || pubkey === undefined) return JSON.parse(textOf(record));
  return { id, pubkey, created_at: Number(time), kind: Number(kind) };
}

export function damageOf(tables: LmdbTables, seq: number, remains: Buffer): DamagedEvent {
  const id = /"id":"([0-9a-f]{64})"/.exec(textOf(remains))?.[1];
  return new DamagedEvent(seq, id !== undefined && readPlace(tables, id)?.seq === seq ? id : undefined);
}

/** An event's record, to be used before the next read. Throws `DamagedEvent`. */
export function readRecord(tables: LmdbTables, seq: number): Buffer | undefined {
  const record = peek(tables.events, seq);
  if (record && !isSoundEvent(record, seq)) throw damageOf(tables, seq, record);
  return record;
}

/** The same, for those to whom a damaged record is as good as none. */
export function soundRecord(tables: LmdbTables, seq: number): Buffer | undefined {
  const record = peek(tables.events, seq);
  return record && isSoundEvent(record, seq) ? record : undefined;
}

export function holdsSound(tables: LmdbTables, id: string): boolean {
  const place = readPlace(tables, id);
  const record = place && soundRecord(tables, place.seq);
  return record !== undefined && factsOf(record).id === id;
}

export function noteValue(record: Buffer): string | undefined {
  const found = decodeRecord(record);
  return found?.type === 'note' ? found.value : undefined;
}

export function checkedNote(record: Buffer): string {
  const value = noteValue(record);
  if (value !== undefined) return value;
  throw new Failure('failed', 'a note in the event store is damaged; run "rulekeep check --repair"');
}

export async function* notesIn(
  notes: Table<string>,
  prefix: string,
  decode: (value: Buffer) => string,
): AsyncGenerator<[string, string]> {
  notes.resetReadTxn();
  for (let start = prefix, exclusiveStart = false; ; exclusiveStart = true) {
    const page = [...notes.getRange({ start, exclusiveStart, end: `${prefix}\x7f`, limit: NOTES_PER_READ })];
    for (const { key, value } of page) {
      start = key;
      yield [key, decode(value)];
    }
    if (page.length < NOTES_PER_READ) return;
  }
}

/** A whole table, in pages of one snapshot each, with a turn of the event loop before each. */
export async function* keysOf<K extends string | number>(table: Table<K>, first: K): AsyncGenerator<K[]> {
  for (let start = first, exclusiveStart = false; ; exclusiveStart = true) {
    await nextTurn();
    table.resetReadTxn();
    const keys = [...table.getKeys({ start, exclusiveStart, limit: KEYS_PER_READ })];
    if (keys.length > 0) yield keys;
    if (keys.length < KEYS_PER_READ) return;
    start = keys.at(-1) as K;
  }
}

export function lastSeq(events: Table<number>): number {
  const [last = 0] = events.getKeys({ reverse: true, limit: 1 });
  return last;
}

/** Damaged counters give way to a count of no bytes, which the audit then finds and puts right. */
export function readCounters(tables: LmdbTables): Counters {
  const stored = peek(tables.meta, 'counters');
  const found = stored && decodeRecord(stored);
  if (found?.type === 'counters') return JSON.parse(found.json);
  return {
    head: lastSeq(tables.events),
    events: (tables.events.getStats() as { entryCount: number }).entryCount,
    bytes: 0,
  };
}

export function readHead(tables: LmdbTables): number {
  const stored = peek(tables.meta, 'counters');
  return (stored && soundSeq(stored, 'counters')) ?? lastSeq(tables.events);
}

export function writeCounters(tables: LmdbTables, counters: Counters): void {
  tables.meta.putSync('counters', encodeRecord('counters', counters.head, JSON.stringify(counters)));
}
