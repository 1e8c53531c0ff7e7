// The tables of the store, and the checked way to read each kind of record.

import type { RootDatabase } from 'lmdb';
import { MAX_TIME, type NostrEvent } from '../../../shared/nostr/event.js';
import { DamagedEvent } from '../damaged-event.js';
import type { Counters } from '../event-log.js';
import { timeKey } from '../index-keys.js';
import { Chain, FIRST_OWN_KEY, soundValue } from './chain.js';
import { decodeRecord, encodeRecord, HEADER_BYTES, isSoundEvent, soundSeq } from './record.js';
import { openTable, peek, type Table } from './table.js';

/** `events`, `notes` and `meta` hold records, and are the truth. */
export interface LmdbTables {
  root: RootDatabase;
  /** By seq. */
  events: Table<number>;
  /** A bit for each seq whose event was removed, which tells that from a loss. */
  removed: Table<number>;
  /** By `noteKey`. */
  notes: Chain;
  /** The settings and the counters. */
  meta: Table<string>;
  /** id → `Place` */
  ids: Chain;
  /** An address's digest → `Holder` */
  addresses: Chain;
  /** The index: see postings.ts. */
  newest: Chain;
  older: Chain;
}

export const CHAINS = ['ids', 'addresses', 'newest', 'older', 'notes'] as const;

/** Where an event is stored, and what must be known of it even if its record is damaged. */
export interface Place {
  seq: number;
  kind: number;
  /** Its `storageCost`. */
  cost: number;
}

export type Facts = Pick<NostrEvent, 'id' | 'pubkey' | 'created_at' | 'kind'>;

/** In `meta`, with the seq of an event that the operator has given up. */
export const DISCARDED = 'discarded/';
/** In `meta`, with the seqs of damaged events that a write may have meant to remove. No count takes those on the index's word. */
const SPARED = 'spared';
const NOTES_PER_READ = 250;
const SEQS_PER_BITMAP = 1024;
const PLACE_BYTES = 12;
const FACTS = /^\{"id":"(\w{64})","pubkey":"(\w{64})","created_at":(\d+),"kind":(\d+),/;
const FACTS_BYTES = 200;

/** Call inside a write transaction. Only a new store's chains are begun: any other's are empty only by damage. */
export function openTables(root: RootDatabase, isNew: boolean = false): LmdbTables {
  const chain = (name: string): Chain => new Chain(name, openTable(root, name, true));
  const tables: LmdbTables = {
    root,
    events: openTable(root, 'events', false),
    removed: openTable(root, 'removed', false),
    meta: openTable(root, 'meta', false),
    notes: chain('notes'),
    ids: chain('ids'),
    addresses: chain('addresses'),
    newest: chain('newest'),
    older: chain('older'),
  };
  for (const name of isNew ? CHAINS : []) tables[name].begin();
  return tables;
}

export function encodePlace({ seq, kind, cost }: Place): Buffer {
  const bytes = Buffer.allocUnsafe(PLACE_BYTES);
  bytes.writeUIntBE(seq, 0, 6);
  bytes.writeUInt16BE(kind, 6);
  bytes.writeUInt32BE(cost, 8);
  return bytes;
}

export function decodePlace(bytes: Buffer | undefined): Place | undefined {
  if (bytes?.length !== PLACE_BYTES) return undefined;
  return { seq: bytes.readUIntBE(0, 6), kind: bytes.readUInt16BE(6), cost: bytes.readUInt32BE(8) };
}

/** Throws if the table cannot tell. */
export function readPlace({ ids }: LmdbTables, id: string): Place | undefined {
  return decodePlace(soundValue(ids, id));
}

/** The same, for those to whom a damaged entry is as good as none. */
export function knownPlace({ ids }: LmdbTables, id: string): Place | undefined {
  return decodePlace(ids.find(id).value);
}

/** The stored version of a replaceable event. Its time keeps earlier versions out even if its record is damaged. */
export type Holder = Pick<NostrEvent, 'id' | 'created_at'>;

export function encodeHolder({ id, created_at }: Holder): Buffer {
  return Buffer.from(id + timeKey(created_at), 'hex');
}

export function decodeHolder(bytes: Buffer | undefined): Holder | undefined {
  return bytes && { id: bytes.toString('hex', 0, 32), created_at: MAX_TIME - bytes.readUIntBE(32, 6) };
}

export function recordText(record: Buffer, encoding: 'utf8' | 'latin1' = 'utf8'): string {
  return record.toString(encoding, HEADER_BYTES, record.length);
}

/** Events are written with these members first, so the rest need not be parsed. */
export function factsOf(record: Buffer): Facts {
  const [, id, pubkey, time, kind] =
    FACTS.exec(record.toString('latin1', HEADER_BYTES, FACTS_BYTES + HEADER_BYTES)) ?? [];
  if (id === undefined || pubkey === undefined) return JSON.parse(recordText(record));
  return { id, pubkey, created_at: Number(time), kind: Number(kind) };
}

export function damageOf(tables: LmdbTables, seq: number, remains: Buffer): DamagedEvent {
  const id = /"id":"([0-9a-f]{64})"/.exec(recordText(remains))?.[1];
  return new DamagedEvent(seq, id !== undefined && knownPlace(tables, id)?.seq === seq ? id : undefined);
}

export function markRemoved({ removed }: LmdbTables, seq: number, isRemoved: boolean = true): void {
  const [key, bit] = [Math.floor(seq / SEQS_PER_BITMAP), seq % SEQS_PER_BITMAP];
  const bitmap = Buffer.alloc(SEQS_PER_BITMAP / 8);
  removed.get(key)?.copy(bitmap);
  bitmap[bit >> 3] = ((bitmap[bit >> 3] as number) & ~(1 << (bit % 8))) | (Number(isRemoved) << (bit % 8));
  removed.putSync(key, bitmap);
}

export function sparedSeqs({ meta }: LmdbTables): Set<number> {
  return new Set(meta.get(SPARED)?.toString().split(',').map(Number));
}

export function markSpared(tables: LmdbTables, seq: number): void {
  tables.meta.putSync(SPARED, Buffer.from([...sparedSeqs(tables).add(seq)].join()));
}

function isLost(tables: LmdbTables, seq: number): boolean {
  if (seq < 1 || seq > readHead(tables)) return false;
  const bit = seq % SEQS_PER_BITMAP;
  const byte = peek(tables.removed, Math.floor(seq / SEQS_PER_BITMAP))?.[bit >> 3] ?? 0;
  return (byte & (1 << (bit % 8))) === 0;
}

/** An event's record, to be used before the next read, or nothing if it was removed. Throws `DamagedEvent`. */
export function readRecord(tables: LmdbTables, seq: number, knownId?: string): Buffer | undefined {
  const record = peek(tables.events, seq);
  if (record && !isSoundEvent(record, seq)) throw damageOf(tables, seq, record);
  if (!record && isLost(tables, seq)) throw new DamagedEvent(seq, knownId);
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

export function noteKey(key: string): string {
  return Buffer.from(key).toString('hex');
}

/** For a value of `notes`, whose chain has checked every byte of it. */
export function decodeNote(record: Buffer): [key: string, value: string] {
  return JSON.parse(recordText(record));
}

export async function* notesIn(notes: Chain, prefix: string): AsyncGenerator<[string, string]> {
  notes.table.resetReadTxn();
  for (let start = noteKey(prefix) || FIRST_OWN_KEY; ; ) {
    const page: [string, string][] = [];
    for (const [key, value] of notes.range(start, noteKey(`${prefix}\x7f`))) {
      start = `${key}00`;
      if (page.push(decodeNote(value)) === NOTES_PER_READ) break;
    }
    yield* page;
    if (page.length < NOTES_PER_READ) return;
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
