import { Failure } from '../../../shared/failure.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { retentionOf } from '../../../shared/nostr/retention.js';
import type { Counters, NewEvent } from '../event-log.js';
import { addressKey, type Held, heldOf, storageCost, type WriteView } from '../write-view.js';
import { EXPIRY_TERM, postingsOf } from './entries.js';
import { PostingsWriter } from './postings.js';
import { encodeNote, encodeRecord, HEADER_BYTES } from './record.js';
import {
  encodePlace,
  factsOf,
  type LmdbTables,
  noteValue,
  peek,
  readCounters,
  readPlace,
  soundRecord,
  textOf,
  writeCounters,
} from './tables.js';

const AT_THE_END = { append: true } as const;

/**
 * Lives inside one write transaction, and must be ended with `finish`. An event whose record is damaged is held but
 * cannot be found, so it is never removed by the way, and never fails the other writes of a batch.
 */
export class LmdbWriteView implements WriteView {
  readonly counters: Counters;
  readonly index: PostingsWriter;
  /** The number that an event had, between `takeOut` and its `insert`. */
  private readonly formerSeqs: Map<string, number> = new Map();

  constructor(
    private readonly tables: LmdbTables,
    readonly sessionKinds: ReadonlySet<number>,
  ) {
    this.counters = readCounters(tables);
    this.index = new PostingsWriter(tables);
  }

  has(id: string): boolean {
    return this.tables.ids.doesExist(id);
  }

  find(id: string): Held | undefined {
    const place = readPlace(this.tables, id);
    const record = place && soundRecord(this.tables, place.seq);
    const facts = record && factsOf(record);
    if (!place || !record || facts?.id !== id) return undefined;
    if (facts.kind !== Kind.giftWrap) return { ...facts, cost: place.cost };
    const json = textOf(record);
    return heldOf({ event: JSON.parse(json), json });
  }

  holderOf(key: string): Held | undefined {
    const id = this.tables.addresses.get(key)?.toString('hex');
    return id ? this.find(id) : undefined;
  }

  note(key: string): string | undefined {
    const record = peek(this.tables.notes, key);
    // A damaged note still says that its key was noted, which is all that most notes say.
    return record && (noteValue(record) ?? '');
  }

  setNote(key: string, value: string): void {
    this.tables.notes.putSync(key, encodeNote(this.counters.head, key, value));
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
    const cost = storageCost(entry);
    ids.putSync(event.id, encodePlace({ seq, kind: event.kind, cost }));
    const postings = postingsOf(event, seq, record.length - HEADER_BYTES);
    for (const term of postings.terms) this.index.add(term, postings.entry);
    if (postings.expiry && retentionOf(event.kind, this.sessionKinds) !== 'permanent') {
      this.index.add(EXPIRY_TERM, postings.expiry);
    }
    const address = addressKey(event, this.sessionKinds);
    if (address !== undefined) addresses.putSync(address, Buffer.from(event.id, 'hex'));
    this.counters.events += 1;
    this.counters.bytes += cost;
  }

  remove({ id }: Held): void {
    const place = readPlace(this.tables, id);
    const record = place && soundRecord(this.tables, place.seq);
    if (!record) return;
    const json = textOf(record);
    this.erase({ event: JSON.parse(json), json }, place.seq);
  }

  /** Removes what is left of a stored event, given a sound copy. If that is inserted next, it keeps its number. */
  takeOut(entry: NewEvent): void {
    const { id } = entry.event;
    const place = readPlace(this.tables, id);
    // An entry that is itself damaged may name another event's record.
    if (place && (this.find(id) || !soundRecord(this.tables, place.seq)) && place.seq <= this.counters.head) {
      this.erase(entry, place.seq);
      this.formerSeqs.set(id, place.seq);
    }
    this.tables.ids.removeSync(id);
  }

  /** Removes an event from under a given number. Its id and address stay if they name another record. */
  erase(entry: NewEvent, seq: number): void {
    const { event } = entry;
    const { events, ids, addresses } = this.tables;
    events.removeSync(seq);
    const postings = postingsOf(event, seq, Buffer.byteLength(entry.json));
    for (const term of new Set(postings.terms)) this.index.remove(term, postings.entry);
    if (postings.expiry) this.index.remove(EXPIRY_TERM, postings.expiry);
    this.counters.events -= 1;
    this.counters.bytes -= storageCost(entry);
    if (readPlace(this.tables, event.id)?.seq !== seq) return;
    ids.removeSync(event.id);
    const address = addressKey(event, this.sessionKinds);
    if (address !== undefined && addresses.get(address)?.toString('hex') === event.id)
      addresses.removeSync(address);
  }

  finish(): void {
    this.index.flush();
    writeCounters(this.tables, this.counters);
  }
}

/** Call inside a write transaction. */
export function withView<T>(
  tables: LmdbTables,
  sessionKinds: ReadonlySet<number>,
  change: (view: LmdbWriteView) => T,
): T {
  const view = new LmdbWriteView(tables, sessionKinds);
  const result = change(view);
  view.finish();
  return result;
}
