// What the write rules see of PostgreSQL: the rows read so far, under the changes made so far.

import type { NostrEvent } from '../../../shared/nostr/event.js';
import type { Counters, EventHead, NewEvent } from '../event-log.js';
import { addressKey, type Held, headFor, heldOf, type WriteView } from '../write-view.js';

/** What a row derives from its event. */
export interface EventRow {
  held: Held;
  head: EventHead;
  address: string | undefined;
}

export interface NewRow extends EventRow {
  event: NostrEvent;
  json: string;
}

/** What has been read under the lock. A key that maps to `undefined` is known to be absent. */
export class ReadSet {
  readonly byId: Map<string, EventRow | undefined> = new Map();
  readonly byAddress: Map<string, EventRow | undefined> = new Map();
  readonly notes: Map<string, string | undefined> = new Map();
}

export function rowFor(entry: NewEvent, seq: number, sessionKinds: ReadonlySet<number>): NewRow {
  const { event, json } = entry;
  const head = headFor(entry, seq, sessionKinds);
  return { event, json, head, held: heldOf(entry), address: addressKey(event, sessionKinds) };
}

/** Changes laid over what was read. A key that neither holds reads as absent, and is noted as unknown. */
class Overlay<Value> {
  readonly changes: Map<string, Value | undefined> = new Map();
  readonly unknown: Set<string> = new Set();

  constructor(private readonly readSet: ReadonlyMap<string, Value | undefined>) {}

  get(key: string): Value | undefined {
    if (this.changes.has(key)) return this.changes.get(key);
    if (!this.readSet.has(key)) this.unknown.add(key);
    return this.readSet.get(key);
  }
}

/**
 * Lets the synchronous write rules run against a remote store. A run that asked for anything unknown is only a
 * dry run: the caller reads those keys and runs the rules again, in a new view.
 */
export class PostgresWriteView implements WriteView {
  readonly byId: Overlay<EventRow>;
  readonly byAddress: Overlay<EventRow>;
  readonly notes: Overlay<string>;
  readonly inserted: Map<string, NewRow> = new Map();
  readonly removed: EventHead[] = [];
  readonly counters: Counters;

  constructor(
    readSet: ReadSet,
    { head, events, bytes }: Counters,
    readonly sessionKinds: ReadonlySet<number>,
  ) {
    this.byId = new Overlay(readSet.byId);
    this.byAddress = new Overlay(readSet.byAddress);
    this.notes = new Overlay(readSet.notes);
    this.counters = { head, events, bytes };
  }

  get wasDryRun(): boolean {
    return this.byId.unknown.size + this.byAddress.unknown.size + this.notes.unknown.size > 0;
  }

  has(id: string): boolean {
    return this.byId.get(id) !== undefined;
  }

  find(id: string): Held | undefined {
    return this.byId.get(id)?.held;
  }

  holderOf(key: string): Held | undefined {
    return this.byAddress.get(key)?.held;
  }

  note(key: string): string | undefined {
    return this.notes.get(key);
  }

  setNote(key: string, value: string | undefined): void {
    this.notes.changes.set(key, value);
  }

  usedBytes(): number {
    return this.counters.bytes;
  }

  insert(entry: NewEvent): number {
    const row = rowFor(entry, ++this.counters.head, this.sessionKinds);
    this.inserted.set(row.head.id, row);
    this.byId.changes.set(row.head.id, row);
    if (row.address !== undefined) this.byAddress.changes.set(row.address, row);
    this.counters.events += 1;
    this.counters.bytes += row.held.cost;
    return row.head.seq;
  }

  remove({ id }: Held): void {
    const row = this.byId.get(id);
    if (!row) return;
    if (!this.inserted.delete(id)) this.removed.push(row.head);
    this.byId.changes.set(id, undefined);
    if (row.address !== undefined) this.byAddress.changes.set(row.address, undefined);
    this.counters.events -= 1;
    this.counters.bytes -= row.held.cost;
  }
}
