// Judges single entries of the tables. Each call is synchronous, so it sees one state of the store.

import { parseJson } from '../../../../shared/json.js';
import { newestFirst, parseEvent } from '../../../../shared/nostr/event.js';
import { retentionOf } from '../../../../shared/nostr/retention.js';
import type { NewEvent } from '../../event-log.js';
import type { IndexFault } from '../../index-audit.js';
import { addressKey, storageCost } from '../../write-view.js';
import { bytesOf, ENTRY_BYTES, EXPIRY_TERM, IndexEntry, type Postings, postingsOf } from '../entries.js';
import {
  boundOf,
  decodeBlock,
  hasEntry,
  lastEntry,
  newestBlock,
  type OlderBlock,
  termOfBound,
  withoutEntry,
} from '../postings.js';
import { decodeRecord, HEADER_BYTES } from '../record.js';
import {
  DISCARDED,
  decodeHolder,
  encodeHolder,
  encodePlace,
  factsOf,
  knownPlace,
  type LmdbTables,
  markRemoved,
  recordText,
  soundRecord,
} from '../tables.js';
import type { LmdbWriteView } from '../write-view.js';

export interface Finding {
  fault: IndexFault;
  /** Holds only inside the write transaction that made the finding. A loss has none. */
  fix?(view: LmdbWriteView): void;
}

/** All that the tables should say of one stored event. */
export interface Expected extends NewEvent {
  seq: number;
  postings: Postings;
  address: string | undefined;
  cost: number;
}

export type IndexTable = 'newest' | 'older';
export interface FoundBlock extends OlderBlock {
  term: string;
}

function finding(problem: IndexFault['problem'], detail: string, fix: Finding['fix']): Finding {
  return { fault: { problem, detail }, fix };
}

export class Inspector {
  /** Permanent events whose records are gone. What points at them is the evidence, and stays. */
  readonly lostSeqs: Set<number> = new Set();

  constructor(
    private readonly tables: LmdbTables,
    private readonly sessionKinds: ReadonlySet<number>,
  ) {}

  /** A damaged record says nothing of what its entries should be, so they are left as they are. */
  expectedOf(seq: number): Expected | 'absent' | 'damaged' {
    const record = soundRecord(this.tables, seq);
    if (!record) return this.tables.events.doesExist(seq) ? 'damaged' : 'absent';
    const json = recordText(record);
    const event = parseEvent(parseJson(json));
    if (!('id' in event)) return 'damaged';
    const postings = postingsOf(event, seq, record.length - HEADER_BYTES);
    const address = addressKey(event, this.sessionKinds);
    return { seq, event, json, postings, address, cost: storageCost({ event, json }) };
  }

  isPermanent(kind: number): boolean {
    return retentionOf(kind, this.sessionKinds) === 'permanent';
  }

  /** Each term once. An event stored before its kind was declared a session kind may also keep its expiry. */
  requiredOf({ event, postings: { terms, entry, expiry } }: Expected): Map<string, string> {
    const required = new Map(terms.map((term) => [term, entry]));
    return expiry && !this.isPermanent(event.kind) ? required.set(EXPIRY_TERM, expiry) : required;
  }

  /** Looking up every term takes many times longer than the rest, so the caller says whether that is needed. */
  ofEvent(expected: Expected, looksUpTerms: boolean): Finding | undefined {
    const { ids, addresses } = this.tables;
    const { seq, event, address, cost } = expected;
    const place = encodePlace({ seq, kind: event.kind, cost });
    const lacksId = !ids.find(event.id).value?.equals(place);
    const lacksAddress = address !== undefined && this.holderOf(address) !== event.id;
    const surplus = lacksId || lacksAddress ? this.surplusBeside(expected) : undefined;
    const required = looksUpTerms || lacksId || lacksAddress ? [...this.requiredOf(expected)] : [];
    const lacking = required.filter(([term, entry]) => !hasEntry(this.tables, term, entry));
    const count = lacking.length + Number(lacksId) + Number(lacksAddress);
    if (count === 0) return undefined;
    const detail = surplus
      ? `event ${surplus.event.id} is stored twice, or beside the version that replaced it`
      : `event ${event.id} lacks ${count} of its index entries`;
    return finding(surplus ? 'stray' : 'missing', detail, (view) => {
      if (surplus) view.erase(surplus, surplus.seq);
      if (surplus === expected) return;
      ids.mend(event.id, place);
      if (address !== undefined) addresses.mend(address, encodeHolder(event));
      for (const [term, entry] of lacking) view.index.add(term, entry);
    });
  }

  /** A sound record under another key than its seq. */
  ofMisplaced(key: number): Finding | undefined {
    const { events } = this.tables;
    const bytes = events.get(key);
    const record = bytes && decodeRecord(bytes);
    if (!bytes || record?.type !== 'event' || record.seq === key) return undefined;
    return finding('missing', `record ${record.seq} stands under the number ${key}`, () => {
      events.removeSync(key);
      if (!events.doesExist(record.seq)) events.putSync(record.seq, bytes);
    });
  }

  ofId(id: string): Finding | undefined {
    if (!this.tables.ids.find(id).value) return undefined;
    const place = knownPlace(this.tables, id);
    const record = place && soundRecord(this.tables, place.seq);
    if (record && factsOf(record).id === id) return undefined;
    if (place && !record && !this.tables.meta.doesExist(DISCARDED + place.seq)) {
      const { seq, kind } = place;
      if (this.tables.events.doesExist(seq)) return undefined;
      if (this.isPermanent(kind)) {
        this.lostSeqs.add(seq);
        return { fault: { problem: 'lost', seq, id, detail: `event ${id} of kind ${kind} is lost` } };
      }
    }
    return finding('stray', `the entry for the id ${id} points at no such event`, () => {
      this.tables.ids.mend(id, undefined);
      if (place && !record) markRemoved(this.tables, place.seq);
    });
  }

  ofAddress(address: string): Finding | undefined {
    const id = this.holderOf(address);
    if (id === undefined) return undefined;
    const found = this.named(id);
    if (found === 'damaged' || (found !== 'absent' && found.address === address)) return undefined;
    const detail = `the address with digest ${address} names no event of that address`;
    return finding('stray', detail, () => this.tables.addresses.mend(address, undefined));
  }

  block(table: IndexTable, key: string): FoundBlock | undefined {
    const { value, isSound } = this.tables[table].find(key);
    return (
      value && { key, term: table === 'newest' ? key : termOfBound(key), ...decodeBlock(value, isSound) }
    );
  }

  /** A block that no scan would find in its place is dropped, and its events then lack entries. */
  ofBlock(table: IndexTable, block: FoundBlock): Finding | undefined {
    if (table === 'newest' || this.isInPlace(block)) return undefined;
    return finding('stray', 'a block of the index is out of place', (view) => {
      // Older blocks outlive a lost first one, which they refill.
      const isFirstLost = newestBlock(this.tables, block.term).entries === '';
      const emptied = { ...block, entries: '', hasOlder: true, isSound: false };
      this.rewrite(view, isFirstLost ? 'newest' : table, emptied);
    });
  }

  ofEntries(table: IndexTable, block: FoundBlock, isSuspect: (seq: number) => boolean): Finding | undefined {
    let kept = block.entries;
    const seqs: number[] = [];
    for (let at = 0; at < block.entries.length; at += ENTRY_BYTES) {
      const entry = block.entries.slice(at, at + ENTRY_BYTES);
      const seq = IndexEntry.seq(bytesOf(entry), 0);
      if (!isSuspect(seq) || this.belongs(block.term, entry, seq)) continue;
      kept = withoutEntry(kept, entry);
      seqs.push(seq);
    }
    if (seqs.length === 0) return undefined;
    const detail = `an index entry for record ${seqs.join(', ')} matches no stored event`;
    return finding('stray', detail, (view) => this.rewrite(view, table, { ...block, entries: kept }));
  }

  private rewrite(view: LmdbWriteView, table: IndexTable, block: FoundBlock): void {
    if (table === 'newest') view.index.putNewest(block.term, block);
    else view.index.putOlder(block.term, block);
  }

  private isInPlace({ key, term, entries }: FoundBlock): boolean {
    const newest = newestBlock(this.tables, term);
    if (!newest.hasOlder || entries <= lastEntry(newest)) return false;
    const [reached] = this.tables.older.table.getKeys({ start: boundOf(term, entries), limit: 1 });
    return reached === key && boundOf(term, lastEntry({ entries })) <= key;
  }

  private belongs(term: string, entry: string, seq: number): boolean {
    const found = this.expectedOf(seq);
    if (typeof found === 'string') return found === 'damaged' || this.lostSeqs.has(seq);
    const { postings } = found;
    return term === EXPIRY_TERM
      ? entry === postings.expiry
      : entry === postings.entry && postings.terms.includes(term);
  }

  private holderOf(address: string): string | undefined {
    return decodeHolder(this.tables.addresses.find(address).value)?.id;
  }

  private named(id: string | undefined): ReturnType<Inspector['expectedOf']> {
    const place = id?.length === 64 ? knownPlace(this.tables, id) : undefined;
    return place ? this.expectedOf(place.seq) : 'absent';
  }

  /** While an entry was lost, a write may have kept what it would otherwise have turned down or replaced. */
  private surplusBeside(expected: Expected): Expected | undefined {
    const { seq, event, address } = expected;
    const twin = this.named(event.id);
    if (typeof twin === 'object' && twin.seq !== seq && twin.event.id === event.id) {
      // Of two copies whose signatures differ, one may be damaged: the later was checked more recently.
      return twin.seq > seq ? expected : twin;
    }
    const holder = address === undefined ? 'absent' : this.named(this.holderOf(address));
    if (typeof holder !== 'object' || holder.address !== address || holder.event.id === event.id)
      return undefined;
    return newestFirst(holder.event, event) < 0 ? expected : holder;
  }
}
