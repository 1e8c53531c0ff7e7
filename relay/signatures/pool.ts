// Checks signatures, not ids. Threads start when there is work for them.

import { availableParallelism } from 'node:os';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { FairQueue } from '../fairness/fair-queue.js';
import { Thread } from '../thread.js';
import { CLAIM_BYTES, loadVerifier, type SignatureEngine, type Verifier, verifyClaims } from './verifier.js';

interface Job {
  event: NostrEvent;
  resolve(isValid: boolean): void;
  reject(error: unknown): void;
}

/** It is given claims, and answers with a verdict for each. */
type Checker = Thread<Uint8Array | 'close', Uint8Array>;

const MAX_THREADS = 8;
const MAX_BATCH_JOBS = 32;
const MAX_BULK_JOBS = 256;
/** One batch at work and one waiting, so that a thread never idles while the main thread is busy. */
const MAX_BATCHES_PER_THREAD = 2;
/** So few checks on a quiet server are done sooner on the spot than by waking a thread. */
const MAX_INLINE_JOBS = 2;
/** Starting a thread takes longer than so many checks, and a short command may need no more. */
export const CHECKS_BEFORE_THREADS = 64;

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
  private readonly threads: Checker[] = [];
  private readonly ready: Checker[] = [];
  private readonly waiting: FairQueue<Job> = new FairQueue();
  private isScheduled: boolean = false;
  private asked: number = 0;

  /** Where nobody waits for a single answer, the threads get enough work to outlast the main thread's long steps. */
  static forBulk(): SignaturePool {
    return new SignaturePool(true, 1, MAX_BULK_JOBS);
  }

  constructor(
    private readonly allowNative: boolean = true,
    /** How many processes with such a pool share the cores. */
    private readonly processes: number = 1,
    private readonly maxBatchJobs: number = MAX_BATCH_JOBS,
  ) {}

  get engine(): SignatureEngine {
    return this.verifier.engine;
  }

  /** Addresses take turns, and so do the senders of each. Callers bound how many checks they leave waiting. */
  readonly check = (event: NostrEvent, sender?: { address: string }): Promise<boolean> =>
    new Promise((resolve, reject) => {
      this.asked++;
      this.waiting.push({ event, resolve, reject }, sender?.address ?? '', sender);
      this.schedule();
    });

  checkNow(event: NostrEvent): boolean {
    return this.verifier.verify(claimsOf([{ event }]), 0);
  }

  /** A thread that is stopped inside the native library would abort the process, so each ends by itself. */
  async close(): Promise<void> {
    await Promise.all(this.threads.map((thread) => thread.close('close')));
  }

  get verifier(): Verifier {
    this.loaded ??= loadVerifier(this.allowNative);
    return this.loaded;
  }

  private schedule(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    setImmediate(() => {
      this.isScheduled = false;
      this.dispatch();
    });
  }

  private dispatch(): void {
    const isQuiet = this.ready.every(({ unanswered }) => unanswered === 0);
    const areFew = this.waiting.size <= MAX_INLINE_JOBS || this.asked <= CHECKS_BEFORE_THREADS;
    if (isQuiet && areFew && this.waiting.size > 0) this.checkHere(this.waiting.size);
    while (this.waiting.size > 0) {
      const [freest] = this.ready.toSorted((a, b) => a.unanswered - b.unanswered);
      if (freest?.unanswered !== 0) this.addThread();
      // A thread takes longer to start than a move should wait.
      if (!freest) {
        this.checkHere(MAX_BATCH_JOBS);
        this.schedule();
        return;
      }
      if (freest.unanswered >= MAX_BATCHES_PER_THREAD) return;
      void this.checkOn(freest, this.waiting.take(this.maxBatchJobs));
    }
  }

  private checkHere(count: number): void {
    const jobs = this.waiting.take(count);
    settle(jobs, verifyClaims(this.verifier, claimsOf(jobs)));
  }

  private async checkOn(thread: Checker, jobs: readonly Job[]): Promise<void> {
    try {
      settle(jobs, await thread.ask(claimsOf(jobs)));
      this.dispatch();
    } catch (error) {
      for (const job of [...jobs, ...this.waiting.take(this.waiting.size)]) job.reject(error);
    }
  }

  /** One at a time. If it cannot start, its first batch says why. */
  private addThread(): void {
    const { length } = this.threads;
    if (
      length > this.ready.length ||
      length >= Math.min(availableParallelism() / this.processes, MAX_THREADS)
    )
      return;
    const thread: Checker = new Thread(
      '#dist/relay/signatures/worker.js',
      'checks signatures',
      this.allowNative,
    );
    this.threads.push(thread);
    const enlist = (): void => {
      this.ready.push(thread);
      this.dispatch();
    };
    void thread.ask(new Uint8Array()).then(enlist, enlist);
  }
}
