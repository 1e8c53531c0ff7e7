// Shares out the main thread. A kind of work gets a short slice of each turn of the event loop, so that no other kind
// waits long, and what does not fit waits in the order of `FairQueue`.

import { FairQueue } from './fair-queue.js';

export class TimeSlices {
  private sliceEndsAt: number | undefined;
  /** Each says whether it has ended by the time it returns, so that the next can follow in the same slice. */
  private readonly waiting: FairQueue<() => boolean> = new FairQueue();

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
    while (this.waiting.size === 0 && !this.isSpent()) if (!step()) return;
    const inTurn = (): boolean => {
      if (step()) this.waiting.push(inTurn, address, lane);
      return true;
    };
    this.waiting.push(inTurn, address, lane);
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
