// Shares out the main thread. A kind of work gets a short slice of each turn of the event loop, so that no other kind
// waits long, and what does not fit waits in the order of `FairQueue`.

import { FairQueue } from './fair-queue.js';

const LONG_STEP_MS = 15;
/** A step may also be long because the whole machine has stalled. */
const MAX_REST_MS = 100;

export class TimeSlices {
  private sliceEndsAt: number | undefined;
  /** Each says whether it has ended by the time it returns, so that the next can follow in the same slice. */
  private readonly waiting: FairQueue<() => boolean> = new FairQueue();
  /** By address, the work that goes on after its rest. */
  private readonly resting: Map<string, (() => void)[]> = new Map();

  constructor(private readonly sliceMs: number = 2) {}

  isSpent(): boolean {
    const now = performance.now();
    if (this.sliceEndsAt !== undefined) return now > this.sliceEndsAt;
    this.begin(now);
    return false;
  }

  /** Counts work that this slice has caused, and that is done after it, such as writing to sockets. */
  charge(ms: number): void {
    if (this.sliceEndsAt !== undefined) this.sliceEndsAt -= ms;
  }

  /** Call when `isSpent`. An address's long scans share one lane, so a crowd of them delays a short one little. */
  next(address: string = '', isLong: boolean = false): Promise<void> {
    return new Promise((resolve) => {
      const resume = (): boolean => {
        resolve();
        return false;
      };
      this.waiting.push(resume, address, isLong);
    });
  }

  /** Calls `step` until it says that there is no more: at once while there is time and nobody waits, and then in turns. */
  run(address: string, lane: unknown, step: () => boolean): void {
    while (this.waiting.size === 0 && !this.resting.has(address) && !this.isSpent())
      if (!this.timed(address, step)) return;
    const queue = (): void => {
      this.waiting.push(inTurn, address, lane);
      if (this.sliceEndsAt === undefined) this.begin(performance.now());
    };
    const inTurn = (): boolean => {
      if (!this.resting.get(address)?.push(queue) && this.timed(address, step)) queue();
      return true;
    };
    queue();
  }

  /** An answer takes several turns. So that it does not meet a long step in each, that step's address rests as long again. */
  private timed(address: string, step: () => boolean): boolean {
    const startMs = performance.now();
    const hasMore = step();
    const ms = performance.now() - startMs;
    if (ms < LONG_STEP_MS || this.resting.has(address)) return hasMore;
    const held: (() => void)[] = [];
    this.resting.set(address, held);
    const wake = (): void => {
      this.resting.delete(address);
      for (const resume of held) resume();
    };
    setTimeout(wake, Math.min(ms, MAX_REST_MS));
    return hasMore;
  }

  private begin(now: number): void {
    this.sliceEndsAt = now + this.sliceMs;
    setImmediate(() => {
      this.sliceEndsAt = undefined;
      if (this.waiting.size === 0) return;
      this.begin(performance.now());
      let hasEnded: boolean;
      do hasEnded = this.waiting.shift()?.() ?? false;
      while (hasEnded && !this.isSpent());
    });
  }
}
