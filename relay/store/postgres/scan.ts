// Answers filters from PostgreSQL, a bounded number of keys at a time.

import { type Filter, matchesFilter } from '../../../shared/nostr/filter.js';
import { retentionOf } from '../../../shared/nostr/retention.js';
import { hexList, type Sql } from '../../../shared/sql.js';
import { DamagedEvent } from '../damaged-event.js';
import { type EventHead, MAX_PAGE_EVENTS } from '../event-log.js';
import { decodeTail, encodeTail, Prefix, timeKey } from '../index-keys.js';
import { headMatches, planScan } from '../index-plan.js';
import { MAX_READ_BYTES, portionsOf } from '../queries.js';
import { soundRows, TEXT_COLUMNS, type TextRow } from './damage.js';
import { HEAD_COLUMNS, type HeadRow, headOf } from './schema.js';
import { arrayOf } from './writes.js';

const MAX_CHUNK_KEYS = 1024;
/** The keys that one scan holds in memory over all of its ranges, beyond two for each. */
const MAX_BUFFERED_KEYS = 8192;

/** More would make a statement that other readers wait long for. */
const MAX_RANGES_PER_READ = 1024;

const READ_RANGES = `SELECT array_to_string(ARRAY(
    SELECT encode(key, 'hex') FROM rulekeep_index
    WHERE key >= decode(start, 'hex') AND key < decode(stop, 'hex') ORDER BY key LIMIT most
  ), ',') AS keys
  FROM unnest($1::text[], $2::text[], $3::int[]) WITH ORDINALITY AS range(start, stop, most, place) ORDER BY place`;
const FIND_HEADS = `SELECT ${HEAD_COLUMNS} FROM rulekeep_events e WHERE e.id = ANY (${hexList('$1')})`;
const READ_EVENTS = `SELECT ${TEXT_COLUMNS} FROM rulekeep_events WHERE seq = ANY ($1::bigint[])`;

export interface KeyRange {
  start: string;
  end: string;
  limit: number;
}

interface Cursor {
  prefix: string;
  /** Absent once the range has been read to its end. */
  start: string | undefined;
  end: string;
  chunk: number;
  /** Read and not yet handed on. */
  tails: string[];
}

/** The first keys of each range, in one round trip. */
export async function readRanges(sql: Sql, ranges: readonly KeyRange[]): Promise<string[][]> {
  const columns = (['start', 'end', 'limit'] as const).map((name) =>
    arrayOf(ranges.map((range) => range[name])),
  );
  const rows = await sql.query<{ keys: string }>(READ_RANGES, columns);
  return rows.map(({ keys }) => (keys === '' ? [] : keys.split(',')));
}

export async function readEvents(sql: Sql, seqs: readonly number[]): Promise<TextRow[]> {
  if (seqs.length === 0) return [];
  const rows = await sql.query<TextRow>(READ_EVENTS, [arrayOf(seqs)]);
  const bySeq = new Map(rows.map((row) => [row.seq, row]));
  return seqs.flatMap((seq) => bySeq.get(seq) ?? []);
}

/** Tops up every cursor that runs low, so that ranges which interleave do not each cost a round trip. */
async function refill(sql: Sql, cursors: readonly Cursor[]): Promise<void> {
  const low = cursors.filter(({ start, tails, chunk }) => start !== undefined && tails.length <= chunk / 4);
  const room = cursors.reduce((left, { tails }) => left - tails.length, MAX_BUFFERED_KEYS);
  const share = Math.max(2, Math.floor(room / low.length));
  for (const cursor of low) cursor.chunk = Math.min(cursor.chunk, share, MAX_CHUNK_KEYS);
  for (let first = 0; first < low.length; first += MAX_RANGES_PER_READ) {
    const some = low.slice(first, first + MAX_RANGES_PER_READ);
    const ranges = some.map(({ start = '', end, chunk }) => ({ start, end, limit: chunk }));
    for (const [index, keys] of (await readRanges(sql, ranges)).entries()) {
      const cursor = some[index] as Cursor;
      for (const key of keys) cursor.tails.push(key.slice(cursor.prefix.length));
      cursor.start = keys.length < cursor.chunk ? undefined : `${keys.at(-1)}00`;
      cursor.chunk *= 2;
    }
  }
}

/** Merges ranges into runs of key tails, in order. A run ends where some range has not been read further. */
async function* mergeRanges(
  sql: Sql,
  prefixes: string[],
  filter: Filter,
  wanted: number,
): AsyncGenerator<string[]> {
  let cursors: Cursor[] = prefixes.map((prefix) => ({
    prefix,
    start: prefix + timeKey(filter.until ?? Number.POSITIVE_INFINITY),
    end: `${prefix}${timeKey(filter.since ?? 0)}${'ff'.repeat(33)}`,
    chunk: Math.min(wanted, 2 * Math.ceil(wanted / prefixes.length) + 2),
    tails: [],
  }));
  while (cursors.length > 0) {
    await refill(sql, cursors);
    let horizon = 'g';
    for (const { start, tails } of cursors) {
      const last = tails.at(-1);
      if (start !== undefined && last !== undefined && last < horizon) horizon = last;
    }
    const run = cursors.flatMap(({ tails }) =>
      tails.splice(0, tails.findLastIndex((tail) => tail <= horizon) + 1),
    );
    // An event with two of the asked tag values stands in two ranges.
    yield cursors.length === 1 ? run : [...new Set(run)].sort();
    cursors = cursors.filter(({ start, tails }) => start !== undefined || tails.length > 0);
  }
}

async function* findIds(sql: Sql, ids: ReadonlySet<string>): AsyncGenerator<string[]> {
  const rows = await sql.query<HeadRow>(FIND_HEADS, [[...ids].join()]);
  yield rows.map((row) => encodeTail(headOf(row))).sort();
}

async function keepMatches(
  sql: Sql,
  filter: Filter,
  heads: readonly EventHead[],
  sessionKinds: ReadonlySet<number>,
): Promise<EventHead[]> {
  const matching = new Set<number>();
  for (const portion of portionsOf(heads, MAX_READ_BYTES)) {
    const seqs = portion.map(({ seq }) => seq);
    const events = soundRows(await readEvents(sql, seqs), sessionKinds, true);
    const found = new Set(events.map(({ seq }) => seq));
    const lost = portion.find(
      ({ seq, kind }) => !found.has(seq) && retentionOf(kind, sessionKinds) === 'permanent',
    );
    if (lost) throw new DamagedEvent(lost.seq, lost.id);
    for (const { seq, json } of events) {
      if (matchesFilter(filter, JSON.parse(json))) matching.add(seq);
    }
  }
  return heads.filter(({ seq }) => matching.has(seq));
}

/** Every statement reads a bounded number of keys, whatever the filter, and no transaction spans two. */
export async function* scanDatabase(
  sql: Sql,
  filter: Filter,
  upTo: number,
  sessionKinds: ReadonlySet<number>,
): AsyncGenerator<EventHead[]> {
  const { ids } = filter;
  const { prefixes, isExact } = planScan(filter);
  // One more than the limit tells the caller whether there is more.
  let pageEvents = Math.min((filter.limit ?? MAX_PAGE_EVENTS) + 1, MAX_PAGE_EVENTS);
  for await (const run of ids ? findIds(sql, ids) : mergeRanges(sql, prefixes, filter, pageEvents)) {
    const heads = run.map(decodeTail).filter((head) => head.seq <= upTo && headMatches(filter, head));
    // Even an empty page is handed over, so that a caller who has lost interest can stop.
    do {
      const page = heads.splice(0, pageEvents);
      yield isExact ? page : await keepMatches(sql, filter, page, sessionKinds);
      pageEvents = Math.min(pageEvents * 2, MAX_PAGE_EVENTS);
    } while (heads.length > 0);
  }
}

export async function* expiredIds(
  sql: Sql,
  now: number,
  sessionKinds: ReadonlySet<number>,
): AsyncGenerator<string[]> {
  const [first, end] = [Prefix.expiry(0), Prefix.expiry(now + 1)];
  for (let start = first; ; ) {
    const [keys = []] = await readRanges(sql, [{ start, end, limit: MAX_PAGE_EVENTS }]);
    if (keys.length === 0) return;
    start = `${keys.at(-1)}00`;
    const heads = keys.map((key) => decodeTail(key.slice(first.length)));
    yield heads.filter(({ kind }) => !sessionKinds.has(kind)).map(({ id }) => id);
  }
}
