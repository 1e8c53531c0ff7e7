// A WebSocket to a relay that comes back when it is lost.

import { Failure } from '../../../shared/failure.js';
import { parseFrame } from '../../../shared/json.js';
import { linkedAbort } from '../../../shared/linked-abort.js';
import { printable } from '../../../shared/printable.js';

/** What a browser's `WebSocket` and that of `ws` have in common. */
export interface WebSocketLike {
  addEventListener(type: 'open' | 'close' | 'error' | 'message', listener: (event: object) => void): void;
  send(text: string): void;
  close(): void;
  terminate?(): void;
}

export interface SocketListener {
  onFrame?(frame: unknown[]): void;
  onOnline?(isOnline: boolean): void;
  /** Its owner has closed it. */
  onClosed?(): void;
}

/** The longest wait for a connection, or for the answer to a request. */
export const PATIENCE_MS = 15_000;
const FIRST_RETRY_MS = 100;
const LAST_RETRY_MS = 3_000;
const IDLE_MS = 25_000;
const PROBE_MS = 8_000;
/** A browser can send no ping, so it asks for an event that cannot exist. */
const PROBE: readonly unknown[] = ['REQ', 'probe', { ids: ['0'.repeat(64)], limit: 1 }];

export class ReconnectingSocket {
  isOnline: boolean = false;
  isClosed: boolean = false;
  private socket?: WebSocketLike;
  /** What happens next if the relay says nothing: a probe, the end of the socket, or another attempt. */
  private timer?: ReturnType<typeof setTimeout>;
  private isProbing: boolean = false;
  private retryMs: number = FIRST_RETRY_MS;
  private cause: string = '';
  private readonly listeners: Set<SocketListener> = new Set();

  constructor(
    readonly url: string,
    private readonly open: () => WebSocketLike,
  ) {}

  /** Rejects if the first attempt fails, since the address is then likely to be wrong. */
  start(): Promise<void> {
    return new Promise((resolve, reject) => {
      const stop = this.listen({
        onOnline: (isOnline) => {
          stop();
          if (isOnline) return resolve();
          this.close();
          reject(this.failure(`cannot connect${this.cause}`));
        },
      });
      this.dial();
    });
  }

  listen(listener: SocketListener): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  /** A frame that is sent while offline is lost. */
  send(frame: readonly unknown[]): void {
    if (this.isOnline) this.socket?.send(JSON.stringify(frame));
  }

  async whenOnline(): Promise<void> {
    if (this.isOnline) return;
    await this.waitFor(PATIENCE_MS, (done) => ({ onOnline: (isOnline) => isOnline && done() }));
    if (!this.isOnline) throw this.failure(`no connection within ${PATIENCE_MS / 1000} s${this.cause}`);
  }

  /** Resolves when the listener is done or the time is up, and rejects if the socket is closed. */
  waitFor(timeoutMs: number, listener?: (done: () => void) => SocketListener): Promise<void> {
    return new Promise((resolve, reject) => {
      const done = (): void => {
        clearTimeout(timer);
        stop();
        if (this.isClosed) reject(this.failure('the connection was closed'));
        else resolve();
      };
      const timer = setTimeout(done, this.isClosed ? 0 : timeoutMs);
      const stop = this.listen({ ...listener?.(done), onClosed: done });
    });
  }

  /** Gives `request` a signal that aborts after the time, or when the socket is closed. */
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

  /** Finds out whether the relay is still there, and reconnects if not. */
  probe(): void {
    if (!this.isOnline || this.isProbing) return;
    this.isProbing = true;
    this.send(PROBE);
    this.send(['CLOSE', PROBE[1]]);
    this.after(PROBE_MS, () => this.lose());
  }

  close(): void {
    this.isClosed = true;
    this.hangUp();
    this.tell((listener) => listener.onClosed?.());
    this.listeners.clear();
  }

  failure(reason: string): Failure {
    return new Failure('unavailable', `${printable(this.url)}: ${printable(reason)}`);
  }

  private dial(): void {
    const socket = this.open();
    this.socket = socket;
    const on = (type: 'open' | 'close' | 'error' | 'message', handle: (event: object) => void): void =>
      socket.addEventListener(type, (event) => this.socket === socket && handle(event));
    this.after(PATIENCE_MS, () => this.lose());
    on('open', () => {
      this.isOnline = true;
      this.cause = '';
      this.rest();
      this.tell((listener) => listener.onOnline?.(true));
    });
    on('message', (event) => this.receive(parseFrame(String((event as { data: unknown }).data))));
    on('close', () => this.lose());
    on('error', (event) => {
      // A browser keeps the cause to itself.
      if ('message' in event && event.message) this.cause = ` (${event.message})`;
      this.lose();
    });
  }

  private receive(frame: unknown[] | undefined): void {
    this.rest();
    // Skipping a damaged frame could turn a lost event into a shorter answer.
    if (!frame) this.lose();
    else {
      // A relay that greets and then hangs up must not be called ten times a second.
      if (frame[0] === 'EOSE' || frame[0] === 'OK') this.retryMs = FIRST_RETRY_MS;
      this.tell((listener) => listener.onFrame?.(frame));
    }
  }

  private rest(): void {
    this.isProbing = false;
    this.after(IDLE_MS, () => this.probe());
  }

  private lose(): void {
    this.hangUp();
    // At random, so that a relay's clients do not all come back at once.
    this.after(this.retryMs * (0.5 + Math.random() / 2), () => this.dial());
    this.retryMs = Math.min(2 * this.retryMs, LAST_RETRY_MS);
    this.tell((listener) => listener.onOnline?.(false));
  }

  private hangUp(): void {
    const socket = this.socket;
    this.socket = undefined;
    this.isOnline = false;
    clearTimeout(this.timer);
    socket?.close();
    // A dead relay must not keep a process alive.
    socket?.terminate?.();
  }

  private after(ms: number, act: () => void): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(act, ms);
  }

  private tell(call: (listener: SocketListener) => void): void {
    for (const listener of [...this.listeners]) if (this.listeners.has(listener)) call(listener);
  }
}
