// Keeps a socket to one relay: it finds out when that has died in silence, and opens another.

import { Failure, messageOf } from '../../../shared/failure.js';
import { linkedAbort } from '../../../shared/linked-abort.js';
import { printable } from '../../../shared/printable.js';
import type { ServerUrl } from '../../../shared/server-url.js';
import type { RelayClient, RequestOptions } from './client.js';
import { type Frame, RELAY_TIMEOUT_MS } from './socket.js';

export type Connect = (address: string, options: RequestOptions) => Promise<RelayClient>;

export interface LinkListener {
  onFrame?(frame: Frame): void;
  /** `client` or `isDoubted` has changed. */
  onChange?(): void;
  /** Its owner has closed it. */
  onClosed?(): void;
}

const FIRST_RETRY_MS = 100;
const LAST_RETRY_MS = 3_000;
/** A probe that has no answer by then starts a second socket. Whichever is heard first stays. */
const DOUBT_MS = 2_000;
/** An attempt from before the network came back may hang, so the next does not wait for its end. */
const OVERLAP_MS = 3_000;

export class RelayLink {
  /** Absent while offline. */
  client: RelayClient | undefined;
  /** The socket is open, and has not answered a probe in time. */
  isDoubted: boolean = false;
  isClosed: boolean = false;
  /** Why the last socket ended, or the last attempt failed. */
  cause: string = '';
  private readonly attempts: Set<AbortController> = new Set();
  private nextAttempt?: ReturnType<typeof setTimeout>;
  private retryMs: number = FIRST_RETRY_MS;
  private doubtMs: number = DOUBT_MS;
  /** The present socket has answered a request. */
  private isProven: boolean = false;
  private checking?: Promise<void>;
  private readonly listeners: Set<LinkListener> = new Set();

  constructor(
    readonly url: ServerUrl,
    private readonly connect: Connect,
    private readonly options: RequestOptions = {},
  ) {}

  /** Open, and not in doubt. */
  get trusted(): RelayClient | undefined {
    return this.isDoubted ? undefined : this.client;
  }

  /** Rejects and closes if the first attempt fails, since the address is then likely to be wrong. */
  async start(): Promise<void> {
    await this.attempt().catch((error: unknown) => {
      this.close();
      throw error;
    });
  }

  listen(listener: LinkListener): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  async whenTrusted(patienceMs: number = RELAY_TIMEOUT_MS): Promise<RelayClient> {
    if (!this.trusted) await this.waitFor(patienceMs, (done) => ({ onChange: () => this.trusted && done() }));
    if (this.trusted) return this.trusted;
    throw this.failure(`no connection within ${patienceMs / 1000} s${this.cause && ` (${this.cause})`}`);
  }

  /** Does the work again for as long as it fails for want of a connection. */
  async persist<T>(work: () => Promise<T>): Promise<T> {
    for (;;) {
      const client = await this.whenTrusted(Infinity);
      try {
        return await work();
      } catch (error) {
        if (this.trusted === client || this.isClosed) throw error;
      }
    }
  }

  /** Resolves when the listener is done or the time, which may be endless, is up. Rejects if the link is closed. */
  waitFor(timeoutMs: number, listener?: (done: () => void) => LinkListener): Promise<void> {
    return new Promise((resolve, reject) => {
      const done = (): void => {
        clearTimeout(timer);
        stop();
        if (this.isClosed) reject(this.failure('the connection was closed'));
        else resolve();
      };
      const waitMs = this.isClosed ? 0 : timeoutMs;
      const timer = Number.isFinite(waitMs) ? setTimeout(done, waitMs) : undefined;
      const stop = this.listen({ ...listener?.(done), onClosed: done });
    });
  }

  /** Gives `request` a signal that aborts after the time, or when the link is closed. */
  async within<T>(timeoutMs: number, request: (signal: AbortSignal) => Promise<T>): Promise<T> {
    if (this.isClosed) throw this.failure('the connection was closed');
    const late = new Failure('unavailable', `no whole answer within ${timeoutMs / 1000} s`);
    const { signal, abort, release } = linkedAbort(undefined, timeoutMs, late);
    const stop = this.listen({
      onClosed: () => abort(new Failure('unavailable', 'the connection was closed')),
    });
    try {
      return await request(signal);
    } finally {
      release();
      stop();
    }
  }

  /** If the relay has been silent for so long, resolves once it is heard again or its socket is gone. */
  check(silentMs: number = 0): Promise<void> {
    const { client } = this;
    if (!client || client.socket.silentMs < silentMs) return Promise.resolve();
    this.checking ??= this.probe(client);
    return this.checking;
  }

  close(): void {
    this.isClosed = true;
    this.stopAttempts();
    this.client?.close();
    this.client = undefined;
    this.tell((listener) => listener.onClosed?.());
    this.listeners.clear();
  }

  failure(reason: string): Failure {
    return new Failure('unavailable', `${printable(this.url.relay)}: ${printable(reason, 1000)}`);
  }

  private async probe(client: RelayClient): Promise<void> {
    const askedAtMs = performance.now();
    const doubt = setTimeout(() => {
      this.change(client, true);
      this.attemptAfter(0);
    }, this.doubtMs);
    const isHeard = await client.socket.probe();
    clearTimeout(doubt);
    this.checking = undefined;
    if (isHeard && performance.now() - askedAtMs < DOUBT_MS) this.doubtMs = DOUBT_MS;
    if (!isHeard || !this.isDoubted || this.client !== client) return;
    this.stopAttempts();
    this.change(client, false);
  }

  private async attempt(): Promise<void> {
    const attempt = new AbortController();
    this.attempts.add(attempt);
    // The link does the waiting itself, so no refusal is waited out below it.
    const options = {
      timeoutMs: RELAY_TIMEOUT_MS,
      ...this.options,
      retryMs: Infinity,
      signal: attempt.signal,
    };
    const client = await this.connect(this.url.address, options).finally(() => this.attempts.delete(attempt));
    if (attempt.signal.aborted || this.isClosed) return client.close();
    this.stopAttempts();
    client.listen((frame) => {
      // A relay that greets and then hangs up must not be called ten times a second.
      if (frame[0] === 'EOSE' || frame[0] === 'OK') [this.retryMs, this.isProven] = [FIRST_RETRY_MS, true];
      this.tell((listener) => listener.onFrame?.(frame));
    });
    void client.closed.then((failure) => {
      if (this.client !== client) return;
      this.retryAfter(failure);
      this.change(undefined, false);
    });
    const earlier = this.client;
    // A relay that is quick to connect and slow to answer would otherwise never be heard out.
    if (earlier && !this.isProven) this.doubtMs = Math.min(2 * this.doubtMs, RELAY_TIMEOUT_MS);
    this.isProven = false;
    if (earlier) this.change(undefined, false);
    earlier?.close();
    this.change(client, false);
  }

  private attemptAfter(ms: number): void {
    clearTimeout(this.nextAttempt);
    if (this.isClosed) return;
    this.nextAttempt = setTimeout(() => {
      this.attemptAfter(OVERLAP_MS);
      this.attempt().catch((error: unknown) => this.trusted || this.retryAfter(error));
    }, ms);
  }

  private retryAfter(error: unknown): void {
    this.cause = messageOf(error).replace(`${this.url.relay}: `, '');
    // At random, so that a relay's clients do not all come back at once.
    this.attemptAfter(this.retryMs * (0.5 + Math.random() / 2));
    this.retryMs = Math.min(2 * this.retryMs, LAST_RETRY_MS);
  }

  private stopAttempts(): void {
    clearTimeout(this.nextAttempt);
    for (const attempt of this.attempts) attempt.abort();
  }

  private change(client: RelayClient | undefined, isDoubted: boolean): void {
    if (this.isClosed) return;
    [this.client, this.isDoubted] = [client, isDoubted];
    this.tell((listener) => listener.onChange?.());
  }

  private tell(call: (listener: LinkListener) => void): void {
    for (const listener of [...this.listeners]) if (this.listeners.has(listener)) call(listener);
  }
}
