import { FairQueue } from './fair-queue.js';

const SLICE_MS = 2;

/** Gives all of its users together a short slice of each turn of the event loop, so that writes never wait long. */
export class TimeSlices {
  private sliceEndsAt: number | undefined;
  private readonly waiting: FairQueue<() => void> = new FairQueue();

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
    return new Promise((resolve) => this.waiting.push(resolve, address, isLong));
  }

  private begin(now: number): void {
    this.sliceEndsAt = now + SLICE_MS;
    setImmediate(() => {
      this.sliceEndsAt = undefined;
      const resume = this.waiting.shift();
      if (!resume) return;
      this.begin(performance.now());
      resume();
    });
  }
}
