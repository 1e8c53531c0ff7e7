// The caller's end of the talk with a worker that holds a module, for Node's workers and a browser's alike.

import { NoAnswer } from './errors.js';
import { type Host, hostOver, type KernelTransport } from './host.js';
import type { WorkerReply, WorkerRequest } from './responder.js';

export const DEFAULT_TIMEOUT_MS = 10_000;
/** A timer set for longer fires at once. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

export interface KernelWorker {
  postMessage(request: WorkerRequest): void;
  terminate(): unknown;
}

/** Starts a worker that runs `kernelResponder`. A crash of the worker is reported as a `noAnswer`. */
export type SpawnWorker = (onReply: (reply: WorkerReply) => void) => KernelWorker;

/** One request at a time, each under a watchdog. */
class WatchedWorker implements KernelTransport {
  private worker?: KernelWorker;
  private settle?: (reply: WorkerReply) => void;
  private queue: Promise<unknown> = Promise.resolve();
  private closed = false;

  constructor(
    private readonly bytes: Uint8Array,
    private readonly spawn: SpawnWorker,
    private readonly timeoutMs: number,
  ) {}

  abi(): Promise<string> {
    return this.enqueue({ abi: true });
  }

  call(request: string): Promise<string> {
    return this.enqueue({ call: request });
  }

  async close(): Promise<void> {
    this.closed = true;
    this.settle?.({ noAnswer: 'its host was closed' });
    await this.queue;
    await this.discard();
  }

  async load(): Promise<KernelWorker> {
    const worker = this.spawn((reply) => {
      if (this.worker === worker) this.settle?.(reply);
    });
    this.worker = worker;
    // A thread can be slow to start on a busy machine, and loading runs none of the module's code.
    await this.exchange(worker, { load: this.bytes }, Math.max(this.timeoutMs, 3 * DEFAULT_TIMEOUT_MS));
    return worker;
  }

  private enqueue(request: WorkerRequest): Promise<string> {
    const answer = this.queue.then(async () => {
      if (this.closed) throw new NoAnswer('its host was closed');
      return this.exchange(this.worker ?? (await this.load()), request, this.timeoutMs);
    });
    this.queue = answer.catch(() => undefined);
    return answer;
  }

  private async exchange(worker: KernelWorker, request: WorkerRequest, timeoutMs: number): Promise<string> {
    let watchdog: ReturnType<typeof setTimeout> | undefined;
    const reply = await new Promise<WorkerReply>((resolve) => {
      this.settle = resolve;
      watchdog = setTimeout(() => resolve({ noAnswer: `it was stopped after ${timeoutMs} ms` }), timeoutMs);
      worker.postMessage(request);
    });
    clearTimeout(watchdog);
    if ('text' in reply) return reply.text;
    // A trap can leave the module's memory in any state, so the next request gets a new instance.
    await this.discard();
    throw new NoAnswer(reply.noAnswer);
  }

  private async discard(): Promise<void> {
    const worker = this.worker;
    this.worker = undefined;
    await worker?.terminate();
  }
}

/** Where a module runs, and for how long. */
export interface Sandbox {
  spawn: SpawnWorker;
  /** A request that takes longer ends the worker and is `NoAnswer`. */
  timeoutMs?: number;
  /** Aborting ends `withHost` with the signal's reason. */
  signal?: AbortSignal;
}

export async function openHostIn(
  { spawn, timeoutMs = DEFAULT_TIMEOUT_MS }: Sandbox,
  bytes: Uint8Array,
): Promise<Host> {
  const transport = new WatchedWorker(new Uint8Array(bytes), spawn, Math.min(timeoutMs, MAX_TIMEOUT_MS));
  await transport.load();
  return hostOver(transport);
}

/** Loads the module, does the work, and closes. */
export async function withHost<T>(
  sandbox: Sandbox,
  bytes: Uint8Array,
  work: (host: Host) => Promise<T>,
): Promise<T> {
  const { signal } = sandbox;
  const host = await openHostIn(sandbox, bytes);
  const close = (): Promise<void> => host.close();
  signal?.addEventListener('abort', close);
  try {
    signal?.throwIfAborted();
    return await work(host);
  } catch (error) {
    signal?.throwIfAborted();
    throw error;
  } finally {
    signal?.removeEventListener('abort', close);
    await close();
  }
}
