// Offers a new event to the listeners of one address, and gathers their deliveries into few writes.

import type { NostrEvent } from '../../shared/nostr/event.js';
import { type Filter, matchesFilter } from '../../shared/nostr/filter.js';
import type { TimeSlices } from '../fairness/time-slices.js';
import type { WireText } from '../wire-text.js';
import type { Candidates } from './listener-index.js';

export interface LiveEvent {
  /** Absent for an ephemeral event. */
  seq: number | undefined;
  event: NostrEvent;
  text: WireText;
}

export interface Listener {
  readonly filters: readonly Filter[];
  readonly address: string;
  /** For an event that one of its filters matches. What it sends may wait for `flush`. */
  offer(live: LiveEvent): void;
  flush(): void;
}

/** How long a delivery may wait for others to the same socket, while more events are on their way. */
const MAX_GATHERING_MS = 25;
/** Large events are copied to the sockets after the slice. Only the order of size matters. */
const COPIED_BYTES_PER_MS = 500_000;
/** Reading the clock costs as much as a small delivery. */
const SMALL_STEPS_PER_CLOCK_READ = 16;
const MAX_SMALL_EVENT_BYTES = 2048;

/** Listeners with deliveries that are not written yet. One write for many events costs far less than one for each. */
export class Outbox {
  private readonly listeners: Set<Listener> = new Set();
  private dueAtMs: number = 0;

  constructor(readonly slices: TimeSlices) {}

  get isOverdue(): boolean {
    return this.listeners.size > 0 && performance.now() > this.dueAtMs;
  }

  add(listener: Listener): void {
    if (this.listeners.size === 0) this.dueAtMs = performance.now() + MAX_GATHERING_MS;
    this.listeners.add(listener);
  }

  async flush(address: string): Promise<void> {
    for (const listener of this.listeners) {
      this.listeners.delete(listener);
      listener.flush();
      if (this.slices.isSpent()) await this.slices.next(address);
    }
  }
}

/** One filter at a time. Each step gives the listener that it has offered the event to, if any. */
function* offerSteps(live: LiveEvent, candidates: Candidates<Listener>): Generator<Listener | undefined> {
  const seen = candidates.length > 1 ? new Set<Listener>() : undefined;
  for (const group of candidates) {
    for (const listener of group) {
      if (seen?.has(listener)) {
        yield undefined;
        continue;
      }
      seen?.add(listener);
      for (const filter of listener.filters) {
        const isMatch = matchesFilter(filter, live.event);
        if (isMatch) listener.offer(live);
        yield isMatch ? listener : undefined;
        if (isMatch) break;
      }
    }
  }
}

/** Offers one event to the listeners of one address, a little at a time. */
export class Offering {
  isDone: boolean = false;
  private readonly steps: Generator<Listener | undefined>;
  private readonly bytes: number;

  constructor(live: LiveEvent, candidates: Candidates<Listener>) {
    this.steps = offerSteps(live, candidates);
    this.bytes = live.text.length;
  }

  /** Goes on until it is done or has used `maxMs`, and says how much it has used. */
  advance(maxMs: number, outbox: Outbox): number {
    const stepsAtOnce = this.bytes > MAX_SMALL_EVENT_BYTES ? 1 : SMALL_STEPS_PER_CLOCK_READ;
    const startMs = performance.now();
    let putOffMs = 0;
    let usedMs = 0;
    while (usedMs < maxMs && !this.isDone) {
      for (let left = stepsAtOnce; left > 0 && !this.isDone; left--) {
        const step = this.steps.next();
        if (step.done) this.isDone = true;
        if (!step.value) continue;
        outbox.add(step.value);
        putOffMs += this.bytes / COPIED_BYTES_PER_MS;
      }
      usedMs = performance.now() - startMs + putOffMs;
    }
    outbox.slices.charge(putOffMs);
    return usedMs;
  }
}
