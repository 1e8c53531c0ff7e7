// Runs each action after its delay and in the order given, as a slow network would.

interface Waiting {
  dueMs: number;
  size: number;
  run(): void;
}

const MAX_WAITING_SIZE = 64 * 1024 * 1024;
/** So that a flood of empty frames counts too. */
const OVERHEAD_SIZE = 256;

export class DelayLine {
  private waiting: Waiting[] = [];
  private size: number = 0;
  private timer: NodeJS.Timeout | undefined;

  /** False if the line is full. With no delay and nothing ahead, the action runs at once. */
  add(delayMs: number, size: number, run: () => void): boolean {
    if (this.size >= MAX_WAITING_SIZE) return false;
    this.size += size + OVERHEAD_SIZE;
    if (this.waiting.push({ dueMs: performance.now() + delayMs, size: size + OVERHEAD_SIZE, run }) === 1) {
      this.runDue();
    }
    return true;
  }

  clear(): void {
    clearTimeout(this.timer);
    this.waiting = [];
    this.size = 0;
  }

  private runDue(): void {
    for (let next = this.waiting[0]; next; next = this.waiting[0]) {
      const leftMs = next.dueMs - performance.now();
      if (leftMs > 0) {
        this.timer = setTimeout(() => this.runDue(), Math.ceil(leftMs));
        return;
      }
      this.size -= next.size;
      next.run();
      this.waiting.shift();
    }
  }
}
