// Follows the log and offers each new event to its listeners, so one node and many behave alike.

import { setTimeout as sleep } from 'node:timers/promises';
import { MIB } from '../../shared/limit.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { type Buffered, type MemoryBudget, PART_BYTES } from '../fairness/memory-budget.js';
import { TimeSlices } from '../fairness/time-slices.js';
import { DamagedEvent } from '../store/damaged-event.js';
import type { StoredEvent } from '../store/event-log.js';
import type { StoreFaults } from '../store/faults.js';
import { toWire } from '../wire-text.js';
import { ListenerIndex } from './listener-index.js';
import { type Listener, type LiveEvent, Offering, Outbox } from './offering.js';
import { isServed, type ReadContext } from './visibility.js';

/** The two streams take turns, as addresses do elsewhere. */
const [STORED, EPHEMERAL] = ['stored', 'ephemeral'];
const EVENTS_PER_READ = 64;
const RETRY_MS = 250;
const CATCH_UP_GRACE_MS = 1000;
/** What one address may use of the feed, for the events of one read, before it is left behind. */
const ADDRESS_MS = 2;
/** An address that is behind misses the ephemeral events beyond this. They cannot be read again from the log. */
const MAX_HELD_EPHEMERAL_BYTES: number = 8 * MIB;

/** An address whose listeners cost too much to keep up. It reads the log for itself, in its own turns. */
interface Laggard extends Buffered {
  address: string;
  /** The stored events that the feed has passed over for it: from after `position`, up to `lastMissed`. */
  position: number;
  lastMissed: number;
  ephemerals: string[];
  outbox: Outbox;
}

export class LiveFeed {
  readonly listeners: ListenerIndex<Listener> = new ListenerIndex();
  /** Resolves when the ephemeral events so far have been offered. */
  ephemeralsOffered: Promise<void> = Promise.resolve();
  private readonly slices: TimeSlices = new TimeSlices();
  private readonly outbox: Outbox = new Outbox(this.slices);
  private readonly laggards: Map<string, Laggard> = new Map();
  private readonly catchingUp: Set<Promise<void>> = new Set();
  private readonly unwatch: () => void;
  /** By address, since no ephemeral event was last waiting. */
  private readonly ephemeralSpentMs: Map<string, number> = new Map();
  private waitingEphemeralBytes: number = 0;
  private following: Promise<void> | undefined;
  private isBehind: boolean = false;
  private isStopping: boolean = false;
  private isStopped: boolean = false;

  constructor(
    private readonly context: ReadContext,
    private readonly faults: StoreFaults,
    private readonly memory: MemoryBudget,
    /** Every event up to this one has been offered, or left to an address that is behind. */
    public position: number,
  ) {
    this.unwatch = context.log.watch({ grown: () => this.wake(), ephemeral: (json) => this.passOn(json) });
  }

  /** Delivers what has been committed. Addresses that are behind get a moment to catch up. */
  async stop(): Promise<void> {
    this.unwatch();
    this.isStopping = true;
    await Promise.all([this.following, this.ephemeralsOffered]);
    const impatience = setTimeout(() => {
      this.isStopped = true;
    }, CATCH_UP_GRACE_MS);
    await Promise.all(this.catchingUp);
    clearTimeout(impatience);
  }

  private wake(): void {
    this.isBehind = true;
    this.following ??= this.follow();
  }

  private async follow(): Promise<void> {
    while (this.isBehind) {
      this.isBehind = false;
      const spentMs = new Map<string, number>();
      for (const { seq, json } of await this.readAfter(this.position)) {
        this.isBehind = true;
        await this.offer(seq, json, spentMs);
        this.position = seq;
      }
      await this.outbox.flush(STORED);
    }
    this.following = undefined;
  }

  /** Waits until the store answers, and passes over damaged records. Empty at the end of the log, and for a fault once the feed is stopping. */
  private async readAfter(seq: number, address?: string): Promise<StoredEvent[]> {
    for (let after = seq; ; ) {
      try {
        return await this.context.log.since(after, EVENTS_PER_READ, address);
      } catch (error) {
        this.faults.refusalFor(error);
        if (error instanceof DamagedEvent && error.seq > after) after = error.seq;
        else if (this.isStopping) return [];
        else await sleep(RETRY_MS);
      }
    }
  }

  /** This node's own senders wait for `ephemeralsOffered`. Other nodes' events are dropped if too many wait. */
  private passOn(json: string): void {
    if (this.waitingEphemeralBytes > PART_BYTES) return;
    if (this.waitingEphemeralBytes === 0) this.ephemeralSpentMs.clear();
    this.waitingEphemeralBytes += json.length;
    this.ephemeralsOffered = this.ephemeralsOffered.then(async () => {
      await this.offer(undefined, json, this.ephemeralSpentMs);
      this.waitingEphemeralBytes -= json.length;
      if (this.waitingEphemeralBytes === 0) await this.outbox.flush(EPHEMERAL);
    });
  }

  private liveOf(seq: number | undefined, json: string): LiveEvent | undefined {
    const event: NostrEvent = JSON.parse(json);
    return isServed(event, this.context) ? { seq, event, text: toWire(json) } : undefined;
  }

  private async offer(seq: number | undefined, json: string, spentMs: Map<string, number>): Promise<void> {
    const { slices } = this;
    const stream = seq === undefined ? EPHEMERAL : STORED;
    if (this.outbox.isOverdue) await this.outbox.flush(stream);
    if (slices.isSpent()) await slices.next(stream);
    const live = this.listeners.isEmpty ? undefined : this.liveOf(seq, json);
    if (!live) return;
    for (const [address, candidates] of this.listeners.candidatesFor(live.event)) {
      if (slices.isSpent()) await slices.next(stream);
      const laggard = this.laggards.get(address);
      if (laggard) {
        this.leaveFor(laggard, seq, json);
        continue;
      }
      const offering = new Offering(live, candidates);
      const before = spentMs.get(address) ?? 0;
      spentMs.set(address, before + offering.advance(ADDRESS_MS - before, this.outbox));
      if (!offering.isDone) this.leaveBehind(address, offering);
    }
  }

  private leaveFor(laggard: Laggard, seq: number | undefined, json: string): void {
    if (seq !== undefined) {
      if (laggard.position === laggard.lastMissed) laggard.position = seq - 1;
      laggard.lastMissed = seq;
      return;
    }
    const { buffers } = this.memory;
    const bytes = buffers.amountOf(laggard) + json.length;
    if (bytes <= MAX_HELD_EPHEMERAL_BYTES && buffers.hold(laggard, laggard.address, bytes))
      laggard.ephemerals.push(json);
  }

  private leaveBehind(address: string, offering: Offering): void {
    const laggard: Laggard = {
      address,
      position: 0,
      lastMissed: 0,
      ephemerals: [],
      outbox: new Outbox(this.context.log.slices),
      giveUp: () => void laggard.ephemerals.splice(0),
    };
    this.laggards.set(address, laggard);
    const work: Promise<void> = this.catchUp(laggard, offering).then(() => void this.catchingUp.delete(work));
    this.catchingUp.add(work);
  }

  private async catchUp(laggard: Laggard, begun: Offering): Promise<void> {
    const { address, outbox } = laggard;
    await this.finish(laggard, begun);
    await outbox.flush(address);
    while (!this.isStopped && (laggard.ephemerals.length > 0 || laggard.position < laggard.lastMissed)) {
      this.memory.buffers.release(laggard);
      for (const json of laggard.ephemerals.splice(0)) await this.offerLate(laggard, undefined, json);
      if (laggard.position < laggard.lastMissed) await this.offerMissed(laggard);
      await outbox.flush(address);
    }
    this.memory.buffers.release(laggard);
    this.laggards.delete(address);
  }

  private async offerMissed(laggard: Laggard): Promise<void> {
    const { address, position, lastMissed } = laggard;
    const events = (await this.readAfter(position, address)).filter(({ seq }) => seq <= lastMissed);
    for (const { seq, json } of events) await this.offerLate(laggard, seq, json);
    laggard.position = events.at(-1)?.seq ?? lastMissed;
  }

  private async offerLate(laggard: Laggard, seq: number | undefined, json: string): Promise<void> {
    const { address } = laggard;
    const { slices } = this.context.log;
    if (slices.isSpent()) await slices.next(address);
    const live = this.isStopped ? undefined : this.liveOf(seq, json);
    const candidates = live && this.listeners.candidatesFor(live.event).get(address);
    if (live && candidates) await this.finish(laggard, new Offering(live, candidates));
  }

  private async finish({ address, outbox }: Laggard, offering: Offering): Promise<void> {
    const { slices } = this.context.log;
    while (!offering.isDone && !this.isStopped) {
      if (slices.isSpent()) await slices.next(address);
      offering.advance(ADDRESS_MS, outbox);
      if (outbox.isOverdue) await outbox.flush(address);
    }
  }
}
