// Answers one filter from the embedded store, in slices of time.

import { type NostrEvent, newestFirst } from '../../../shared/nostr/event.js';
import { type Filter, matchesFilter } from '../../../shared/nostr/filter.js';
import { PRIVATE_KINDS } from '../../../shared/nostr/kinds.js';
import { expiryOf, retentionOf } from '../../../shared/nostr/retention.js';
import type { TimeSlices } from '../../fairness/time-slices.js';
import { DamagedEvent } from '../damaged-event.js';
import { type EventHead, MAX_PAGE_EVENTS, type Match } from '../event-log.js';
import { Prefix } from '../index-keys.js';
import { headMatches, planScan } from '../index-plan.js';
import { entryStart, IndexEntry } from './entries.js';
import { Merge, TermReader } from './merge.js';
import { HEADER_BYTES } from './record.js';
import { factsOf, type LmdbTables, readPlace, readRecord, recordText, sparedSeqs } from './tables.js';

const MAX_RUN_ENTRIES = 1024;
/** The entries that one scan holds in memory, over all of its terms. */
const MAX_BUFFERED_ENTRIES = 32_768;
/** Where the authors of a filter have more kinds than this between them, the whole log is searched instead. */
const MAX_AUTHOR_TERMS = 65_536;
/** A scan that has given way more often than this is a long one. */
const MAX_SHORT_WAITS = 2;
/** Reading the clock costs more than passing over an entry. */
const STEPS_PER_CLOCK_READ = 32;
const AUTHOR: string = Prefix.author('');
const KIND_DIGITS = 4;
const TERMS_PER_READ = 512;

interface ScanSource {
  tables: LmdbTables;
  slices: TimeSlices;
  sessionKinds: ReadonlySet<number>;
}

/** Events of one second whose ids start alike. */
interface Ties {
  unread: [seq: number, kind: number][];
  heads: EventHead[];
}

/** One filter's way through the store, in the order of NIP-01. With `needsIds`, every match is an `EventHead`. */
export class Scan {
  private readonly tables: LmdbTables;
  private readonly spared: ReadonlySet<number>;
  /** Whether the index decides a match without the event being read. */
  private isExact: boolean = true;
  private ties: Ties | undefined;
  /** Where `takeNext` began, if it has given way among an event's thousands of terms. */
  private paused:
    | (Pick<TermReader, 'entries' | 'at' | 'time' | 'idStart'> & { kinds?: Map<number, number> })
    | undefined;
  private waits: number = 0;
  /** Work since the clock was last read. */
  private steps: number = 0;

  constructor(
    private readonly source: ScanSource,
    private readonly filter: Filter,
    private readonly upTo: number,
    private readonly address: string | undefined,
    private readonly needsIds: boolean,
  ) {
    this.tables = source.tables;
    this.spared = sparedSeqs(source.tables);
  }

  pages(): AsyncGenerator<Match[]> {
    return this.filter.ids ? this.byIds(this.filter.ids) : this.byTerms();
  }

  /** Where no event can stand under two of the terms, a count needs no merge, and no object for most entries. */
  async *tally(onPlain: (count: number) => void): AsyncGenerator<Match[]> {
    const { ids, tags, until } = this.filter;
    const terms = ids ? [] : await this.terms();
    if (ids || !this.isExact || (tags.size > 0 && terms.length > 1)) return yield* this.pages();
    const first = until === undefined ? '' : entryStart(until);
    for (const term of terms) {
      const reader = new TermReader(this.tables, term, first, MAX_RUN_ENTRIES, MAX_RUN_ENTRIES);
      for (let hasMore = true; hasMore; ) {
        const page: Match[] = [];
        hasMore = this.tallySome(reader, page, onPlain);
        const isSpent = this.source.slices.isSpent();
        if (page.length > 0 || isSpent) yield page;
        if (isSpent) await this.giveWay();
      }
    }
  }

  /** Says whether the term may have more. */
  private tallySome(reader: TermReader, page: Match[], onPlain: (count: number) => void): boolean {
    const { since = 0 } = this.filter;
    let plain = 0;
    let hasMore = true;
    while (hasMore && page.length < MAX_PAGE_EVENTS && !this.isSpent()) {
      hasMore = reader.advance() && reader.time >= since;
      if (!hasMore) break;
      const { entries, at } = reader;
      const seq = IndexEntry.seq(entries, at);
      const kind = IndexEntry.kind(entries, at);
      if (!this.isWanted(seq, kind)) continue;
      const needsScreening =
        IndexEntry.expires(entries, at) || PRIVATE_KINDS.includes(kind) || this.spared.has(seq);
      const match = needsScreening && this.matchAt(entries, at);
      if (match) page.push(match);
      else if (!needsScreening) plain++;
    }
    onPlain(plain);
    return hasMore;
  }

  private isSpent(): boolean {
    if (++this.steps < STEPS_PER_CLOCK_READ) return false;
    this.steps = 0;
    return this.source.slices.isSpent();
  }

  private giveWay(): Promise<void> {
    return this.source.slices.next(this.address, ++this.waits > MAX_SHORT_WAITS);
  }

  private async *byIds(ids: ReadonlySet<string>): AsyncGenerator<EventHead[]> {
    this.isExact = planScan(this.filter).isExact;
    const heads: EventHead[] = [];
    for (const id of ids) {
      if (this.source.slices.isSpent()) await this.giveWay();
      const place = readPlace(this.tables, id);
      if (!place || !this.isWanted(place.seq, place.kind)) continue;
      const head = this.headOf(place.seq, place.kind, undefined, id);
      if (head && head.id !== id) throw new DamagedEvent(place.seq, id);
      if (head && headMatches(this.filter, head)) heads.push(head);
    }
    heads.sort(newestFirst);
    while (heads.length > 0) yield heads.splice(0, MAX_PAGE_EVENTS);
  }

  private async *byTerms(): AsyncGenerator<Match[]> {
    const { limit = MAX_PAGE_EVENTS, since = 0, until } = this.filter;
    const terms = await this.terms();
    const first = until === undefined ? '' : entryStart(until);
    const maxRun = Math.min(MAX_RUN_ENTRIES, Math.ceil(MAX_BUFFERED_ENTRIES / terms.length));
    const merge = new Merge(since);
    this.steps = STEPS_PER_CLOCK_READ;
    for (const term of terms) {
      if (this.isSpent()) await this.giveWay();
      merge.add(new TermReader(this.tables, term, first, limit + 2, maxRun));
    }

    // One more than the limit tells the caller whether there is more.
    let wanted = Math.min(limit + 1, MAX_PAGE_EVENTS);
    while (merge.top || this.ties) {
      const page = this.nextPage(merge, wanted);
      wanted = page.length < wanted ? wanted - page.length : MAX_PAGE_EVENTS;
      // Even an empty page is handed over, so that a caller who has lost interest can stop.
      yield page;
      if ((merge.top || this.ties) && this.source.slices.isSpent()) await this.giveWay();
    }
  }

  private terms(): string[] | Promise<string[]> {
    const { prefixes, isExact } = planScan(this.filter);
    this.isExact = isExact;
    return prefixes[0]?.startsWith(AUTHOR) ? this.termsOfAuthors(prefixes) : prefixes;
  }

  private async termsOfAuthors(prefixes: readonly string[]): Promise<string[]> {
    const { kinds } = this.filter;
    const terms: string[] = [];
    for (const prefix of prefixes) {
      const firstTerm = Prefix.authorKind(prefix.slice(AUTHOR.length), 0);
      const end = `${firstTerm.slice(0, -KIND_DIGITS)}ffff00`;
      for (let start: string | undefined = firstTerm; start !== undefined; ) {
        if (this.source.slices.isSpent()) await this.giveWay();
        const found: string[] = [];
        for (const [term] of this.tables.newest.range(start, end))
          if (found.push(term) === TERMS_PER_READ) break;
        terms.push(
          ...found.filter((term) => kinds?.has(Number.parseInt(term.slice(-KIND_DIGITS), 16)) ?? true),
        );
        start = found.length < TERMS_PER_READ ? undefined : `${found.at(-1)}00`;
      }
      if (terms.length <= MAX_AUTHOR_TERMS) continue;
      this.isExact = false;
      return [Prefix.time];
    }
    return terms;
  }

  /** Ends early when the time slice does. */
  private nextPage(merge: Merge, wanted: number): Match[] {
    const page: Match[] = [];
    while ((merge.top || this.ties) && page.length < wanted) {
      if (this.ties) this.readTie(this.ties, page);
      else this.takeNext(merge, page);
      if (this.paused || this.isSpent()) break;
    }
    return page;
  }

  /** Takes the entries that the index cannot put in order. As a rule they are one event, under one or more terms. */
  private takeNext(merge: Merge, page: Match[]): void {
    const { entries, at, time, idStart } = this.paused ?? (merge.top as TermReader);
    const [seq, kind] = [IndexEntry.seq(entries, at), IndexEntry.kind(entries, at)];
    let kinds = this.paused?.kinds;
    this.paused = undefined;
    for (let top = merge.advance(); top?.time === time && top.idStart === idStart; top = merge.advance()) {
      const other = IndexEntry.seq(top.entries, top.at);
      if (other !== seq)
        kinds = (kinds ?? new Map([[seq, kind]])).set(other, IndexEntry.kind(top.entries, top.at));
      if (!this.isSpent()) continue;
      this.paused = { entries, at, time, idStart, kinds };
      return;
    }
    if (kinds)
      this.ties = { unread: [...kinds].filter(([seq, kind]) => this.isWanted(seq, kind)), heads: [] };
    if (kinds || !this.isWanted(seq, kind)) return;
    const match = this.matchAt(entries, at);
    if (match) page.push(match);
  }

  private matchAt(entries: Buffer, at: number): Match | undefined {
    const seq = IndexEntry.seq(entries, at);
    const kind = IndexEntry.kind(entries, at);
    const expires = IndexEntry.expires(entries, at);
    if (expires || this.needsIds || !this.isExact || this.spared.has(seq))
      return this.headOf(seq, kind, expires);
    return {
      seq,
      created_at: IndexEntry.time(entries, at),
      kind,
      bytes: IndexEntry.bytes(entries, at),
      expiresAt: undefined,
    };
  }

  /** One at a time, since a stranger can make many large events tie. */
  private readTie({ unread, heads }: Ties, page: Match[]): void {
    const next = unread.pop();
    const head = next && this.headOf(...next);
    if (head) heads.push(head);
    if (next) return;
    for (const sorted of heads.sort(newestFirst)) page.push(sorted);
    this.ties = undefined;
  }

  private isWanted(seq: number, kind: number): boolean {
    return seq <= this.upTo && this.filter.kinds?.has(kind) !== false;
  }

  /** Reads the record. Gives nothing for an event that has been removed, or that the filter turns down. */
  private headOf(seq: number, kind: number, expires?: boolean, knownId?: string): EventHead | undefined {
    const { sessionKinds } = this.source;
    const record = readRecord(this.tables, seq, knownId);
    const isPermanent = retentionOf(kind, sessionKinds) === 'permanent';
    if (!record && isPermanent) throw new DamagedEvent(seq, knownId);
    if (!record) return undefined;
    const bytes = record.length - HEADER_BYTES;
    this.steps += 1 + (bytes >> 8);
    const mayExpire = !isPermanent && (expires ?? recordText(record).includes('["expiration",'));
    const event: NostrEvent | undefined =
      mayExpire || !this.isExact ? JSON.parse(recordText(record)) : undefined;
    if (event && !this.isExact && !matchesFilter(this.filter, event)) return undefined;
    const { id, created_at } = event ?? factsOf(record);
    return { seq, id, created_at, kind, bytes, expiresAt: event && expiryOf(event, sessionKinds) };
  }
}
