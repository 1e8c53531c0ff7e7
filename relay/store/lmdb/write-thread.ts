// Large batches are written on another thread, so that the main one stays free. The thread starts with the first.

import { once } from 'node:events';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { Failure, type FailureKind } from '../../../shared/failure.js';
import type { NewEvent, Quota, Sender } from '../event-log.js';

/** A batch to write, or events to remove. Parsing an event again is cheaper than cloning it. */
export type WriteCall = { batch: Omit<NewEvent, 'event'>[]; quota: Quota } | { ids: readonly string[] };

export function callFor(entries: readonly NewEvent[], quota: Quota): WriteCall {
  // A sender may be more than can be cloned. Its events must still share one object, and a clone keeps that.
  const senders = new Map<Sender | undefined, Sender>();
  const batch = entries.map((entry) => {
    const { sender } = entry;
    if (sender && !senders.has(sender)) senders.set(sender, { address: sender.address });
    return { ...entry, event: undefined, sender: senders.get(sender) };
  });
  return { batch, quota };
}

/** An error keeps only its message when it is cloned. */
export type WriteReply = { results: unknown } | { message: string; code?: unknown; kind?: FailureKind };

export interface WriteThreadData {
  directory: string;
  /** The number of the data file, so that the thread never writes to another that has taken its name. */
  file: number | undefined;
}

interface Waiting {
  resolve(results: unknown): void;
  reject(error: unknown): void;
}

export class WriteThread {
  isReady: boolean = false;
  private worker: Worker | undefined;
  private starting: Promise<void> | undefined;
  private readonly waiting: Waiting[] = [];

  constructor(private readonly data: WriteThreadData) {}

  /** A thread takes longer to start than a move should wait. If it cannot start, the next write says why. */
  warmUp(): Promise<void> {
    const settle = (): void => {
      this.isReady = true;
    };
    this.starting ??= this.write({ ids: [] }).then(settle, settle);
    return this.starting;
  }

  /** Resolves once the batch is synced. Calls take effect in their order. */
  write(call: WriteCall): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.worker ??= this.start();
      this.worker.ref();
      this.waiting.push({ resolve, reject });
      this.worker.postMessage(call);
    });
  }

  /** After the writes that are under way. */
  async close(): Promise<void> {
    const { worker } = this;
    if (!worker) return;
    worker.postMessage(undefined);
    // Queued behind the replies, so that the process lives until the thread has closed the store.
    this.waiting.push({ resolve: () => {}, reject: () => {} });
    worker.ref();
    await once(worker, 'exit');
  }

  private start(): Worker {
    const file = createRequire(import.meta.url).resolve('#dist/relay/store/lmdb/write-worker.js');
    const worker = new Worker(file, { workerData: this.data, execArgv: [] });
    let cause: unknown = new Error('the thread that writes events stopped');
    worker.on('message', (reply: WriteReply) => {
      const { resolve, reject } = this.waiting.shift() as Waiting;
      if (this.waiting.length === 0) worker.unref();
      if ('results' in reply) resolve(reply.results);
      else if (reply.kind) reject(new Failure(reply.kind, reply.message));
      else reject(Object.assign(new Error(reply.message), { code: reply.code }));
    });
    worker.on('error', (error) => {
      cause = error;
    });
    worker.on('exit', () => {
      this.worker = undefined;
      for (const { reject } of this.waiting.splice(0)) reject(cause);
    });
    return worker;
  }
}
