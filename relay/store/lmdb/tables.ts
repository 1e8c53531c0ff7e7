import type { Database, RootDatabase } from 'lmdb';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import type { Counters, NewEvent } from '../event-log.js';
import { decodeTail, encodeTail, HEX_KEYS, indexKeys } from '../index-keys.js';
import { addressKey, type Held, headFor, heldOf, storageCost, type WriteView } from '../write-view.js';

/** `events`, `notes` and `meta` are the truth. The others can be rebuilt from `events`. */
export interface LmdbTables {
  root: RootDatabase;
  /** seq → JSON */
  events: Database<string, number>;
  /** id → key tail */
  ids: Database<Buffer, string>;
  /** address digest → id */
  addresses: Database<string, string>;
  /** Keys only. */
  index: Database<Buffer, string>;
  notes: Database<string, string>;
  /** `settings` and `counters`, as JSON. */
  meta: Database<string, string>;
}

const NO_VALUE: Buffer = Buffer.alloc(0);

export function openTables(root: RootDatabase): LmdbTables {
  // lmdb takes this option for any table, though its types list it only for the root.
  const hexKeys = { keyEncoder: HEX_KEYS };
  return {
    root,
    events: root.openDB({ name: 'events', encoding: 'string' }),
    ids: root.openDB({ name: 'ids', encoding: 'binary', ...hexKeys }),
    addresses: root.openDB({ name: 'addresses', encoding: 'string', ...hexKeys }),
    index: root.openDB({ name: 'index', encoding: 'binary', ...hexKeys }),
    notes: root.openDB({ name: 'notes', encoding: 'string' }),
    meta: root.openDB({ name: 'meta', encoding: 'string' }),
  };
}

export function readCounters(tables: LmdbTables): Counters {
  const stored = tables.meta.get('counters');
  return stored === undefined ? { head: 0, events: 0, bytes: 0 } : JSON.parse(stored);
}

export function readTail(tables: LmdbTables, id: string): string | undefined {
  return tables.ids.getBinary(id)?.toString('hex');
}

export function readEvent(tables: LmdbTables, seq: number): NostrEvent | undefined {
  const json = tables.events.get(seq);
  return json === undefined ? undefined : JSON.parse(json);
}

/** Lives inside one write transaction, and must be ended with `saveCounters`. */
export class LmdbWriteView implements WriteView {
  private readonly counters: Counters;

  constructor(
    private readonly tables: LmdbTables,
    readonly sessionKinds: ReadonlySet<number>,
  ) {
    this.counters = readCounters(tables);
  }

  has(id: string): boolean {
    return this.tables.ids.doesExist(id);
  }

  find(id: string): Held | undefined {
    const tail = readTail(this.tables, id);
    const json = tail === undefined ? undefined : this.tables.events.get(decodeTail(tail).seq);
    return json === undefined ? undefined : heldOf({ event: JSON.parse(json), json });
  }

  holderOf(key: string): Held | undefined {
    const id = this.tables.addresses.get(key);
    return id === undefined ? undefined : this.find(id);
  }

  note(key: string): string | undefined {
    return this.tables.notes.get(key);
  }

  setNote(key: string, value: string): void {
    this.tables.notes.putSync(key, value);
  }

  usedBytes(): number {
    return this.counters.bytes;
  }

  insert(entry: NewEvent): void {
    const { event, json } = entry;
    const head = headFor(entry, ++this.counters.head, this.sessionKinds);
    this.tables.events.putSync(head.seq, json);
    this.tables.ids.putSync(event.id, Buffer.from(encodeTail(head), 'hex'));
    for (const key of indexKeys(event, head)) this.tables.index.putSync(key, NO_VALUE);
    const address = addressKey(event, this.sessionKinds);
    if (address !== undefined) this.tables.addresses.putSync(address, event.id);
    this.counters.events += 1;
    this.counters.bytes += storageCost(entry);
  }

  remove({ id, cost }: Held): void {
    const tail = readTail(this.tables, id);
    if (tail === undefined) return;
    const head = decodeTail(tail);
    const event = readEvent(this.tables, head.seq) as NostrEvent;
    this.tables.events.removeSync(head.seq);
    this.tables.ids.removeSync(event.id);
    for (const key of indexKeys(event, head)) this.tables.index.removeSync(key);
    const address = addressKey(event, this.sessionKinds);
    if (address !== undefined) this.tables.addresses.removeSync(address);
    this.counters.events -= 1;
    this.counters.bytes -= cost;
  }

  saveCounters(): void {
    this.tables.meta.putSync('counters', JSON.stringify(this.counters));
  }
}
