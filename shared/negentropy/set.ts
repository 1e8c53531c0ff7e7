// Holds the times and ids that are reconciled, packed and in order.

import { sha256 } from '@noble/hashes/sha2.js';
import { hexToBytes } from '@noble/hashes/utils.js';
import { type NostrEvent, newestFirst } from '../nostr/event.js';
import { type Bound, compareBounds, FINGERPRINT_BYTES, ID_BYTES, NO_BYTES, varint } from './wire.js';

export type SetRecord = Pick<NostrEvent, 'id' | 'created_at'>;
/** Awaited between short stretches of work, so that the caller can let other work run. */
export type Pause = () => Promise<void>;

/** The memory of one record in a finished set, rounded up. Building takes as much again. */
export const RECORD_BYTES = 42;

const WORDS = ID_BYTES / 4;
const WORD_RANGE = 2 ** 32;
/** A running sum is kept at every such step, so a fingerprint costs the same for a range of any size. */
const SUM_STEP = 64;
const PAGE_RECORDS = 1024;
const RECORDS_PER_PAUSE = 4096;

/** Adds an id to a sum of words whose carries are put off: a double holds them for two million ids. */
function addId(sum: Float64Array, ids: DataView, index: number, sign: 1 | -1): void {
  for (let word = 0; word < WORDS; word++) {
    sum[word] = (sum[word] as number) + sign * ids.getUint32(index * ID_BYTES + word * 4, true);
  }
}

function carry(sum: Float64Array): void {
  for (let word = 0, carried = 0; word < WORDS; word++) {
    const value = (sum[word] as number) + carried;
    carried = Math.floor(value / WORD_RANGE);
    sum[word] = value - carried * WORD_RANGE;
  }
}

/** Records in the order of NIP-77: oldest first, ties by lowest id. It never changes. */
export class NegentropySet {
  readonly size: number;
  private readonly view: DataView;

  constructor(
    private readonly times: Float64Array,
    private readonly ids: Uint8Array,
    private readonly sums: Uint32Array,
  ) {
    this.size = times.length;
    this.view = new DataView(ids.buffer);
  }

  timeAt(index: number): number {
    return this.times[index] as number;
  }

  idsIn(from: number, to: number): Uint8Array {
    return this.ids.subarray(from * ID_BYTES, to * ID_BYTES);
  }

  /** The first record, from `from` on, that is not below the bound. */
  indexOf(bound: Bound, from: number): number {
    let low = from;
    for (let high = this.size; low < high; ) {
      const middle = (low + high) >>> 1;
      const time = this.timeAt(middle);
      const prefix = time === bound.time ? this.idsIn(middle, middle + 1) : NO_BYTES;
      if (compareBounds({ time, prefix }, bound) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** The shortest bound that parts a record from the one before it. */
  boundBefore(index: number): Bound {
    const time = this.timeAt(index);
    if (time !== this.timeAt(index - 1)) return { time, prefix: NO_BYTES };
    const [earlier, id] = [this.idsIn(index - 1, index), this.idsIn(index, index + 1)];
    return { time, prefix: id.subarray(0, id.findIndex((byte, at) => byte !== earlier[at]) + 1) };
  }

  fingerprint(from: number, to: number): Uint8Array {
    const sum = new Float64Array(WORDS);
    this.addAllBefore(to, sum, 1);
    this.addAllBefore(from, sum, -1);
    carry(sum);
    const input = Uint8Array.of(...new Uint8Array(ID_BYTES), ...varint(to - from));
    for (let at = 0; at < ID_BYTES; at++) input[at] = (sum[at >> 2] as number) >>> (8 * (at % 4));
    return sha256(input).subarray(0, FINGERPRINT_BYTES);
  }

  private addAllBefore(end: number, sum: Float64Array, sign: 1 | -1): void {
    const step = Math.floor(end / SUM_STEP);
    for (let word = 0; word < WORDS; word++) {
      sum[word] = (sum[word] as number) + sign * (this.sums[step * WORDS + word] as number);
    }
    for (let index = step * SUM_STEP; index < end; index++) addId(sum, this.view, index, sign);
  }
}

interface Page {
  times: Float64Array;
  ids: Uint8Array;
}

/** Takes records as a scan gives them (newest first, ties by lowest id), so that none need sorting. */
export class NegentropySetBuilder {
  size: number = 0;
  private readonly pages: Page[] = [];
  private last: SetRecord | undefined;

  add(record: SetRecord): void {
    if (this.last && newestFirst(this.last, record) >= 0) throw new Error('the records are out of order');
    const slot = this.size % PAGE_RECORDS;
    if (slot === 0) {
      this.pages.push({
        times: new Float64Array(PAGE_RECORDS),
        ids: new Uint8Array(PAGE_RECORDS * ID_BYTES),
      });
    }
    const { times, ids } = this.pageOf(this.size++);
    times[slot] = record.created_at;
    ids.set(hexToBytes(record.id), slot * ID_BYTES);
    this.last = record;
  }

  async finish(pause?: Pause): Promise<NegentropySet> {
    const times = new Float64Array(this.size);
    const ids = new Uint8Array(this.size * ID_BYTES);
    const sums = new Uint32Array((Math.floor(this.size / SUM_STEP) + 1) * WORDS);
    const view = new DataView(ids.buffer);
    const sum = new Float64Array(WORDS);
    let placed = 0;
    // The seconds are taken in reverse, and the records of each second as they came.
    for (let end = this.size, start = end; end > 0; end = start) {
      const time = this.timeAt(--start);
      while (start > 0 && this.timeAt(start - 1) === time) start--;
      for (let index = start; index < end; index++) {
        const offset = (index % PAGE_RECORDS) * ID_BYTES;
        times[placed] = time;
        ids.set(this.pageOf(index).ids.subarray(offset, offset + ID_BYTES), placed * ID_BYTES);
        addId(sum, view, placed++, 1);
        if (placed % SUM_STEP !== 0) continue;
        carry(sum);
        sums.set(sum, (placed / SUM_STEP) * WORDS);
        if (placed % RECORDS_PER_PAUSE === 0) await pause?.();
      }
    }
    return new NegentropySet(times, ids, sums);
  }

  private pageOf(index: number): Page {
    return this.pages[Math.floor(index / PAGE_RECORDS)] as Page;
  }

  private timeAt(index: number): number {
    return this.pageOf(index).times[index % PAGE_RECORDS] as number;
  }
}
