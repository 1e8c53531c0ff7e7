// Checks signatures, not ids. Threads start when there is work for them.

import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { FairQueue } from '../fairness/fair-queue.js';
import { CLAIM_BYTES, loadVerifier, type SignatureEngine, type Verifier, verifyClaims } from './verifier.js';

interface Job {
  event: NostrEvent;
  resolve(isValid: boolean): void;
  reject(error: unknown): void;
}

interface Thread {
  worker: Worker;
  batches: Job[][];
}

const MAX_THREADS = 8;
const MAX_BATCH_JOBS = 32;
const MAX_BULK_JOBS = 256;
/** One batch at work and one waiting, so that a thread never idles while the main thread is busy. */
const MAX_BATCHES_PER_THREAD = 2;
/** So few checks on a quiet server are done sooner on the spot than by waking a thread. */
const MAX_INLINE_JOBS = 2;

/** A malformed event's claim is all zeros, which is no key. It can neither pass nor displace its neighbours. */
function claimsOf(jobs: readonly Pick<Job, 'event'>[]): Uint8Array {
  const claims = Buffer.alloc(jobs.length * CLAIM_BYTES);
  for (const [index, { event }] of jobs.entries()) {
    const { id, pubkey, sig } = event;
    const start = index * CLAIM_BYTES;
    if (id.length !== 64 || pubkey.length !== 64 || sig.length !== 128) continue;
    if (claims.write(id + pubkey + sig, start, 'hex') < CLAIM_BYTES) claims.fill(0, start);
  }
  return claims;
}

function settle(jobs: readonly Job[], verdicts: Uint8Array): void {
  for (const [index, job] of jobs.entries()) job.resolve(verdicts[index] === 1);
}

export class SignaturePool {
  private loaded: Verifier | undefined;
  private readonly threads: Set<Thread> = new Set();
  private readonly waiting: FairQueue<Job> = new FairQueue();
  private isScheduled: boolean = false;

  /** Where nobody waits for a single answer, the threads get enough work to outlast the main thread's long steps. */
  static forBulk(): SignaturePool {
    return new SignaturePool(true, MAX_BULK_JOBS);
  }

  constructor(
    private readonly allowNative: boolean = true,
    private readonly maxBatchJobs: number = MAX_BATCH_JOBS,
  ) {}

  get engine(): SignatureEngine {
    return this.verifier.engine;
  }

  /** Addresses take turns, and so do the senders of each. Callers bound how many checks they leave waiting. */
  readonly check = (event: NostrEvent, sender?: { address: string }): Promise<boolean> =>
    new Promise((resolve, reject) => {
      this.waiting.push({ event, resolve, reject }, sender?.address ?? '', sender);
      if (this.isScheduled) return;
      this.isScheduled = true;
      setImmediate(() => {
        this.isScheduled = false;
        this.dispatch();
      });
    });

  checkNow(event: NostrEvent): boolean {
    return this.verifier.verify(claimsOf([{ event }]), 0);
  }

  async close(): Promise<void> {
    await Promise.all([...this.threads].map(({ worker }) => worker.terminate()));
  }

  private get verifier(): Verifier {
    this.loaded ??= loadVerifier(this.allowNative);
    return this.loaded;
  }

  private dispatch(): void {
    const isQuiet = [...this.threads].every(({ batches }) => batches.length === 0);
    if (isQuiet && this.waiting.size > 0 && this.waiting.size <= MAX_INLINE_JOBS) {
      const jobs = this.waiting.take(this.maxBatchJobs);
      settle(jobs, verifyClaims(this.verifier, claimsOf(jobs)));
    }
    while (this.waiting.size > 0) {
      const thread = this.freestThread();
      if (thread.batches.length >= MAX_BATCHES_PER_THREAD) return;
      const jobs = this.waiting.take(this.maxBatchJobs);
      thread.batches.push(jobs);
      thread.worker.postMessage(claimsOf(jobs));
    }
  }

  private freestThread(): Thread {
    const [freest] = [...this.threads].sort((a, b) => a.batches.length - b.batches.length);
    const isFull = this.threads.size >= Math.min(availableParallelism(), MAX_THREADS);
    return freest && (isFull || freest.batches.length === 0) ? freest : this.startThread();
  }

  private startThread(): Thread {
    const file = createRequire(import.meta.url).resolve('#dist/relay/signatures/worker.js');
    const worker = new Worker(file, { workerData: this.allowNative, execArgv: [] });
    const thread: Thread = { worker, batches: [] };
    let cause: unknown = new Error('the signature thread stopped');
    worker.on('message', (verdicts: Uint8Array) => {
      settle(thread.batches.shift() ?? [], verdicts);
      this.dispatch();
    });
    worker.on('error', (error) => {
      cause = error;
    });
    worker.on('exit', () => {
      this.threads.delete(thread);
      for (const job of [...thread.batches.flat(), ...this.waiting.take(this.waiting.size)])
        job.reject(cause);
    });
    this.threads.add(thread);
    return thread;
  }
}
