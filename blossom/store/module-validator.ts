import { once } from 'node:events';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { BlobFailure } from './failure.js';

export const MAX_WAITING_MODULES = 256;
const TIMEOUT_MS = 60_000;
const KEEP_ALIVE_MS = 2000;
/** A worker that has read this much is replaced, which gives its memory back at once. */
const RETIRE_AFTER_BYTES = 32 * 1024 * 1024;

function startWorker(): Worker {
  const file = createRequire(import.meta.url).resolve('#dist/blossom/store/validator-worker.js');
  return new Worker(file, { execArgv: [] }).on('error', () => {});
}

/** Validates WebAssembly files one at a time, in a worker that lives only while there is work. */
export class ModuleValidator {
  private worker: Worker | undefined;
  private bytesRead = 0;
  private waiting = 0;
  private turn: Promise<unknown> = Promise.resolve();
  private idleTimer: NodeJS.Timeout | undefined;

  async isValid(path: string, size: number): Promise<boolean> {
    if (this.waiting >= MAX_WAITING_MODULES) {
      throw new BlobFailure('busy', 'too many modules are waiting to be validated; try again shortly');
    }
    this.waiting++;
    const verdict = this.turn.then(() => this.validate(path, size));
    this.turn = verdict.catch(() => {}).then(() => this.waiting--);
    return verdict;
  }

  private async validate(path: string, size: number): Promise<boolean> {
    clearTimeout(this.idleTimer);
    this.worker ??= startWorker();
    const worker = this.worker;

    // Not `AbortSignal.timeout`, whose timer would let a command end while it waits.
    const watchdog = new AbortController();
    const timer = setTimeout(() => watchdog.abort(), TIMEOUT_MS);
    try {
      worker.postMessage(path);
      const [isValid] = await once(worker, 'message', { signal: watchdog.signal });
      worker.unref();
      this.bytesRead += size;
      if (this.bytesRead >= RETIRE_AFTER_BYTES) await this.retire();
      else this.idleTimer = setTimeout(() => this.enqueueRetirement(), KEEP_ALIVE_MS).unref();
      return isValid === true;
    } catch (cause) {
      await this.retire();
      throw new BlobFailure('busy', 'the module could not be validated; try again shortly', { cause });
    } finally {
      clearTimeout(timer);
    }
  }

  private async retire(): Promise<void> {
    clearTimeout(this.idleTimer);
    const worker = this.worker;
    this.worker = undefined;
    this.bytesRead = 0;
    await worker?.terminate();
  }

  private enqueueRetirement(): void {
    this.turn = this.turn.then(() => this.retire());
  }

  async close(): Promise<void> {
    this.enqueueRetirement();
    await this.turn;
  }
}
