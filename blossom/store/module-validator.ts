// Tells whether an upload is a module. A few kilobytes can take gigabytes to validate, so another process does it.

import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { BoundedProcess, MAX_PROCESS_BYTES } from '../../sandbox/process.js';
import { BlobFailure } from './failure.js';

export const MAX_WAITING_MODULES = 256;
const TIMEOUT_MS = 60_000;
const KEEP_ALIVE_MS = 2000;
/** A process that has read this much is replaced, which gives its memory back at once. */
const RETIRE_AFTER_BYTES = 32 * 1024 * 1024;

/** `too-costly` passed the memory bound, and may or may not be valid. */
export type Validity = 'valid' | 'invalid' | 'too-costly';

/** Validates WebAssembly files one at a time, in a process that lives only while there is work. */
export class ModuleValidator {
  private child: BoundedProcess<boolean> | undefined;
  private settle: ((outcome: Validity | Error) => void) | undefined;
  private bytesRead = 0;
  private waiting = 0;
  private turn: Promise<unknown> = Promise.resolve();
  private idleTimer: NodeJS.Timeout | undefined;

  async validityOf(path: string, size: number): Promise<Validity> {
    if (this.waiting >= MAX_WAITING_MODULES) {
      throw new BlobFailure('busy', 'too many modules are waiting to be validated; try again shortly');
    }
    this.waiting++;
    const verdict = this.turn.then(() => this.validate(path, size));
    this.turn = verdict.catch(() => {}).then(() => this.waiting--);
    return verdict;
  }

  private start(size: number): BoundedProcess<boolean> {
    const child: BoundedProcess<boolean> = new BoundedProcess({
      script: createRequire(import.meta.url).resolve('#dist/blossom/store/validator-worker.js'),
      // The operator chooses how large a blob may be, and the engine may copy it once.
      maxBytes: MAX_PROCESS_BYTES + 2 * size,
      onReply: (isValid) => {
        if (this.child === child) this.settle?.(isValid ? 'valid' : 'invalid');
      },
      onEnd: ({ isOverBound, cause }) => {
        if (this.child !== child) return;
        this.child = undefined;
        this.settle?.(isOverBound ? 'too-costly' : new Error(cause));
      },
    });
    this.bytesRead = 0;
    return child;
  }

  private async validate(path: string, size: number): Promise<Validity> {
    clearTimeout(this.idleTimer);
    const isFresh = this.child === undefined;
    let watchdog: NodeJS.Timeout | undefined;
    const outcome = await new Promise<Validity | Error>((settle) => {
      this.settle = settle;
      watchdog = setTimeout(() => settle(new Error(`stopped after ${TIMEOUT_MS} ms`)), TIMEOUT_MS);
      this.child ??= this.start(size);
      this.child.send(0, Buffer.from(resolve(path)));
    }).catch((cause: unknown) => new Error('no process could be started', { cause }));
    clearTimeout(watchdog);
    if (outcome instanceof Error) {
      await this.retire();
      throw new BlobFailure('busy', 'the module could not be validated; try again shortly', {
        cause: outcome,
      });
    }
    // A blob's type is for ever, so it must not depend on the memory that earlier modules left in use.
    if (outcome === 'too-costly' && !isFresh) return this.validate(path, size);
    this.bytesRead += size;
    if (this.bytesRead >= RETIRE_AFTER_BYTES) await this.retire();
    else this.idleTimer = setTimeout(() => this.enqueueRetirement(), KEEP_ALIVE_MS).unref();
    return outcome;
  }

  private async retire(): Promise<void> {
    clearTimeout(this.idleTimer);
    const child = this.child;
    this.child = undefined;
    await child?.terminate();
  }

  private enqueueRetirement(): void {
    this.turn = this.turn.then(() => this.retire());
  }

  async close(): Promise<void> {
    this.enqueueRetirement();
    await this.turn;
  }
}
