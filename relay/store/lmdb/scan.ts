import { newestFirst } from '../../../shared/nostr/event.js';
import { type Filter, matchesFilter } from '../../../shared/nostr/filter.js';
import type { TimeSlices } from '../../time-slices.js';
import type { EventHead } from '../event-log.js';
import { decodeKey, decodeTail, timeKey } from '../index-keys.js';
import { headMatches, isExactById, planScan } from '../index-plan.js';
import { type LmdbTables, readEvent, readTail } from './tables.js';

const MAX_PAGE_EVENTS = 256;
/** The keys that one scan holds in memory, over all of its ranges. */
const MAX_BUFFERED_KEYS = 8192;
/** A scan that has given way more often than this is a long one. */
const MAX_SHORT_WAITS = 2;
/** Reading the clock costs as much as passing over a key. */
const KEYS_PER_CLOCK_READ = 32;

/** Gives the heads of one index range in order, then nothing. */
interface Source {
  next(): EventHead | undefined;
}

interface Queued {
  head: EventHead;
  source: Source;
}

/** Reads one index range in growing chunks, so that no cursor stays open between turns. */
class IndexRange implements Source {
  private heads: EventHead[] = [];
  private taken: number = 0;

  constructor(
    private readonly tables: LmdbTables,
    private readonly prefix: string,
    private start: string | undefined,
    private readonly since: number,
    private chunk: number,
    private readonly maxChunk: number,
  ) {}

  next(): EventHead | undefined {
    if (this.taken === this.heads.length && this.start !== undefined) this.refill(this.start);
    return this.heads[this.taken++];
  }

  // The end is looked for here, since handing lmdb a second key adds a third to the cost of a seek.
  private refill(start: string): void {
    const limit = Math.min(this.chunk, this.maxChunk);
    this.chunk = limit * 2;
    this.heads = [];
    this.taken = 0;
    this.start = undefined;
    for (const key of this.tables.index.getKeys({ start })) {
      if (key.slice(0, this.prefix.length) !== this.prefix) return;
      const head = decodeKey(key, this.prefix.length);
      if (head.created_at < this.since) return;
      if (this.heads.push(head) < limit) continue;
      this.start = `${key}00`;
      return;
    }
  }
}

function singleEvent(tables: LmdbTables, id: string): Source {
  let isRead = false;
  return {
    next(): EventHead | undefined {
      const tail = isRead ? undefined : readTail(tables, id);
      isRead = true;
      return tail === undefined ? undefined : decodeTail(tail);
    },
  };
}

function sourcesFor(tables: LmdbTables, filter: Filter): { sources: Source[]; isExact: boolean } {
  if (filter.ids) {
    return { sources: [...filter.ids].map((id) => singleEvent(tables, id)), isExact: isExactById(filter) };
  }
  const { prefixes, isExact } = planScan(filter);
  const firstChunk = Math.floor((filter.limit ?? MAX_PAGE_EVENTS) / prefixes.length) + 1;
  const maxChunk = Math.min(MAX_PAGE_EVENTS, Math.ceil(MAX_BUFFERED_KEYS / prefixes.length));
  const newest = filter.until === undefined ? '' : timeKey(filter.until);
  const sources = prefixes.map(
    (prefix) => new IndexRange(tables, prefix, prefix + newest, filter.since ?? 0, firstChunk, maxChunk),
  );
  return { sources, isExact };
}

/** Keeps `queue` sorted with the source of the newest event last. */
function enqueue(queue: Queued[], source: Source): void {
  const head = source.next();
  if (!head) return;
  let low = 0;
  for (let high = queue.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (newestFirst((queue[middle] as Queued).head, head) > 0) low = middle + 1;
    else high = middle;
  }
  if (low === queue.length) queue.push({ head, source });
  else queue.splice(low, 0, { head, source });
}

/** Merges the planned ranges into one stream in the order of NIP-01. */
export async function* scanTables(
  tables: LmdbTables,
  slices: TimeSlices,
  filter: Filter,
  upTo: number,
  address: string | undefined,
): AsyncGenerator<EventHead[]> {
  const { sources, isExact } = sourcesFor(tables, filter);
  const queue: Queued[] = [];
  let waits = 0;
  for (const source of sources) {
    if (slices.isSpent()) await slices.next(address, ++waits > MAX_SHORT_WAITS);
    enqueue(queue, source);
  }

  // One more than the limit tells the caller whether there is more.
  let pageEvents = Math.min((filter.limit ?? MAX_PAGE_EVENTS) + 1, MAX_PAGE_EVENTS);
  let page: EventHead[] = [];
  let previousSeq = 0;
  for (let keys = 1; queue.length > 0; keys++) {
    const { head, source } = queue.pop() as Queued;
    // An event with two of the asked tag values stands in two ranges.
    if (head.seq !== previousSeq && head.seq <= upTo && headMatches(filter, head)) {
      const event = isExact ? undefined : readEvent(tables, head.seq);
      if (isExact || (event && matchesFilter(filter, event))) page.push(head);
    }
    previousSeq = head.seq;
    if (page.length === pageEvents || ((!isExact || keys % KEYS_PER_CLOCK_READ === 0) && slices.isSpent())) {
      // Even an empty page is handed over, so that a caller who has lost interest can stop.
      yield page;
      pageEvents = page.length === pageEvents ? MAX_PAGE_EVENTS : pageEvents - page.length;
      page = [];
      if (slices.isSpent()) await slices.next(address, ++waits > MAX_SHORT_WAITS);
    }
    enqueue(queue, source);
  }
  if (page.length > 0) yield page;
}
