import { setTimeout as delay } from 'node:timers/promises';

/** Lets one loop wait for a time, for news, or for the signal that ends it. No wait ever rejects. */
export class Alarm {
  private hasRung = false;
  private wake: (() => void) | undefined;

  constructor(private readonly signal: AbortSignal) {
    signal.addEventListener('abort', () => this.ring(), { once: true });
  }

  /** Ends the `wait` under way, or else the next one. */
  ring(): void {
    this.hasRung = true;
    this.wake?.();
  }

  async wait(ms: number): Promise<void> {
    if (!this.hasRung && !this.signal.aborted) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.wake = resolve;
        timer = setTimeout(resolve, Math.max(ms, 1));
      });
      clearTimeout(timer);
    }
    this.hasRung = false;
  }

  /** A wait that only the signal cuts short. */
  sleep(ms: number): Promise<void> {
    return delay(ms, undefined, { signal: this.signal }).catch(() => {});
  }
}
