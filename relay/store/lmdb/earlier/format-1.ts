// Reads a store of format 1. Its index has the keys of index-keys.ts, its `ids` their tails, and its `events`, `notes`
// and `meta` hold plain text with no checksum.

import type { RootDatabase } from 'lmdb';
import { parseJson } from '../../../../shared/json.js';
import { isRecord } from '../../../../shared/nostr/event.js';
import { trueEventIn } from '../../../true-id.js';
import type { Counters, EventHead } from '../../event-log.js';
import { decodeTail, encodeTail, Prefix } from '../../index-keys.js';
import { EXPIRY_TERM, encodeEntry, expiryEntry } from '../entries.js';
import { encodeRecord } from '../record.js';
import { FIRST_KEY, keysOf, openTable } from '../table.js';
import type { Place } from '../tables.js';
import { type NamedPlace, type OldEvent, type OldStore, sizeOf } from './old-store.js';

/** Without an expiry, and with one. */
const TAIL_DIGITS: readonly number[] = [100, 112];

/** Call inside a write transaction. */
export function openFormat1(root: RootDatabase): OldStore {
  const events = openTable<number>(root, 'events', false);
  const meta = openTable<string>(root, 'meta', false);
  const notes = openTable<string>(root, 'notes', true);
  const ids = openTable<string>(root, 'ids', true);
  const index = openTable<string>(root, 'index', true);

  function headOf(id: string): EventHead | undefined {
    const tail = ids.get(id)?.toString('hex');
    return tail === undefined ? undefined : decodeTail(tail);
  }

  return {
    format: 1,
    root,
    tables: { events, meta, notes, ids },

    counters(): Counters | undefined {
      const stored = parseJson(meta.get('counters')?.toString() ?? '');
      const { head, events, bytes } = isRecord(stored) ? stored : {};
      return [head, events, bytes].every(Number.isSafeInteger)
        ? ({ head, events, bytes } as Counters)
        : undefined;
    },

    // Records grow by a header, notes repeat their key, and the index shrinks to under a half.
    bytesOfCopy: () => 1.1 * sizeOf(events) + 4 * sizeOf(notes) + sizeOf(ids) + sizeOf(index) / 2,

    // Signatures take too long to check here. `check` finds one that is damaged.
    eventIn(seq: number, value: Buffer): OldEvent {
      const json = value.toString();
      const event = trueEventIn(json);
      if (event) return { seq, entry: { event, json } };
      return { seq, remains: encodeRecord('unsound', seq, json.replaceAll('\0', ' ')) };
    },

    noteIn: (value, key) => [Buffer.from(key, 'hex').toString(), value.toString()],

    placeOf(id: string): Place | undefined {
      const head = headOf(id);
      return head?.id === id && head.bytes > 0 ? { ...head, cost: head.bytes } : undefined;
    },

    async *entriesOf(places: readonly NamedPlace[]): AsyncGenerator<[term: string, entry: string][]> {
      const heads = places.flatMap(({ id }) => headOf(id) ?? []);
      const byTail = new Map(heads.map((head) => [encodeTail(head), head]));
      for await (const keys of keysOf(index, FIRST_KEY)) {
        yield keys.flatMap((key) =>
          TAIL_DIGITS.flatMap((digits): [string, string][] => {
            const head = byTail.get(key.slice(-digits));
            if (!head || key.startsWith(Prefix.author(''))) return [];
            const entry = encodeEntry(head, head.seq, head.bytes, head.expiresAt !== undefined);
            if (!key.startsWith(EXPIRY_TERM)) return [[key.slice(0, -digits), entry]];
            return [[EXPIRY_TERM, expiryEntry(entry, head.expiresAt ?? 0)]];
          }),
        );
      }
    },
  };
}
