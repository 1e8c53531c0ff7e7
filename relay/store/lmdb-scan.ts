import { type Filter, matchesFilter } from '../../shared/filter.js';
import type { EventHead } from './event-log.js';
import { decodeTail, timeKey } from './lmdb-keys.js';
import { planScan } from './lmdb-plan.js';
import { type LmdbTables, readEvent, readTail } from './lmdb-tables.js';
import type { TimeSlices } from './time-slices.js';

const MAX_PAGE_EVENTS = 256;
/** The keys that one scan holds in memory, over all of its ranges. */
const MAX_BUFFERED_KEYS = 8192;

/** Key tails in order, of which `current` is the next. */
interface Source {
  current: string;
  /** Moves on, and says whether there is a `current`. */
  advance(): boolean;
}

/** Reads one index range in growing chunks, so that no cursor stays open between turns. */
class IndexRange implements Source {
  current: string = '';
  private keys: string[] = [];
  private taken: number = 0;
  private start: string | undefined;
  private readonly end: string;

  constructor(
    private readonly tables: LmdbTables,
    private readonly prefix: string,
    filter: Filter,
    private chunk: number,
    private readonly maxChunk: number,
  ) {
    this.start = prefix + timeKey(filter.until ?? Number.POSITIVE_INFINITY);
    this.end = `${prefix}${timeKey(filter.since ?? 0)}${'ff'.repeat(33)}`;
  }

  advance(): boolean {
    if (this.taken === this.keys.length && this.start !== undefined) this.refill(this.start);
    const key = this.keys[this.taken++];
    if (key === undefined) return false;
    this.current = key.slice(this.prefix.length);
    return true;
  }

  private refill(start: string): void {
    const limit = Math.min(this.chunk, this.maxChunk);
    this.keys = [...this.tables.index.getKeys({ start, end: this.end, limit })];
    this.taken = 0;
    this.start = this.keys.length < limit ? undefined : `${this.keys.at(-1)}00`;
    this.chunk = limit * 2;
  }
}

function singleEvent(tables: LmdbTables, id: string): Source {
  return {
    current: '',
    advance(): boolean {
      if (this.current !== '') return false;
      this.current = readTail(tables, id) ?? '';
      return this.current !== '';
    },
  };
}

function sourcesFor(tables: LmdbTables, filter: Filter): { sources: Source[]; isExact: boolean } {
  if (filter.ids) {
    const isExact = !filter.authors && filter.tags.size === 0 && !filter.search;
    return { sources: [...filter.ids].map((id) => singleEvent(tables, id)), isExact };
  }
  const { prefixes, isExact } = planScan(filter);
  const firstChunk = Math.floor((filter.limit ?? MAX_PAGE_EVENTS) / prefixes.length) + 1;
  const maxChunk = Math.min(MAX_PAGE_EVENTS, Math.ceil(MAX_BUFFERED_KEYS / prefixes.length));
  const sources = prefixes.map((prefix) => new IndexRange(tables, prefix, filter, firstChunk, maxChunk));
  return { sources, isExact };
}

/** Keeps `queue` sorted with the source of the newest event last. */
function enqueue(queue: Source[], source: Source): void {
  let low = 0;
  for (let high = queue.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if ((queue[middle] as Source).current > source.current) low = middle + 1;
    else high = middle;
  }
  if (low === queue.length) queue.push(source);
  else queue.splice(low, 0, source);
}

function headMatches(filter: Filter, head: EventHead): boolean {
  if (filter.kinds && !filter.kinds.has(head.kind)) return false;
  return head.created_at >= (filter.since ?? 0) && head.created_at <= (filter.until ?? head.created_at);
}

/** Merges the planned ranges into one stream in the order of NIP-01. */
export async function* scanTables(
  tables: LmdbTables,
  slices: TimeSlices,
  filter: Filter,
  upTo: number,
): AsyncGenerator<EventHead[]> {
  const { sources, isExact } = sourcesFor(tables, filter);
  const queue: Source[] = [];
  for (const source of sources) {
    if (slices.isSpent()) await slices.next();
    if (source.advance()) enqueue(queue, source);
  }

  // One more than the limit tells the caller whether there is more.
  let pageEvents = Math.min((filter.limit ?? MAX_PAGE_EVENTS) + 1, MAX_PAGE_EVENTS);
  let page: EventHead[] = [];
  let previous = '';
  for (let source = queue.pop(); source; source = queue.pop()) {
    const tail = source.current;
    // An event with two of the asked tag values stands in two ranges.
    const head = tail === previous ? undefined : decodeTail(tail);
    previous = tail;
    if (head && head.seq <= upTo && headMatches(filter, head)) {
      const event = isExact ? undefined : readEvent(tables, head.seq);
      if (isExact || (event && matchesFilter(filter, event))) page.push(head);
    }
    if (page.length === pageEvents || slices.isSpent()) {
      // Even an empty page is handed over, so that a caller who has lost interest can stop.
      yield page;
      pageEvents = page.length === pageEvents ? MAX_PAGE_EVENTS : pageEvents - page.length;
      page = [];
      if (slices.isSpent()) await slices.next();
    }
    if (source.advance()) enqueue(queue, source);
  }
  if (page.length > 0) yield page;
}
