const SLICE_MS = 2;

/** Gives all scans together a short slice of each turn of the event loop, so that writes never wait long. */
export class TimeSlices {
  private sliceEndsAt: number | undefined;
  private readonly short: (() => void)[] = [];
  private readonly long: (() => void)[] = [];
  private prefersLong: boolean = false;

  isSpent(): boolean {
    const now = performance.now();
    if (this.sliceEndsAt !== undefined) return now > this.sliceEndsAt;
    this.begin(now);
    return false;
  }

  /** Call when `isSpent`. Long scans share every other slice, so that a crowd of them delays a short one little. */
  next(isLong: boolean = false): Promise<void> {
    return new Promise((resolve) => (isLong ? this.long : this.short).push(resolve));
  }

  private begin(now: number): void {
    this.sliceEndsAt = now + SLICE_MS;
    setImmediate(() => {
      this.sliceEndsAt = undefined;
      this.prefersLong = !this.prefersLong;
      const resume =
        (this.prefersLong ? this.long.shift() : undefined) ?? this.short.shift() ?? this.long.shift();
      if (!resume) return;
      this.begin(performance.now());
      resume();
    });
  }
}
