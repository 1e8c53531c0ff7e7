// Commits clients' events. Addresses take turns, and a batch of light writes alternates with one step of a heavy one.
// Between the two, each address gets one write in, so a move waits for one long transaction at most.

import type { LRUCache } from 'lru-cache';
import { KIB } from '../../shared/limit.js';
import { FairQueue } from '../fairness/fair-queue.js';
import type { RelayLimits } from '../limits.js';
import type { AppendOutcome, LogWriter, Quota, Sender, Written } from '../store/event-log.js';
import type { SentEvent } from './admission.js';
import { tracked } from './rate-limits.js';

/** A write that costs more than this has a transaction to itself. */
const MAX_LIGHT_BYTES: number = 32 * KIB;
/** Bounds how long one batch takes. */
const MAX_BATCH_BYTES: number = 768 * KIB;
/** The same until the store is ready for heavy writes, since these hold the main thread and run cold code. */
const MAX_FIRST_BATCH_BYTES: number = 64 * KIB;
/** Tags take longer to write than their cost suggests, so in a batch each weighs this much more, beyond the first few. */
const TAG_BYTES = 300;
const FEW_TAGS = 8;
/** A write that is put off more often than this has a transaction to itself too. */
const MAX_DELAYS = 1;

export type WriteOutcome = Written & { outcome: AppendOutcome };

interface Waiting {
  sent: SentEvent;
  cost: number;
  delays: number;
  resolve(outcome: WriteOutcome): void;
  reject(error: unknown): void;
}

/** Callers bound what they leave waiting. */
export class FairWriter {
  /** Each sender's writes, in their order. While it has any, it stands once in `light` or in `heavy`. */
  private readonly lanes: Map<Sender, Waiting[]> = new Map();
  private readonly light: FairQueue<Sender> = new FairQueue();
  private readonly heavy: FairQueue<() => Promise<void>> = new FairQueue();
  private readonly quota: Quota;
  /** What each address has had of the quota's reserve. */
  private readonly reserveTaken: LRUCache<string, number> = tracked();
  private maxBatchBytes: number = MAX_FIRST_BATCH_BYTES;
  private isBusy: boolean = false;

  constructor(
    private readonly log: LogWriter,
    { eventQuotaBytes: bytes, eventReserveBytes: reserveBytes, ordinaryQuotaPercent }: RelayLimits,
  ) {
    this.quota = { bytes, reserveBytes, ordinaryBytes: (bytes * ordinaryQuotaPercent) / 100 };
  }

  /** Resolves once the outcome is on disk. */
  add(sent: SentEvent, cost: number): Promise<WriteOutcome> {
    return new Promise((resolve, reject) => {
      this.laneOf(sent.sender).push({ sent, cost, delays: 0, resolve, reject });
      this.begin();
    });
  }

  /** `LogWriter.remove`, with each of its transactions as a heavy step of that address. */
  remove(ids: readonly string[], address: string = ''): Promise<number> {
    return this.log.remove(
      ids,
      (step) =>
        new Promise((resolve, reject) => {
          void this.queueHeavy(() => step().then(resolve, reject), address, this);
        }),
    );
  }

  /** The caller must put a write into it. */
  private laneOf(sender: Sender): Waiting[] {
    let lane = this.lanes.get(sender);
    if (!lane) {
      lane = [];
      this.lanes.set(sender, lane);
      this.light.push(sender, sender.address, sender);
    }
    return lane;
  }

  /** The next write of a sender whose turn it is. */
  private take(sender: Sender): Waiting {
    const lane = this.laneOf(sender);
    if (lane.length > 1) this.light.push(sender, sender.address, sender);
    else this.lanes.delete(sender);
    return lane.shift() as Waiting;
  }

  private async warmUp(): Promise<void> {
    await this.log.readyForHeavyWrites();
    this.maxBatchBytes = MAX_BATCH_BYTES;
  }

  private async queueHeavy(step: () => Promise<void>, address: string, lane: object): Promise<void> {
    await this.warmUp();
    this.heavy.push(step, address, lane);
    this.begin();
  }

  private begin(): void {
    if (this.isBusy) return;
    this.isBusy = true;
    // After the pending promises, so that events verified together are written together.
    process.nextTick(() => this.writeAll());
  }

  private async writeAll(): Promise<void> {
    while (this.light.size + this.heavy.size > 0) {
      await this.commitLight(Number.POSITIVE_INFINITY);
      if (this.heavy.size === 0) continue;
      await this.commitLight(this.light.addressCount);
      await this.heavy.shift()?.();
      await this.commitLight(this.light.addressCount);
    }
    this.isBusy = false;
  }

  private async commitLight(maxWrites: number): Promise<void> {
    const batch: Waiting[] = [];
    let bytes = 0;
    while (bytes < this.maxBatchBytes && batch.length < maxWrites && this.light.size > 0) {
      const sender = this.light.shift() as Sender;
      const { sent, cost, delays } = this.laneOf(sender)[0] as Waiting;
      if (cost > MAX_LIGHT_BYTES || delays > MAX_DELAYS) {
        void this.queueHeavy(() => this.commit([this.take(sender)]), sender.address, sender);
      } else {
        bytes += cost + TAG_BYTES * Math.max(0, sent.event.tags.length - FEW_TAGS);
        batch.push(this.take(sender));
      }
    }
    if (bytes >= this.maxBatchBytes) void this.warmUp();
    if (batch.length > 0) await this.commit(batch);
  }

  private async commit(batch: readonly Waiting[]): Promise<void> {
    const events = batch.map(({ sent }) => sent);
    for (const sent of events) if (sent.seat) sent.reserveTaken = this.reserveTaken.get(sent.sender.address);
    try {
      this.settle(batch, await this.log.admit(events, this.quota));
    } catch (error) {
      for (const { reject } of batch) reject(error);
    }
  }

  private settle(batch: readonly Waiting[], results: readonly Written[]): void {
    const putOff = new Map<Sender, Waiting[]>();
    for (const [index, waiting] of batch.entries()) {
      const written = results[index] as Written;
      const { sender } = waiting.sent;
      if (written.isFromReserve) {
        const taken = this.reserveTaken.get(sender.address) ?? 0;
        this.reserveTaken.set(sender.address, taken + (written.addedBytes ?? 0));
      }
      if (written.outcome !== 'later') {
        waiting.resolve(written as WriteOutcome);
        continue;
      }
      waiting.sent.progress = written.progress;
      // The sender's other writes only wait for the first.
      if (putOff.get(sender)?.push(waiting)) continue;
      waiting.delays++;
      putOff.set(sender, [waiting]);
    }
    for (const [sender, again] of putOff) this.laneOf(sender).unshift(...again);
  }
}
