// A store of an earlier format. Commands can read it as it is, and a migration copies it.

import type { RootDatabase } from 'lmdb';
import { Failure } from '../../../../shared/failure.js';
import { retentionOf } from '../../../../shared/nostr/retention.js';
import type { Counters, EventLog, NewEvent } from '../../event-log.js';
import type { IndexAudit, IndexFault } from '../../index-audit.js';
import type { LogSettings } from '../../log-settings.js';
import { damagedTable, type Found, type Lookup } from '../chain.js';
import { peek, type Table } from '../table.js';
import type { Place } from '../tables.js';

export type NamedPlace = Place & { id: string };

export interface EarlierLog extends EventLog, IndexAudit {
  readonly format: 1 | 2;
  readonly root: RootDatabase;
  readonly settings: LogSettings;
  readonly tables: { events: Table<number>; meta: Table<string>; notes: Lookup };
  /** Nothing if they are damaged, or were never written. */
  counters(): Counters | undefined;
  /** About what a copy in the current format takes. */
  bytesOfCopy(): number;
  /** The event in a value of `events`, or else a record that fails as this one does. */
  eventIn(key: number, value: Buffer): { seq: number } & ({ entry: NewEvent } | { remains: Buffer });
  /** The note in a value of `notes`, unless it is damaged. */
  noteIn(value: Buffer, key: string): [key: string, value: string] | undefined;
  /** Pages of what `ids` holds. */
  places(): AsyncIterable<NamedPlace[]>;
  /** Pages of what the index holds of these events, as the current format has it. */
  entriesOf(places: readonly NamedPlace[]): AsyncIterable<[term: string, entry: string][]>;
}

export function refuseWrite(): never {
  throw new Failure('usage', 'the event store was opened only for reading');
}

/** A table without links, which must be taken at its word. `unwrap` checks a value, and gives nothing if it is damaged. */
export function plainLookup(
  name: string,
  table: Table<string>,
  unwrap: (bytes: Buffer) => Buffer | undefined = (bytes) => bytes,
): Lookup {
  return {
    name,
    table,
    find(key: string): Found {
      const bytes = peek(table, key);
      const value = bytes && unwrap(bytes);
      return { value, isSound: !bytes || value !== undefined };
    },
    *range(start: string, end: string): Generator<[key: string, value: Buffer]> {
      for (const { key, value: bytes } of table.getRange({ start, end })) {
        const value = unwrap(bytes);
        if (!value) throw damagedTable({ name });
        yield [key, value];
      }
    },
  };
}

export function sizeOf(table: Table<string> | Table<number>): number {
  const stats = table.getStats() as Record<'pageSize' | 'treeLeafPageCount' | 'overflowPages', number>;
  return stats.pageSize * (stats.treeLeafPageCount + stats.overflowPages);
}

/** Looks only for lost events, since a migration builds the index anew. */
export async function* lostEvents(log: EarlierLog): AsyncGenerator<IndexFault> {
  for await (const places of log.places()) {
    for (const { seq, id, kind } of places.filter(({ seq }) => !log.tables.events.doesExist(seq))) {
      const detail = `event ${id} of kind ${kind} is lost`;
      const isPermanent = retentionOf(kind, log.sessionKinds) === 'permanent';
      yield isPermanent ? { problem: 'lost', seq, id, detail } : { problem: 'stray', detail };
    }
  }
}
