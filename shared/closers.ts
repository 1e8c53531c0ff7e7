// Closes what has been opened so far, last to first.

export class Closers {
  private readonly closers: (() => unknown)[] = [];
  private closing: Promise<void> | undefined;

  add(...closers: (() => unknown)[]): void {
    this.closers.push(...closers);
  }

  /** Runs each closer once, even after one has failed. */
  readonly close = (): Promise<void> => {
    this.closing ??= this.closeRest();
    return this.closing;
  };

  /** For a start that has failed half way. */
  readonly closeAndThrow = (error: unknown): Promise<never> => this.close().then(() => Promise.reject(error));

  private async closeRest(): Promise<void> {
    try {
      await this.closers.pop()?.();
    } finally {
      if (this.closers.length > 0) await this.closeRest();
    }
  }
}
