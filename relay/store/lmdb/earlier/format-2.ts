// Reads a store of format 2. It has today's records and index entries, but no chains and no `removed`. A block of its
// index begins with the CRC-32 of the rest.

import type { RootDatabase } from 'lmdb';
import type { Counters, NewEvent } from '../../event-log.js';
import type { IndexFault } from '../../index-audit.js';
import type { LogSettings } from '../../log-settings.js';
import { bytesOf, ENTRY_BYTES, Entry } from '../entries.js';
import { decodeBlock, termOfBound } from '../postings.js';
import { LmdbReader } from '../reader.js';
import { checksumFrom, decodeRecord, soundSeq } from '../record.js';
import { FIRST_KEY, keysOf, openTable } from '../table.js';
import { DISCARDED, knownPlace, type ReadTables, readCounters, textOf } from '../tables.js';
import {
  type EarlierLog,
  lostEvents,
  type NamedPlace,
  plainLookup,
  refuseWrite,
  sizeOf,
} from './earlier-log.js';

const CHECKSUM_BYTES = 4;

function soundBlock(bytes: Buffer): Buffer | undefined {
  const isSound =
    bytes.length > CHECKSUM_BYTES && bytes.readUInt32BE(0) === checksumFrom(bytes, CHECKSUM_BYTES);
  return isSound ? bytes.subarray(CHECKSUM_BYTES, bytes.length) : undefined;
}

export class Format2Log extends LmdbReader<ReadTables> implements EarlierLog {
  readonly format: 2 = 2;

  constructor(
    readonly root: RootDatabase,
    readonly settings: LogSettings,
  ) {
    const tables = root.transactionSync(() => ({
      root,
      events: openTable<number>(root, 'events', false),
      meta: openTable<string>(root, 'meta', false),
      notes: plainLookup('notes', openTable(root, 'notes', true)),
      ids: plainLookup('ids', openTable(root, 'ids', true)),
      newest: plainLookup('newest', openTable(root, 'newest', true), soundBlock),
      older: plainLookup('older', openTable(root, 'older', true), soundBlock),
    }));
    super(tables, settings);
  }

  counters(): Counters {
    this.root.resetReadTxn();
    return readCounters(this.tables);
  }

  /** Links make the small entries larger, and addresses take no more than ids. */
  bytesOfCopy(): number {
    const { events, notes, ids, newest, older } = this.tables;
    const linked = 2 * sizeOf(ids.table) + sizeOf(notes.table) + sizeOf(newest.table);
    return 1.1 * (sizeOf(events) + sizeOf(older.table)) + 1.4 * linked;
  }

  /** A sound record under a damaged key gets its own number back. */
  eventIn(key: number, value: Buffer): { seq: number } & ({ entry: NewEvent } | { remains: Buffer }) {
    const seq = soundSeq(value, 'event');
    if (seq === undefined) return { seq: key, remains: value };
    const json = textOf(value);
    return { seq, entry: { event: JSON.parse(json), json } };
  }

  noteIn(value: Buffer): [key: string, value: string] | undefined {
    const found = decodeRecord(value);
    return found?.type === 'note' ? [found.key, found.value] : undefined;
  }

  async *places(): AsyncGenerator<NamedPlace[]> {
    const { ids, meta } = this.tables;
    const discarded = new Set(meta.getKeys({ start: DISCARDED, end: `${DISCARDED}:` }));
    for await (const keys of keysOf(ids.table, FIRST_KEY)) {
      yield keys.flatMap((id) => {
        const place = knownPlace(this.tables, id);
        return place && !discarded.has(DISCARDED + place.seq) ? { ...place, id } : [];
      });
    }
  }

  async *entriesOf(places: readonly NamedPlace[]): AsyncGenerator<[term: string, entry: string][]> {
    const seqs = new Set(places.map(({ seq }) => seq));
    for (const lookup of [this.tables.newest, this.tables.older]) {
      for await (const keys of keysOf(lookup.table, FIRST_KEY)) {
        const found: [string, string][] = [];
        for (const key of keys) {
          const term = lookup === this.tables.newest ? key : termOfBound(key);
          const { entries } = decodeBlock(lookup.find(key).value, true);
          const bytes = bytesOf(entries);
          for (let at = 0; at < entries.length; at += ENTRY_BYTES)
            if (seqs.has(Entry.seq(bytes, at))) found.push([term, entries.slice(at, at + ENTRY_BYTES)]);
        }
        yield found;
      }
    }
  }

  compare(): AsyncIterable<IndexFault> {
    return lostEvents(this);
  }

  close(): Promise<void> {
    return this.root.close();
  }

  readonly broadcast: () => never = refuseWrite;
  readonly discard: () => never = refuseWrite;
  readonly expired: () => never = refuseWrite;
  readonly rebuild: () => never = refuseWrite;
  readonly setNotes: () => never = refuseWrite;
  protected readonly write: () => never = refuseWrite;
}
