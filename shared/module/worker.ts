// The caller's end of the talk with a worker that holds a module, for Node's process and a browser's worker alike.

import { MAX_REQUEST_BYTES } from './abi.js';
import { NoAnswer, OutsideProfile } from './errors.js';
import { type Host, hostOver, type KernelTransport } from './host.js';
import { ANEW, RequestKind, type WorkerReply, type WorkerRequest } from './messages.js';

export const DEFAULT_TIMEOUT_MS = 10_000;
/** A timer set for longer fires at once. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;
const IDLE_MS = 60_000;

export interface KernelWorker {
  postMessage(request: WorkerRequest): void;
  terminate(): unknown;
}

/** Starts a worker that runs `kernelResponder`. Its end is reported as a `noAnswer`, also between requests. */
export type SpawnWorker = (onReply: (reply: WorkerReply) => void) => KernelWorker;

/** One request at a time, each under a watchdog. */
export class WatchedWorker implements KernelTransport {
  private worker?: KernelWorker;
  private settle?: (reply: WorkerReply) => void;
  private queue: Promise<unknown> = Promise.resolve();
  private closed = false;
  /** Of the next request. */
  private flags = 0;
  private idling?: ReturnType<typeof setInterval>;
  private readonly mayRest?: () => boolean;
  private readonly spawn: SpawnWorker;
  private readonly timeoutMs: number;

  constructor(
    { spawn, timeoutMs = DEFAULT_TIMEOUT_MS, mayRest }: Sandbox,
    private readonly bytes: Uint8Array,
  ) {
    this.spawn = spawn;
    this.mayRest = mayRest;
    this.timeoutMs = Math.min(timeoutMs, MAX_TIMEOUT_MS);
  }

  abi(): Promise<string> {
    return this.enqueue({ kind: RequestKind.abi, bytes: new Uint8Array() });
  }

  async call(bytes: Uint8Array): Promise<string> {
    if (bytes.length > MAX_REQUEST_BYTES) {
      throw new NoAnswer(`the request has ${bytes.length} bytes, and the limit is ${MAX_REQUEST_BYTES}`);
    }
    return this.enqueue({ kind: RequestKind.call, bytes });
  }

  /** Makes the module forget all that it has been asked, without compiling it again. */
  renew(): void {
    this.flags = ANEW;
  }

  async close(): Promise<void> {
    this.closed = true;
    this.settle?.({ noAnswer: 'its host was closed' });
    await this.queue;
    await this.discard();
  }

  async load(): Promise<KernelWorker> {
    const worker = this.spawn((reply) => {
      if (this.worker !== worker) return;
      if (this.settle) this.settle(reply);
      // It ended between requests, and the next one gets a new instance.
      else void this.discard();
    });
    this.worker = worker;
    // A worker can be slow to start on a busy machine, and loading runs none of the module's code.
    const request = { kind: RequestKind.load, bytes: this.bytes };
    await this.exchange(worker, request, Math.max(this.timeoutMs, 3 * DEFAULT_TIMEOUT_MS));
    return worker;
  }

  private enqueue({ kind, bytes }: WorkerRequest): Promise<string> {
    const request = { kind: kind | this.flags, bytes };
    this.flags = 0;
    const answer = this.queue.then(async () => {
      if (this.closed) throw new NoAnswer('its host was closed');
      return this.exchange(this.worker ?? (await this.load()), request, this.timeoutMs);
    });
    this.queue = answer.catch(() => undefined);
    return answer;
  }

  private async exchange(worker: KernelWorker, request: WorkerRequest, timeoutMs: number): Promise<string> {
    clearInterval(this.idling);
    let watchdog: ReturnType<typeof setTimeout> | undefined;
    const reply = await new Promise<WorkerReply>((resolve) => {
      this.settle = resolve;
      watchdog = setTimeout(() => resolve({ noAnswer: `it was stopped after ${timeoutMs} ms` }), timeoutMs);
      worker.postMessage(request);
    });
    clearTimeout(watchdog);
    this.settle = undefined;
    if ('text' in reply) {
      if (this.mayRest) this.idling = setInterval(() => this.mayRest?.() && this.discard(), IDLE_MS);
      return reply.text;
    }
    // A trap can leave the module's memory in any state, so the next request gets a new instance.
    await this.discard();
    throw 'breach' in reply ? new OutsideProfile(reply.breach) : new NoAnswer(reply.noAnswer);
  }

  private async discard(): Promise<void> {
    clearInterval(this.idling);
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
  /** Asked after each minute without a request. If so, the worker ends, and the next request starts another. */
  mayRest?: () => boolean;
}

/** The host keeps a copy of the bytes, from which it loads the module again after a `NoAnswer`. */
export async function openHostIn(sandbox: Sandbox, bytes: Uint8Array): Promise<Host> {
  const transport = new WatchedWorker(sandbox, new Uint8Array(bytes));
  await transport.load();
  return hostOver(transport);
}

/** Loads the module, does the work, and closes. The bytes must stay as they are until then. */
export async function withHost<T>(
  sandbox: Sandbox,
  bytes: Uint8Array,
  work: (host: Host) => Promise<T>,
): Promise<T> {
  const { signal } = sandbox;
  const transport = new WatchedWorker(sandbox, bytes);
  const close = (): Promise<void> => transport.close();
  signal?.addEventListener('abort', close);
  try {
    signal?.throwIfAborted();
    await transport.load();
    return await work(hostOver(transport));
  } catch (error) {
    signal?.throwIfAborted();
    throw error;
  } finally {
    signal?.removeEventListener('abort', close);
    await close();
  }
}
