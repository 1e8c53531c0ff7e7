// Reads a store of format 2. It has today's records and index entries, but no chains and no `removed`. A block of its
// index begins with the CRC-32 of the rest.

import type { RootDatabase } from 'lmdb';
import type { Counters } from '../../event-log.js';
import { bytesOf, ENTRY_BYTES, IndexEntry } from '../entries.js';
import { decodeBlock, termOfBound } from '../postings.js';
import { checksumFrom, decodeRecord, soundSeq } from '../record.js';
import { FIRST_KEY, keysOf, openTable } from '../table.js';
import { decodePlace, recordText } from '../tables.js';
import { type NamedPlace, type OldEvent, type OldStore, sizeOf } from './old-store.js';

const CHECKSUM_BYTES = 4;

function* entriesIn(block: Buffer): Generator<[seq: number, entry: string]> {
  if (block.length <= CHECKSUM_BYTES || block.readUInt32BE(0) !== checksumFrom(block, CHECKSUM_BYTES)) return;
  const { entries } = decodeBlock(block.subarray(CHECKSUM_BYTES), true);
  const bytes = bytesOf(entries);
  for (let at = 0; at < entries.length; at += ENTRY_BYTES)
    yield [IndexEntry.seq(bytes, at), entries.slice(at, at + ENTRY_BYTES)];
}

/** Call inside a write transaction. */
export function openFormat2(root: RootDatabase): OldStore {
  const events = openTable<number>(root, 'events', false);
  const meta = openTable<string>(root, 'meta', false);
  const notes = openTable<string>(root, 'notes', true);
  const ids = openTable<string>(root, 'ids', true);
  const newest = openTable<string>(root, 'newest', true);
  const older = openTable<string>(root, 'older', true);

  return {
    format: 2,
    root,
    tables: { events, meta, notes, ids },

    counters(): Counters | undefined {
      const stored = meta.get('counters');
      const found = stored && decodeRecord(stored);
      return found?.type === 'counters' ? JSON.parse(found.json) : undefined;
    },

    // Links make the small entries larger, and addresses take no more than ids.
    bytesOfCopy: () =>
      1.1 * (sizeOf(events) + sizeOf(older)) + 1.4 * (2 * sizeOf(ids) + sizeOf(notes) + sizeOf(newest)),

    // A sound record under a damaged key gets its own number back.
    eventIn(key: number, value: Buffer): OldEvent {
      const seq = soundSeq(value, 'event');
      if (seq === undefined) return { seq: key, remains: value };
      const json = recordText(value);
      return { seq, entry: { event: JSON.parse(json), json } };
    },

    noteIn(value: Buffer): [key: string, value: string] | undefined {
      const found = decodeRecord(value);
      return found?.type === 'note' ? [found.key, found.value] : undefined;
    },

    placeOf: (id) => decodePlace(ids.get(id)),

    async *entriesOf(places: readonly NamedPlace[]): AsyncGenerator<[term: string, entry: string][]> {
      const seqs = new Set(places.map(({ seq }) => seq));
      for (const table of [newest, older]) {
        for await (const keys of keysOf(table, FIRST_KEY)) {
          const found: [string, string][] = [];
          for (const key of keys) {
            for (const [seq, entry] of entriesIn(table.get(key) as Buffer))
              if (seqs.has(seq)) found.push([table === newest ? key : termOfBound(key), entry]);
          }
          yield found;
        }
      }
    },
  };
}
