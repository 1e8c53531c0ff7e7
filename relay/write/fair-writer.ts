import { KIB } from '../../shared/limit.js';
import { FairQueue } from '../fairness/fair-queue.js';
import type { AppendOutcome, ClientWrite, EventLog, Quota, Written } from '../store/event-log.js';

/** A write that costs more than this has a transaction to itself. */
const MAX_LIGHT_BYTES: number = 32 * KIB;
/** Bounds how long one batch takes. */
const MAX_BATCH_BYTES: number = 768 * KIB;
/** Tags take longer to write than their cost suggests, so in a batch each weighs this much more, beyond the first few. */
const TAG_BYTES = 300;
const FEW_TAGS = 8;
/** A write that is put off more often than this has a transaction to itself too. */
const MAX_DELAYS = 1;

export type Outcome = Written & { outcome: AppendOutcome };

interface Waiting {
  write: Omit<ClientWrite, 'address' | 'lane' | 'reserveTaken'>;
  cost: number;
  delays: number;
  resolve(outcome: Outcome): void;
  reject(error: unknown): void;
}

/** The writes of one connection, which take effect in their order. */
interface Lane {
  id: number;
  address: string;
  waiting: Waiting[];
  isQueued: boolean;
}

/** What each address has had of the quota's reserve. */
export interface ReserveAccounts {
  reserveTakenBy(address: string): number;
  takeReserve(address: string, bytes: number): void;
}

/**
 * Commits clients' events. Addresses take turns, and a batch of light writes alternates with one step of a heavy one.
 * Between the two, each address gets one write in, so a move waits for one long transaction at most. Callers bound what they leave waiting.
 */
export class FairWriter {
  private readonly lanes: WeakMap<object, Lane> = new WeakMap();
  private readonly light: FairQueue<Lane> = new FairQueue();
  private readonly heavy: FairQueue<() => Promise<void>> = new FairQueue();
  private laneCount: number = 0;
  private isBusy: boolean = false;

  constructor(
    private readonly log: EventLog,
    private readonly quota: Quota,
    private readonly reserve: ReserveAccounts,
  ) {}

  /** Resolves once the outcome is on disk. */
  add(write: Waiting['write'], cost: number, sender: { address: string }): Promise<Outcome> {
    return new Promise((resolve, reject) => {
      const lane = this.laneOf(sender);
      lane.waiting.push({ write, cost, delays: 0, resolve, reject });
      this.enqueue(lane);
      this.begin();
    });
  }

  /** `EventLog.remove`, with each of its transactions as a heavy step of that address. */
  remove(ids: readonly string[], address: string = ''): Promise<number> {
    return this.log.remove(
      ids,
      (step) =>
        new Promise((resolve, reject) => {
          void this.queueHeavy(() => step().then(resolve, reject), address, this);
        }),
    );
  }

  private async queueHeavy(step: () => Promise<void>, address: string, lane: object): Promise<void> {
    await this.log.readyForHeavyWrites();
    this.heavy.push(step, address, lane);
    this.begin();
  }

  private begin(): void {
    if (this.isBusy) return;
    this.isBusy = true;
    // After the pending promises, so that events verified together are written together.
    process.nextTick(() => this.writeAll());
  }

  private laneOf(sender: { address: string }): Lane {
    let lane = this.lanes.get(sender);
    if (!lane) {
      lane = { id: ++this.laneCount, address: sender.address, waiting: [], isQueued: false };
      this.lanes.set(sender, lane);
    }
    return lane;
  }

  private enqueue(lane: Lane): void {
    if (lane.isQueued || lane.waiting.length === 0) return;
    lane.isQueued = true;
    this.light.push(lane, lane.address, lane);
  }

  private take(lane: Lane): [Lane, Waiting] {
    const next = lane.waiting.shift() as Waiting;
    lane.isQueued = false;
    this.enqueue(lane);
    return [lane, next];
  }

  private async commitLight(maxWrites: number): Promise<void> {
    const batch: [Lane, Waiting][] = [];
    for (let bytes = 0; bytes < MAX_BATCH_BYTES && batch.length < maxWrites && this.light.size > 0; ) {
      const lane = this.light.shift() as Lane;
      const { write, cost, delays } = lane.waiting[0] as Waiting;
      if (cost > MAX_LIGHT_BYTES || delays > MAX_DELAYS) {
        void this.queueHeavy(() => this.commit([this.take(lane)]), lane.address, lane);
      } else {
        bytes += cost + TAG_BYTES * Math.max(0, write.event.tags.length - FEW_TAGS);
        batch.push(this.take(lane));
      }
    }
    if (batch.length > 0) await this.commit(batch);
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

  private async commit(batch: readonly [Lane, Waiting][]): Promise<void> {
    // Member by member, since objects that are spread and then extended each get a shape of their own, which is slow.
    const writes = batch.map(([{ id, address }, { write }]) => ({
      event: write.event,
      json: write.json,
      isPublisher: write.isPublisher,
      vanishes: write.vanishes,
      mends: write.mends,
      slot: write.slot,
      seat: write.seat,
      frees: write.frees,
      progress: write.progress,
      address,
      lane: id,
      reserveTaken: write.seat === undefined ? 0 : this.reserve.reserveTakenBy(address),
    }));
    try {
      this.settle(batch, await this.log.admit(writes, this.quota));
    } catch (error) {
      for (const [, { reject }] of batch) reject(error);
    }
  }

  private settle(batch: readonly [Lane, Waiting][], results: readonly Written[]): void {
    const putOff = new Map<Lane, Waiting[]>();
    for (const [index, [lane, waiting]] of batch.entries()) {
      const written = results[index] as Written;
      if (written.isFromReserve) this.reserve.takeReserve(lane.address, written.addedBytes ?? 0);
      if (written.outcome !== 'later') {
        waiting.resolve(written as Outcome);
        continue;
      }
      waiting.write.progress = written.progress;
      // The others of its lane only wait for the first.
      if (putOff.get(lane)?.push(waiting)) continue;
      waiting.delays++;
      putOff.set(lane, [waiting]);
    }
    for (const [lane, again] of putOff) {
      lane.waiting.unshift(...again);
      this.enqueue(lane);
    }
  }
}
