// A worker thread that answers each message with one of its own, in order.

import { once } from 'node:events';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';

/** It starts with the first call, and again after a crash. While idle it does not keep the process alive. */
export class Thread<Call, Reply> {
  private worker: Worker | undefined;
  private readonly waiting: { resolve(reply: Reply): void; reject(error: unknown): void }[] = [];
  private isClosed: boolean = false;

  /** `script` is as in `#dist/relay/signatures/worker.js`, and `job` as in "the thread that checks signatures". */
  constructor(
    private readonly script: string,
    private readonly job: string,
    private readonly workerData?: unknown,
  ) {}

  get unanswered(): number {
    return this.waiting.length;
  }

  /** Rejects if the thread is closed, or stops before it has answered. */
  ask(call: Call): Promise<Reply> {
    return new Promise((resolve, reject) => {
      if (this.isClosed) throw new Error(`the thread that ${this.job} is closed`);
      this.worker ??= this.start();
      this.worker.postMessage(call);
      if (this.waiting.push({ resolve, reject }) === 1) this.worker.ref();
    });
  }

  /** Stops it at once. A thread that must tidy up gets `farewell` behind the other calls, and then ends by itself. */
  async close(farewell?: Call): Promise<void> {
    const { worker } = this;
    this.isClosed = true;
    if (!worker) return;
    worker.ref();
    if (farewell !== undefined) worker.postMessage(farewell);
    await (farewell === undefined ? worker.terminate() : once(worker, 'exit'));
  }

  private start(): Worker {
    const file = createRequire(import.meta.url).resolve(this.script);
    // The parent's flags, such as --input-type, need not suit a worker.
    const worker = new Worker(file, { workerData: this.workerData, execArgv: [] });
    let cause: unknown = new Error(`the thread that ${this.job} stopped`);
    worker.on('message', (reply: Reply) => {
      this.waiting.shift()?.resolve(reply);
      if (this.waiting.length === 0 && !this.isClosed) worker.unref();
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
