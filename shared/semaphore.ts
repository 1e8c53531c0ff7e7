// Bounds how much work is under way at once. The rest waits.

/** Where work waits. An array serves in order of arrival; another line may need to know the work's `Rank`. */
export interface Line<Rank extends unknown[]> {
  push(resume: () => void, ...rank: Rank): void;
  shift(): (() => void) | undefined;
}

/** Callers bound what they leave waiting. */
export class Semaphore<Rank extends unknown[] = []> {
  private taken: number = 0;

  constructor(
    private readonly places: number,
    private readonly line: Line<Rank>,
  ) {}

  get isIdle(): boolean {
    return this.taken === 0;
  }

  /** With a place free, `work` begins before this returns. It keeps the place until it has ended, well or badly. */
  async run<T>(work: () => Promise<T>, ...rank: Rank): Promise<T> {
    if (this.taken < this.places) this.taken++;
    else await new Promise<void>((resume) => this.line.push(resume, ...rank));
    try {
      return await work();
    } finally {
      const resume = this.line.shift();
      if (resume) resume();
      else this.taken--;
    }
  }
}
