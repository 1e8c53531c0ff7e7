import type { NostrEvent } from '../../shared/nostr/event.js';
import { type Filter, matchesFilter } from '../../shared/nostr/filter.js';
import type { WireText } from '../socket/text-frames.js';
import type { TimeSlices } from '../time-slices.js';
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
  /** For an event that one of its filters matches. */
  offer(live: LiveEvent): void;
}

/** What a delivery costs when the sockets are written, which is after the slice. Only the order of size matters. */
const WRITE_MS = 0.001;
const WRITE_BYTES_PER_MS = 500_000;

/** One filter at a time, each step giving the time that it has put off. */
function* offerSteps(live: LiveEvent, candidates: Candidates<Listener>): Generator<number> {
  const seen = candidates.length > 1 ? new Set<Listener>() : undefined;
  for (const group of candidates) {
    for (const listener of group) {
      if (seen?.has(listener)) {
        yield 0;
        continue;
      }
      seen?.add(listener);
      for (const filter of listener.filters) {
        const isMatch = matchesFilter(filter, live.event);
        if (isMatch) listener.offer(live);
        yield isMatch ? WRITE_MS + live.text.length / WRITE_BYTES_PER_MS : 0;
        if (isMatch) break;
      }
    }
  }
}

/** Offers one event to the listeners of one address, a little at a time. */
export class Offering {
  isDone: boolean = false;
  private readonly steps: Generator<number>;

  constructor(live: LiveEvent, candidates: Candidates<Listener>) {
    this.steps = offerSteps(live, candidates);
  }

  /** Goes on until it is done or has used `maxMs`, and says how much it has used. */
  advance(maxMs: number, slices: TimeSlices): number {
    const startMs = performance.now();
    let putOffMs = 0;
    let usedMs = 0;
    while (usedMs < maxMs && !this.isDone) {
      const step = this.steps.next();
      if (step.done) this.isDone = true;
      else putOffMs += step.value;
      usedMs = performance.now() - startMs + putOffMs;
    }
    slices.charge(putOffMs);
    return usedMs;
  }
}
