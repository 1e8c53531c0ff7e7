// The index: for each term, a sorted list of entries, cut into blocks. A term is written out once for a whole block,
// so it need not be shortened and every match is exact.
//
// `newest` holds the first block under the term itself, so most reads and writes are one look-up in a small table.
// `older` holds each further block under the term and a bound: no entry of the block sorts after it, and all entries
// of later blocks do. A block is a byte that says whether older blocks may follow, and the entries. Both tables are chains.

import { type Chain, type Slot, soundValue } from './chain.js';
import { ENTRY_BYTES, ORDER_BYTES, SORTED_BYTES } from './entries.js';
import type { LmdbTables } from './tables.js';

export interface Block {
  entries: string;
  hasOlder: boolean;
  /** A block that may lack entries stays so through every write, until the audit has completed it. */
  isSound: boolean;
}

export interface OlderBlock extends Block {
  key: string;
}

const BLOCK_HEADER_BYTES = 1;
const MAX_NEWEST_BYTES: number = 48 * ENTRY_BYTES;
/** What a full first block keeps, since the newest entries are asked for most. The rest joins the next block. */
const KEPT_BYTES: number = 8 * ENTRY_BYTES;
/** Just fills a page of 4 KiB. */
const MAX_OLDER_BYTES: number = 213 * ENTRY_BYTES;
/** After every entry, since a seq starts with a zero byte. */
const LAST_BOUND: string = 'ff'.repeat(ORDER_BYTES + 1);
const BEHIND_BOUNDS: string = `${LAST_BOUND}00`;

export function decodeBlock(value: Buffer | undefined, isSound: boolean): Block {
  if (!value) return { entries: '', hasOlder: false, isSound };
  return {
    entries: value.toString('latin1', BLOCK_HEADER_BYTES, value.length),
    hasOlder: value[0] !== 0,
    isSound,
  };
}

/** Nothing for an empty block, which is not stored. */
function encodeBlock(entries: string, hasOlder: boolean): Buffer | undefined {
  if (entries === '') return undefined;
  const bytes = Buffer.allocUnsafe(BLOCK_HEADER_BYTES + entries.length);
  bytes[0] = Number(hasOlder);
  bytes.write(entries, BLOCK_HEADER_BYTES, 'latin1');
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

export function newestBlock(tables: LmdbTables, term: string): Block {
  const { value, isSound } = tables.newest.find(term);
  return decodeBlock(value, isSound);
}

/** The one in which `from` belongs, which is empty if it is yet to be made. Damage on the way makes it unsound. */
function olderBlock({ older }: LmdbTables, term: string, from: string): OlderBlock {
  const [start, end] = [boundOf(term, from), term + BEHIND_BOUNDS];
  const [key = term + LAST_BOUND] = older.table.getKeys({ start, end });
  const isReached = older.isEmptyBetween(start, key);
  const { value, isSound } = older.find(key);
  return { ...decodeBlock(value, isSound && isReached), key, hasOlder: true };
}

function belongsToOlder(newest: Block, entry: string): boolean {
  return newest.hasOlder && entry > lastEntry(newest);
}

export function hasEntry(tables: LmdbTables, term: string, entry: string): boolean {
  const newest = newestBlock(tables, term);
  const { entries } = belongsToOlder(newest, entry) ? olderBlock(tables, term, entry) : newest;
  return entries.startsWith(entry, positionOf(entries, entry));
}

export interface Run {
  entries: string;
  isLast: boolean;
}

function entriesFrom({ entries }: Block, from: string): string {
  return from === '' ? entries : entries.slice(positionOf(entries, from));
}

/** The next entries of a term that do not sort before `from`: at least one unless it is the last run. */
export function readRun(tables: LmdbTables, term: string, from: string, maxEntries: number): Run {
  const newest = decodeBlock(soundValue(tables.newest, term), true);
  const maxBytes = maxEntries * ENTRY_BYTES;
  let entries = entriesFrom(newest, from);
  let isLast = !newest.hasOlder;
  if (entries === '' && !isLast) {
    isLast = true;
    for (const [, value] of tables.older.range(boundOf(term, from), term + BEHIND_BOUNDS)) {
      entries += entriesFrom(decodeBlock(value, true), entries === '' ? from : '');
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

  constructor(
    private readonly tables: LmdbTables,
    private readonly isRepair: boolean,
  ) {}

  add(term: string, entry: string): void {
    const entries = this.added.get(term);
    if (!entries) this.added.set(term, [entry]);
    else if (entries.at(-1) !== entry) entries.push(entry);
  }

  remove(term: string, entry: string): void {
    const waiting = this.added.get(term) ?? [];
    if (waiting.includes(entry)) waiting.splice(waiting.indexOf(entry), 1);
    const slot = this.tables.newest.find(term);
    const newest = decodeBlock(slot.value, slot.isSound);
    if (newest.entries === '') return;
    if (belongsToOlder(newest, entry)) {
      const block = olderBlock(this.tables, term, entry);
      this.putOlder(term, { ...block, entries: withoutEntry(block.entries, entry) });
    } else {
      this.putNewest(term, { ...newest, entries: withoutEntry(newest.entries, entry) }, slot);
    }
  }

  /** In the table's order, so that each search finds the pages of the one before still at hand. */
  flush(): void {
    for (const term of [...this.added.keys()].sort()) {
      const entries = this.added.get(term) as string[];
      if (entries.length > 0) this.addAll(term, entries.sort());
    }
    this.added.clear();
  }

  /** Takes a block of any size, or an empty one. */
  putNewest(term: string, { entries, hasOlder, isSound }: Block, slot?: Slot): void {
    const { tables } = this;
    const isFull = entries.length > MAX_NEWEST_BYTES;
    if (!isFull && (entries !== '' || !hasOlder)) {
      this.store(tables.newest, term, { entries, hasOlder, isSound }, slot);
      return;
    }
    const next = olderBlock(tables, term, '');
    if (isFull) {
      this.putNewest(term, { entries: entries.slice(0, KEPT_BYTES), hasOlder: true, isSound });
      this.putParts(term, { ...next, entries: entries.slice(KEPT_BYTES) + next.entries }, MAX_OLDER_BYTES);
      return;
    }
    this.putOlder(term, { ...next, entries: next.entries.slice(MAX_NEWEST_BYTES) });
    const taken = next.entries.slice(0, MAX_NEWEST_BYTES);
    this.putNewest(term, { entries: taken, hasOlder: taken !== '', isSound: isSound && next.isSound });
  }

  /** The same. One that is too large is cut evenly, since more may come to any part. */
  putOlder(term: string, block: OlderBlock): void {
    const { length } = block.entries;
    const parts = Math.ceil(length / MAX_OLDER_BYTES);
    if (parts === 0) this.store(this.tables.older, block.key, block);
    else this.putParts(term, block, Math.ceil(length / ENTRY_BYTES / parts) * ENTRY_BYTES);
  }

  /** Only the newest part may be short. */
  private putParts(term: string, { key, entries, isSound }: OlderBlock, partBytes: number): void {
    for (let end = entries.length; end > 0; end -= partBytes) {
      const part = entries.slice(Math.max(0, end - partBytes), end);
      const bound = end === entries.length ? key : boundOf(term, lastEntry({ entries: part }));
      this.store(this.tables.older, bound, { entries: part, hasOlder: true, isSound });
    }
  }

  private store(chain: Chain, key: string, block: Block, slot: Slot = chain.find(key)): void {
    const value = encodeBlock(block.entries, block.hasOlder);
    if (block.isSound && slot.isSound) chain.set(key, value, slot);
    else chain.setDoubtful(key, value, this.isRepair);
  }

  private addAll(term: string, sorted: string[]): void {
    let slot = this.tables.newest.find(term);
    if (!slot.value && !slot.isSound) {
      // Older blocks may have outlived the first, and the list must stay in order.
      this.putNewest(term, { entries: '', hasOlder: true, isSound: false });
      slot = this.tables.newest.find(term);
    }
    const newest = decodeBlock(slot.value, slot.isSound);
    let next = sorted.findIndex((entry) => belongsToOlder(newest, entry));
    if (next < 0) next = sorted.length;
    const newer = sorted.slice(0, next);
    while (next < sorted.length) {
      const block = olderBlock(this.tables, term, sorted[next] as string);
      const bound = Buffer.from(block.key.slice(term.length), 'hex').toString('latin1');
      const first = next++;
      while (next < sorted.length && (sorted[next] as string).slice(0, SORTED_BYTES) <= bound) next++;
      this.putOlder(term, { ...block, entries: merged(block.entries, sorted.slice(first, next)) });
    }
    if (newer.length > 0) this.putNewest(term, { ...newest, entries: merged(newest.entries, newer) }, slot);
  }
}
