// A table that can prove a miss. LMDB checks nothing, so a bad byte in a key, a count or a branch hides entries without
// a sign. Here each entry's checksum covers its key, and each entry names the next, from a first one that is always there.
//
//   value | link: the next key's first bytes (16) and its CRC-32 (4) | CRC-32 of the table's name, the key and all that (4)
//
// A key is absent only if the entry before it is sound and links to one behind it. What is written where that cannot be
// proved is *doubtful*, with its checksum inverted. It fails every read until the audit has completed it.
// Two faults escape a read, and only `check` finds them: a page whose earlier version has come back whole, and a damaged
// link that happens to lead to such a version.

import { crc32 } from 'node:zlib';
import { Failure } from '../../../shared/failure.js';
import { FIRST_KEY, peek, type Table } from './table.js';
import type { WriteCursor } from './write-cursor.js';

/** What a table says of a key, and the key's place. It holds until the table is next written to. */
export interface Slot {
  key: string;
  /** Nothing if it is absent or damaged. Lasts only until the next read. */
  value: Buffer | undefined;
  /** Whether the value, or its absence, can be believed. */
  isSound: boolean;
  /** Nothing if the key is absent. */
  link?: string;
  /** The sound entry before an absent key. */
  before?: Entry;
}

interface Entry extends Slot {
  link: string;
}

/** An entry that fails its checksum, or that is doubtful, or whose link misses the next. */
export interface Flaw extends Entry {
  bytes: Buffer;
  next: string | undefined;
}

/** Behind the first entry, and before every other. */
export const FIRST_OWN_KEY = '0000';
const START_DIGITS = 32;
const CHECKSUM_BYTES = 4;
const TRAILER_BYTES = 24;
const LAST_LINK: string = 'ff'.repeat(20);
const NOTHING: Buffer = Buffer.alloc(0);
const ENTRIES_PER_AUDIT = 500;

export function damagedTable({ name }: Pick<Chain, 'name'>): Failure {
  const advice = 'run "rulekeep check --repair", and "rulekeep salvage" if that finds a broken page';
  return new Failure('failed', `the table "${name}" of the event store is damaged; ${advice}`);
}

/** The value of a key, or nothing if it has none. Throws if that cannot be told. */
export function soundValue(chain: Chain, key: string): Buffer | undefined {
  const { value, isSound } = chain.find(key);
  if (!isSound) throw damagedTable(chain);
  return value;
}

function startOf(key: string): string {
  return key.slice(0, START_DIGITS).padEnd(START_DIGITS, '0');
}

function isBeforeStart(key: string, link: string): boolean {
  return startOf(key) < link.slice(0, START_DIGITS);
}

function linkTo(key: string | undefined): string {
  return key === undefined ? LAST_LINK : startOf(key) + crc32(key).toString(16).padStart(8, '0');
}

/** Whether the proof that one key is absent holds for this one too. */
export function isInGapOf({ before }: Slot, key: string): boolean {
  return before !== undefined && before.key < key && isBeforeStart(key, before.link);
}

export class Chain {
  /** Set during a transaction that may search many times. */
  cursor: WriteCursor | undefined;
  private readonly seed: number;

  constructor(
    readonly name: string,
    readonly table: Table<string>,
  ) {
    this.seed = crc32(name);
  }

  /** Makes the first entry of an empty table. */
  begin(): void {
    if (this.firstFrom(FIRST_KEY) === undefined) this.store(FIRST_KEY, NOTHING, LAST_LINK);
  }

  find(key: string): Slot {
    const bytes = peek(this.table, key);
    if (bytes) return this.open(key, bytes);
    const before = this.before(key);
    return { key, value: undefined, isSound: before !== undefined && this.linksPast(before, key), before };
  }

  /** Every entry from `start` up to but not including `end`, or a failure. Finish with them before a wait or a write. */
  *range(start: string, end: string): Generator<[key: string, value: Buffer]> {
    let link = this.before(start)?.link;
    for (const { key, value } of this.table.getRange({ start })) {
      if (key < start || link !== linkTo(key)) throw damagedTable(this);
      if (key >= end) return;
      const entry = this.open(key, value);
      if (!entry.value || !entry.isSound) throw damagedTable(this);
      link = entry.link;
      yield [key, entry.value];
    }
    if (link !== LAST_LINK) throw damagedTable(this);
  }

  /** Whether it is proved that no key stands from `start` up to but not including `end`. */
  isEmptyBetween(start: string, end: string): boolean {
    const before = this.before(start);
    return (
      before !== undefined && start <= end && (before.link === linkTo(end) || this.linksPast(before, end))
    );
  }

  /** Sets or removes a value. Throws if its place is damaged. */
  set(key: string, value: Buffer | undefined, { isSound, link, before }: Slot = this.find(key)): void {
    if (!isSound) throw damagedTable(this);
    if (value) {
      if (before) this.store(before.key, before.value as Buffer, linkTo(key));
      this.store(key, value, link ?? before?.link);
    } else if (link !== undefined) {
      const linking = this.before(key);
      if (linking?.link === linkTo(key)) this.store(linking.key, linking.value as Buffer, link);
      this.table.removeSync(key);
    }
  }

  /**
   * Sets or removes a value, so that reads of the key fail. Outside a repair that needs a link to the key, or a search
   * that damage has led astray could put the value where other readers never come by.
   */
  setDoubtful(key: string, value: Buffer | undefined, isRepair: boolean): void {
    if (!isRepair && this.before(key)?.link !== linkTo(key)) throw damagedTable(this);
    if (value) this.store(key, value, undefined);
    else this.table.removeSync(key);
  }

  /** For the audit, whose writes must get through. */
  mend(key: string, value: Buffer | undefined): void {
    const slot = this.find(key);
    if (slot.isSound) this.set(key, value, slot);
    else this.setDoubtful(key, value, true);
  }

  /** The flaws on one page of entries, and where the next page starts. */
  flawsFrom(start: string): { flaws: Flaw[]; next: string | undefined } {
    const page = [...this.table.getRange({ start, limit: ENTRIES_PER_AUDIT + 1 })];
    // A table that has lost its first entry gets a doubtful one.
    if (start === FIRST_KEY && page[0]?.key !== FIRST_KEY)
      page.unshift({ key: FIRST_KEY, value: this.encode(FIRST_KEY, NOTHING, undefined) });
    const flaws = page.slice(0, ENTRIES_PER_AUDIT).flatMap(({ key, value }, index) => {
      const entry = this.open(key, value);
      const next = page[index + 1]?.key;
      return entry.isSound && entry.link === linkTo(next) ? [] : { ...entry, bytes: value, next };
    });
    const next = page[ENTRIES_PER_AUDIT]?.key;
    return { flaws, next: next !== undefined && next > start ? next : undefined };
  }

  /** Removes a damaged entry. Its key may have become that of a neighbour, which stays. */
  drop({ key }: Flaw): void {
    let sound: Buffer | undefined;
    for (let bytes = this.table.get(key); bytes && this.table.removeSync(key); bytes = this.table.get(key))
      if (this.open(key, bytes).value) sound = bytes;
    if (sound) this.table.putSync(key, sound);
  }

  /** Vouches for an entry and for the gap behind it. Only for a table that is known to be complete. */
  relink({ key, value, next }: Flaw): void {
    if (value) this.store(key, value, linkTo(next));
  }

  private checksum(key: string, { buffer, byteOffset, length }: Buffer): number {
    return crc32(new Uint8Array(buffer, byteOffset, length - CHECKSUM_BYTES), crc32(key, this.seed));
  }

  private open(key: string, bytes: Buffer): Entry {
    const { length } = bytes;
    const error =
      length < TRAILER_BYTES ? 1 : bytes.readInt32BE(length - CHECKSUM_BYTES) ^ this.checksum(key, bytes);
    const value = error === 0 || error === ~0 ? bytes.subarray(0, length - TRAILER_BYTES) : undefined;
    const link = bytes.toString('hex', length - TRAILER_BYTES, length - CHECKSUM_BYTES);
    return { key, value, link, isSound: error === 0 };
  }

  private encode(key: string, value: Buffer, link: string | undefined): Buffer {
    const bytes = Buffer.allocUnsafe(value.length + TRAILER_BYTES);
    bytes.set(value);
    bytes.write(link ?? LAST_LINK, value.length, 'hex');
    bytes.writeInt32BE(this.checksum(key, bytes) ^ (link ? 0 : ~0), bytes.length - CHECKSUM_BYTES);
    return bytes;
  }

  private store(key: string, value: Buffer, link: string | undefined): void {
    this.table.putSync(key, this.encode(key, value, link));
  }

  /** Nothing unless it is sound, and does sort before the key. */
  private before(key: string): Entry | undefined {
    const guess = this.soundBefore(key, this.cursor?.guessBefore(key));
    if (guess && (isBeforeStart(key, guess.link) || guess.link === linkTo(key))) return guess;
    const [found] = this.table.getKeys({ start: key, end: undefined, reverse: true, exclusiveStart: true });
    return this.soundBefore(key, found);
  }

  /** A copy, which outlasts the next read. */
  private soundBefore(key: string, found: string | undefined): Entry | undefined {
    const bytes = found !== undefined && found < key && peek(this.table, found);
    const entry = bytes ? this.open(found, Buffer.from(bytes.subarray(0, bytes.length))) : undefined;
    return entry?.isSound ? entry : undefined;
  }

  private firstFrom(start: string): string | undefined {
    const [key] = this.table.getKeys({ start });
    return key;
  }

  /** Whether the entry's link leads behind an absent key. As a rule its start tells, which spares a search. */
  private linksPast({ link }: Entry, key: string): boolean {
    if (isBeforeStart(key, link)) return true;
    const next = this.firstFrom(key);
    return (next === undefined || next > key) && link === linkTo(next);
  }
}
