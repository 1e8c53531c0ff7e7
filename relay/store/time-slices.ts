const SLICE_MS = 2;

/** Gives all scans together a short slice of each turn of the event loop, so that writes never wait long. */
export class TimeSlices {
  private sliceEndsAt: number | undefined;
  private readonly waiting: (() => void)[] = [];

  isSpent(): boolean {
    const now = performance.now();
    if (this.sliceEndsAt !== undefined) return now > this.sliceEndsAt;
    this.begin(now);
    return false;
  }

  /** Call when `isSpent`. Scans take turns, in order. */
  next(): Promise<void> {
    return new Promise((resolve) => this.waiting.push(resolve));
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
