// What the write rules see of the embedded store, and how an event goes into its tables.

import { Failure } from '../../../shared/failure.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { retentionOf } from '../../../shared/nostr/retention.js';
import type { Counters, NewEvent } from '../event-log.js';
import { addressKey, type Held, heldOf, storageCost, type WriteView } from '../write-view.js';
import { type Chain, damagedTable, isInGapOf, type Slot, soundValue } from './chain.js';
import { EXPIRY_TERM, postingsOf } from './entries.js';
import { PostingsWriter } from './postings.js';
import { encodeNote, encodeRecord, HEADER_BYTES } from './record.js';
import {
  CHAINS,
  decodeHolder,
  decodeNote,
  encodeHolder,
  encodePlace,
  factsOf,
  knownPlace,
  type LmdbTables,
  markRemoved,
  markSpared,
  noteKey,
  readCounters,
  readPlace,
  recordText,
  soundRecord,
  writeCounters,
} from './tables.js';
import { WriteCursor } from './write-cursor.js';

const AT_THE_END = { append: true } as const;
const MAX_NOTE_GAPS = 4;

/**
 * Lives inside one write transaction, and must be ended with `finish`. An event whose record is damaged is held but
 * cannot be found, so it is never removed by the way, and never fails the other writes of a batch. Where an id,
 * an address or a note cannot be looked up, the write fails: it might break a seal or bring back what was deleted.
 */
export class LmdbWriteView implements WriteView {
  readonly counters: Counters;
  readonly index: PostingsWriter;
  /** The number that an event had, between `takeOut` and its `insert`. */
  private readonly formerSeqs: Map<string, number> = new Map();
  /** The place of the id that `has` has just looked up, which spares `put` the search. */
  private lastId: Slot | undefined;
  /** Every event asks for notes that are absent, and most of those fall into the same few gaps. */
  private readonly noteGaps: Slot[] = [];
  /** The moves of a game all use the same few notes, so each is read once, and written once at the end. */
  private readonly notes: Map<string, string | undefined> = new Map();
  /** The head of the log when each was last set. */
  private readonly changedAt: Map<string, number> = new Map();

  constructor(
    private readonly tables: LmdbTables,
    readonly sessionKinds: ReadonlySet<number>,
    private readonly isRepair: boolean,
  ) {
    this.counters = readCounters(tables);
    this.index = new PostingsWriter(tables, isRepair);
  }

  has(id: string): boolean {
    const slot = this.tables.ids.find(id);
    if (!slot.isSound) throw damagedTable(this.tables.ids);
    this.lastId = slot;
    return slot.value !== undefined;
  }

  find(id: string): Held | undefined {
    const place = readPlace(this.tables, id);
    const record = place && soundRecord(this.tables, place.seq);
    if (place && !record) markSpared(this.tables, place.seq);
    const facts = record && factsOf(record);
    if (!place || !record || facts?.id !== id) return undefined;
    if (facts.kind !== Kind.giftWrap) return { ...facts, cost: place.cost };
    const json = recordText(record);
    return heldOf({ event: JSON.parse(json), json });
  }

  holderOf(key: string): Held | undefined {
    const holder = decodeHolder(soundValue(this.tables.addresses, key));
    const place = holder && readPlace(this.tables, holder.id);
    // A damaged version cannot be removed, so it frees no room.
    return place && (this.find(holder.id) ?? { ...holder, pubkey: '', kind: place.kind, cost: 0 });
  }

  note(key: string): string | undefined {
    if (!this.notes.has(key)) this.notes.set(key, this.storedNote(noteKey(key)));
    return this.notes.get(key);
  }

  setNote(key: string, value: string | undefined): void {
    this.notes.set(key, value);
    this.changedAt.set(key, this.counters.head);
  }

  usedBytes(): number {
    return this.counters.bytes;
  }

  insert(entry: NewEvent): number {
    const former = this.formerSeqs.get(entry.event.id);
    const seq = former ?? ++this.counters.head;
    this.put(entry, seq, former === undefined);
    return seq;
  }

  /** Stores an event under a given number. Only a new one takes the end of the log. */
  put(entry: NewEvent, seq: number, isAtTheEnd: boolean): void {
    const { event } = entry;
    const { events, ids, addresses } = this.tables;
    const record = encodeRecord('event', seq, entry.json);
    // lmdb answers whether it has written, though its types do not say so.
    if (!(events.putSync(seq, record, isAtTheEnd ? AT_THE_END : {}) as unknown)) {
      throw new Failure(
        'failed',
        `the log is said to end before record ${seq}, and does not; run "rulekeep check --repair"`,
      );
    }
    if (!isAtTheEnd) markRemoved(this.tables, seq, false);
    const cost = storageCost(entry);
    this.set(ids, event.id, encodePlace({ seq, kind: event.kind, cost }));
    const postings = postingsOf(event, seq, record.length - HEADER_BYTES);
    for (const term of postings.terms) this.index.add(term, postings.entry);
    if (postings.expiry && retentionOf(event.kind, this.sessionKinds) !== 'permanent') {
      this.index.add(EXPIRY_TERM, postings.expiry);
    }
    const address = addressKey(event, this.sessionKinds);
    if (address !== undefined) this.set(addresses, address, encodeHolder(event));
    this.counters.events += 1;
    this.counters.bytes += cost;
  }

  remove({ id }: Held): void {
    const place = readPlace(this.tables, id);
    const record = place && soundRecord(this.tables, place.seq);
    if (!record) return;
    const json = recordText(record);
    this.erase({ event: JSON.parse(json), json }, place.seq);
  }

  /** Removes what is left of a stored event, given a sound copy. If that is inserted next, it keeps its number. */
  takeOut(entry: NewEvent): void {
    const { id } = entry.event;
    const place = readPlace(this.tables, id);
    // An entry that is itself damaged may name another event's record.
    if (place && (!soundRecord(this.tables, place.seq) || this.find(id)) && place.seq <= this.counters.head) {
      this.erase(entry, place.seq);
      this.formerSeqs.set(id, place.seq);
    }
    this.set(this.tables.ids, id, undefined);
  }

  /** Removes an event from under a given number. Its id and address stay if they name another record. */
  erase(entry: NewEvent, seq: number): void {
    const { event } = entry;
    const { events, ids, addresses } = this.tables;
    events.removeSync(seq);
    markRemoved(this.tables, seq);
    const postings = postingsOf(event, seq, Buffer.byteLength(entry.json));
    for (const term of new Set(postings.terms.sort())) this.index.remove(term, postings.entry);
    if (postings.expiry) this.index.remove(EXPIRY_TERM, postings.expiry);
    this.counters.events -= 1;
    this.counters.bytes -= storageCost(entry);
    if (knownPlace(this.tables, event.id)?.seq !== seq) return;
    this.set(ids, event.id, undefined);
    const address = addressKey(event, this.sessionKinds);
    if (address !== undefined && decodeHolder(addresses.find(address).value)?.id === event.id)
      this.set(addresses, address, undefined);
  }

  finish(): void {
    this.index.flush();
    for (const [key, head] of this.changedAt) {
      const value = this.notes.get(key);
      this.set(this.tables.notes, noteKey(key), value === undefined ? value : encodeNote(head, key, value));
    }
    writeCounters(this.tables, this.counters);
  }

  private storedNote(stored: string): string | undefined {
    if (this.noteGaps.some((gap) => isInGapOf(gap, stored))) return undefined;
    const slot = this.tables.notes.find(stored);
    if (!slot.isSound) throw damagedTable(this.tables.notes);
    if (slot.value) return decodeNote(slot.value)[1];
    if (this.noteGaps.length < MAX_NOTE_GAPS) this.noteGaps.push(slot);
    return undefined;
  }

  private set(chain: Chain, key: string, value: Buffer | undefined): void {
    const isIds = chain === this.tables.ids;
    if (this.isRepair) chain.mend(key, value);
    else chain.set(key, value, isIds && this.lastId?.key === key ? this.lastId : undefined);
    if (isIds) this.lastId = undefined;
  }
}

/** Call inside a write transaction. */
export function withView<T>(
  tables: LmdbTables,
  sessionKinds: ReadonlySet<number>,
  change: (view: LmdbWriteView) => T,
  isRepair: boolean = false,
): T {
  const chains = CHAINS.map((name) => tables[name]);
  for (const chain of chains) chain.cursor = new WriteCursor(chain.table);
  try {
    const view = new LmdbWriteView(tables, sessionKinds, isRepair);
    const result = change(view);
    view.finish();
    return result;
  } finally {
    for (const chain of chains) {
      chain.cursor?.close();
      chain.cursor = undefined;
    }
  }
}
