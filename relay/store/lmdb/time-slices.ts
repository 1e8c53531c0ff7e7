const SLICE_MS = 2;

/** The waiting scans of one asker. Long ones share every other slice, so that a crowd of them delays a short one little. */
interface Lane {
  short: (() => void)[];
  long: (() => void)[];
  prefersLong: boolean;
}

/**
 * Gives all scans together a short slice of each turn of the event loop, so that writes never wait long.
 * Askers take turns, so thousands of scans from one of them delay another by one slice at a time.
 */
export class TimeSlices {
  private sliceEndsAt: number | undefined;
  private readonly lanes: Map<string, Lane> = new Map();

  isSpent(): boolean {
    const now = performance.now();
    if (this.sliceEndsAt !== undefined) return now > this.sliceEndsAt;
    this.begin(now);
    return false;
  }

  /** Call when `isSpent`. */
  next(asker: string = '', isLong: boolean = false): Promise<void> {
    const lane = this.lanes.get(asker) ?? { short: [], long: [], prefersLong: false };
    this.lanes.set(asker, lane);
    return new Promise((resolve) => (isLong ? lane.long : lane.short).push(resolve));
  }

  private begin(now: number): void {
    this.sliceEndsAt = now + SLICE_MS;
    setImmediate(() => {
      this.sliceEndsAt = undefined;
      const resume = this.takeNext();
      if (!resume) return;
      this.begin(performance.now());
      resume();
    });
  }

  private takeNext(): (() => void) | undefined {
    const [first] = this.lanes;
    if (!first) return undefined;
    const [asker, lane] = first;
    const resume =
      (lane.prefersLong ? lane.long.shift() : undefined) ?? lane.short.shift() ?? lane.long.shift();
    lane.prefersLong = !lane.prefersLong;
    this.lanes.delete(asker);
    if (lane.short.length + lane.long.length > 0) this.lanes.set(asker, lane);
    return resume;
  }
}
