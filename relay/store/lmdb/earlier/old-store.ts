// What a migration reads from a store of an earlier format.

import type { RootDatabase } from 'lmdb';
import type { Counters, NewEvent } from '../../event-log.js';
import type { Table } from '../table.js';
import type { Place } from '../tables.js';

export type NamedPlace = Place & { id: string };

export type OldEvent = { seq: number } & ({ entry: NewEvent } | { remains: Buffer });

export interface OldStore {
  readonly format: 1 | 2;
  readonly root: RootDatabase;
  readonly tables: { events: Table<number> } & Record<'meta' | 'notes' | 'ids', Table<string>>;
  /** Nothing if they are damaged, or were never written. */
  counters(): Counters | undefined;
  /** About what a copy in the current format takes. */
  bytesOfCopy(): number;
  /** The event in a value of `events`, or else a record that fails as this one does. */
  eventIn(key: number, value: Buffer): OldEvent;
  /** The note in a value of `notes`, unless it is damaged. */
  noteIn(value: Buffer, key: string): [key: string, value: string] | undefined;
  /** What `ids` says of an event, unless that is damaged. */
  placeOf(id: string): Place | undefined;
  /** Pages of what the index holds of these events, as the current format has it. */
  entriesOf(places: readonly NamedPlace[]): AsyncIterable<[term: string, entry: string][]>;
}

export function sizeOf(table: Table<string> | Table<number>): number {
  const stats = table.getStats() as Record<'pageSize' | 'treeLeafPageCount' | 'overflowPages', number>;
  return stats.pageSize * (stats.treeLeafPageCount + stats.overflowPages);
}
