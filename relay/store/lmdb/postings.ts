// The index: for each term, a sorted list of entries, cut into blocks. A term is written out once for a whole block,
// so it need not be shortened and every match is exact.
//
// `newest` holds the first block under the term itself, so most reads and writes are one look-up in a small table.
// `older` holds each further block under the term and a bound: no entry of the block sorts after it, and all entries
// of later blocks do. A block is a CRC-32, a byte that says whether older blocks may follow, and the entries.

import { Failure } from '../../../shared/failure.js';
import { ENTRY_BYTES, ORDER_BYTES, SORTED_BYTES } from './entries.js';
import { checksumFrom } from './record.js';
import { type LmdbTables, peek } from './tables.js';

export interface Block {
  entries: string;
  hasOlder: boolean;
  /** A damaged block stays so through every write, until the audit replaces it. */
  isSound: boolean;
}

export interface OlderBlock extends Block {
  key: string;
}

const CHECKSUM_BYTES = 4;
const BLOCK_HEADER_BYTES = 5;
const MAX_NEWEST_BYTES: number = 48 * ENTRY_BYTES;
/** What a full first block keeps, since the newest entries are asked for most. The rest joins the next block. */
const KEPT_BYTES: number = 8 * ENTRY_BYTES;
/** Just fills a page of 4 KiB. */
const MAX_OLDER_BYTES: number = 214 * ENTRY_BYTES;
/** After every entry, since a seq starts with a zero byte. */
const LAST_BOUND: string = 'ff'.repeat(ORDER_BYTES + 1);
const NO_BLOCK: Block = { entries: '', hasOlder: false, isSound: true };

export function decodeBlock(bytes: Buffer): Block {
  const { length } = bytes;
  const spare = (length - BLOCK_HEADER_BYTES) % ENTRY_BYTES;
  return {
    entries: bytes.toString('latin1', BLOCK_HEADER_BYTES, length - spare),
    hasOlder: bytes[CHECKSUM_BYTES] !== 0,
    isSound: length > BLOCK_HEADER_BYTES && bytes.readUInt32BE(0) === checksumFrom(bytes, CHECKSUM_BYTES),
  };
}

export function encodeBlock({ entries, hasOlder, isSound }: Block): Buffer {
  const bytes = Buffer.allocUnsafe(BLOCK_HEADER_BYTES + entries.length);
  bytes[CHECKSUM_BYTES] = Number(hasOlder);
  bytes.write(entries, BLOCK_HEADER_BYTES, 'latin1');
  const checksum = checksumFrom(bytes, CHECKSUM_BYTES);
  bytes.writeUInt32BE(isSound ? checksum : ~checksum >>> 0);
  return bytes;
}

/** The key in `older` of a block that ends with this entry. */
export function boundOf(term: string, entry: string): string {
  return term + Buffer.from(entry.slice(0, SORTED_BYTES), 'latin1').toString('hex');
}

export function termOfBound(key: string): string {
  return key.slice(0, key.endsWith(LAST_BOUND) ? -LAST_BOUND.length : -2 * SORTED_BYTES);
}

export function lastEntry({ entries }: Pick<Block, 'entries'>): string {
  return entries.slice(-ENTRY_BYTES);
}

/** Where the first entry stands that does not sort before `from`. */
function positionOf(entries: string, from: string, start: number = 0): number {
  let low = start / ENTRY_BYTES;
  // New events come first, so the first place is tried first.
  for (let high = entries.length / ENTRY_BYTES, middle = low; low < high; middle = (low + high) >>> 1) {
    const at = middle * ENTRY_BYTES;
    if (entries.slice(at, at + ENTRY_BYTES) < from) low = middle + 1;
    else high = middle;
  }
  return low * ENTRY_BYTES;
}

export function newestBlock(tables: LmdbTables, term: string): Block | undefined {
  const bytes = peek(tables.newest, term);
  return bytes && decodeBlock(bytes);
}

/** From the one in which `from` belongs. The caller finishes with them before it waits or writes. */
function* olderBlocks(tables: LmdbTables, term: string, from: string): Generator<OlderBlock> {
  for (const { key, value } of tables.older.getRange({ start: boundOf(term, from) })) {
    if (!key.startsWith(term)) return;
    const { entries, isSound } = decodeBlock(value);
    yield { key, entries, hasOlder: true, isSound };
  }
}

function lastBlock(term: string): OlderBlock {
  return { ...NO_BLOCK, key: term + LAST_BOUND };
}

function belongsToOlder(newest: Block, entry: string): boolean {
  return newest.hasOlder && entry > lastEntry(newest);
}

export function hasEntry(tables: LmdbTables, term: string, entry: string): boolean {
  const newest = newestBlock(tables, term) ?? NO_BLOCK;
  const [{ entries } = NO_BLOCK] = belongsToOlder(newest, entry)
    ? olderBlocks(tables, term, entry)
    : [newest];
  return entries.startsWith(entry, positionOf(entries, entry));
}

export interface Run {
  entries: string;
  isLast: boolean;
}

function soundEntries({ entries, isSound }: Block, from: string): string {
  if (!isSound)
    throw new Failure('failed', 'the index of the events is damaged; run "rulekeep check --repair"');
  return from === '' ? entries : entries.slice(positionOf(entries, from));
}

/** The next entries of a term that do not sort before `from`: at least one unless it is the last run. */
export function readRun(tables: LmdbTables, term: string, from: string, maxEntries: number): Run {
  const newest = newestBlock(tables, term) ?? NO_BLOCK;
  const maxBytes = maxEntries * ENTRY_BYTES;
  let entries = soundEntries(newest, from);
  let isLast = !newest.hasOlder;
  if (entries === '' && !isLast) {
    isLast = true;
    for (const block of olderBlocks(tables, term, from)) {
      entries += soundEntries(block, entries === '' ? from : '');
      isLast = entries.length < maxBytes;
      if (!isLast) break;
    }
  }
  return entries.length > maxBytes
    ? { entries: entries.slice(0, maxBytes), isLast: false }
    : { entries, isLast };
}

function merged(entries: string, added: readonly string[]): string {
  let result = '';
  let taken = 0;
  for (const entry of added) {
    const at = positionOf(entries, entry, taken);
    result += entries.slice(taken, at);
    if (!entries.startsWith(entry, at)) result += entry;
    taken = at;
  }
  return result + entries.slice(taken);
}

export function withoutEntry(entries: string, entry: string): string {
  const at = positionOf(entries, entry);
  return entries.startsWith(entry, at) ? entries.slice(0, at) + entries.slice(at + ENTRY_BYTES) : entries;
}

/** Lives inside one write transaction, and must be ended with `flush`. Each term's new entries are written at once. */
export class PostingsWriter {
  private readonly added: Map<string, string[]> = new Map();

  constructor(private readonly tables: LmdbTables) {}

  add(term: string, entry: string): void {
    const entries = this.added.get(term);
    if (!entries) this.added.set(term, [entry]);
    else if (entries.at(-1) !== entry) entries.push(entry);
  }

  remove(term: string, entry: string): void {
    const waiting = this.added.get(term) ?? [];
    if (waiting.includes(entry)) waiting.splice(waiting.indexOf(entry), 1);
    const newest = newestBlock(this.tables, term);
    if (!newest) return;
    if (belongsToOlder(newest, entry)) {
      const [block] = olderBlocks(this.tables, term, entry);
      if (block) this.putOlder(term, { ...block, entries: withoutEntry(block.entries, entry) });
    } else {
      this.putNewest(term, { ...newest, entries: withoutEntry(newest.entries, entry) });
    }
  }

  flush(): void {
    for (const [term, entries] of this.added) if (entries.length > 0) this.addAll(term, entries.sort());
    this.added.clear();
  }

  /** Takes a block of any size, or an empty one. */
  putNewest(term: string, { entries, hasOlder, isSound }: Block): void {
    if (entries === '') {
      const [next] = hasOlder ? olderBlocks(this.tables, term, '') : [];
      if (next) {
        this.putOlder(term, { ...next, entries: next.entries.slice(MAX_NEWEST_BYTES) });
        this.putNewest(term, { ...next, entries: next.entries.slice(0, MAX_NEWEST_BYTES) });
      } else this.tables.newest.removeSync(term);
      return;
    }
    if (entries.length <= MAX_NEWEST_BYTES) {
      this.tables.newest.putSync(term, encodeBlock({ entries, hasOlder, isSound }));
      return;
    }
    this.tables.newest.putSync(
      term,
      encodeBlock({ entries: entries.slice(0, KEPT_BYTES), hasOlder: true, isSound }),
    );
    const [next = lastBlock(term)] = hasOlder ? olderBlocks(this.tables, term, '') : [];
    const joined = entries.slice(KEPT_BYTES) + next.entries;
    this.putParts(term, { ...next, entries: joined, isSound: isSound && next.isSound }, MAX_OLDER_BYTES);
  }

  /** The same. One that is too large is cut evenly, since more may come to any part. */
  putOlder(term: string, block: OlderBlock): void {
    const { length } = block.entries;
    const parts = Math.ceil(length / MAX_OLDER_BYTES);
    if (parts === 0) this.tables.older.removeSync(block.key);
    else this.putParts(term, block, Math.ceil(length / ENTRY_BYTES / parts) * ENTRY_BYTES);
  }

  /** Only the newest part may be short. */
  private putParts(term: string, { key, entries, isSound }: OlderBlock, partBytes: number): void {
    for (let end = entries.length; end > 0; end -= partBytes) {
      const part = { entries: entries.slice(Math.max(0, end - partBytes), end), hasOlder: true, isSound };
      this.tables.older.putSync(
        end === entries.length ? key : boundOf(term, lastEntry(part)),
        encodeBlock(part),
      );
    }
  }

  private addAll(term: string, sorted: string[]): void {
    const newest = newestBlock(this.tables, term) ?? NO_BLOCK;
    let next = sorted.findIndex((entry) => belongsToOlder(newest, entry));
    if (next < 0) next = sorted.length;
    const newer = sorted.slice(0, next);
    while (next < sorted.length) {
      const [block = lastBlock(term)] = olderBlocks(this.tables, term, sorted[next] as string);
      const bound = Buffer.from(block.key.slice(term.length), 'hex').toString('latin1');
      const first = next++;
      while (next < sorted.length && (sorted[next] as string).slice(0, SORTED_BYTES) <= bound) next++;
      this.putOlder(term, { ...block, entries: merged(block.entries, sorted.slice(first, next)) });
    }
    if (newer.length > 0) this.putNewest(term, { ...newest, entries: merged(newest.entries, newer) });
  }
}
