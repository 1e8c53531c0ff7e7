// One WebSocket to a relay, as JSON frames. It never reconnects.

import { Failure } from '../../../shared/failure.js';
import { parseFrame } from '../../../shared/json.js';
import { printable } from '../../../shared/printable.js';
import type { ServerUrl } from '../../../shared/server-url.js';
import { isRefusal, UNHEARD } from './refusals.js';

/** A message of NIP-01, such as `["OK", id, true, ""]`. */
export type Frame = readonly unknown[];

/** A WebSocket of Node's or of a browser's. */
export interface Wire {
  send(text: string): void;
  close(): void;
  ping?(): void;
  setPaused?(isPaused: boolean): void;
}

export type Dial = (
  url: ServerUrl,
  events: {
    onOpen(): void;
    onText(text: string): void;
    onPong(): void;
    onEnd(cause: Failure | string): void;
  },
) => Wire;

export interface SocketOptions {
  /** The longest wait for the connection, and for each answer. */
  timeoutMs?: number;
  /** A relay that is silent for so long is probed, and is taken for gone after as long again. */
  pingIntervalMs?: number;
  /** Aborting closes the connection. */
  signal?: AbortSignal;
}

export interface FrameListener {
  onFrame(frame: Frame, bytes: number): void;
  onEnd(failure: Failure): void;
}

export const RELAY_TIMEOUT_MS = 15_000;
const PING_INTERVAL_MS = 30_000;
/** A browser can send no ping, so it asks for an event that cannot exist. */
const PROBE: Frame = ['REQ', 'probe', { ids: ['0'.repeat(64)], limit: 1 }];

/** A NOTICE names no request, so it counts as the answer to one that then stays unanswered for this long. */
const NOTICE_GRACE_MS = 1_000;

/** nostream drops what it is sent just after the handshake, so such a request is given up early and sent again. */
const EARLY_MS = 500;
const EARLY_PATIENCE_MS = 2_000;

export const textIn = (value: unknown): string => (typeof value === 'string' ? value : '');

export class RelaySocket {
  /** Rejects with the `Failure` if the connection is never made. */
  readonly opened: Promise<void>;
  /** Resolves with the reason once the connection has ended, by either side. */
  readonly closed: Promise<Failure>;
  readonly timeoutMs: number;
  private readonly wire: Wire;
  private readonly listeners = new Set<FrameListener>();
  private ended: Failure | undefined;
  private heardAtMs: number = performance.now();
  private probing?: { outcome: Promise<boolean>; settle(isHeard: boolean): void };
  private pauses = 0;
  private notice: string | undefined;
  private ids = 0;
  private openedAtMs: number | undefined;

  constructor(
    readonly url: ServerUrl,
    dial: Dial,
    { timeoutMs = RELAY_TIMEOUT_MS, pingIntervalMs = PING_INTERVAL_MS, signal }: SocketOptions,
  ) {
    signal?.throwIfAborted();
    this.timeoutMs = timeoutMs;
    let onOpened = (): void => {};
    this.wire = dial(url, {
      onOpen: () => {
        this.openedAtMs = this.heardAtMs = performance.now();
        clearTimeout(connecting);
        onOpened();
      },
      onText: (text) => this.receive(text),
      onPong: () => this.hear(),
      onEnd: (cause) => this.end(cause instanceof Failure ? cause : this.failure(cause)),
    });
    const connecting = setTimeout(() => this.close(`no connection within ${timeoutMs / 1000} s`), timeoutMs);
    let unanswered: unknown;
    const heartbeat = setInterval(() => {
      if (this.openedAtMs === undefined || this.pauses > 0) return;
      if (this.probing && this.probing === unanswered) return this.close('the relay stopped answering');
      if (this.silentMs >= pingIntervalMs / 2) void this.probe();
      unanswered = this.probing;
    }, pingIntervalMs);
    const abort = (): void => this.close('the work was cancelled');
    signal?.addEventListener('abort', abort);
    this.closed = new Promise((onEnd) => this.listen({ onFrame: () => {}, onEnd }));
    this.opened = new Promise((resolve, reject) => {
      onOpened = resolve;
      this.closed.then(reject);
    });
    this.closed.then(() => {
      clearTimeout(connecting);
      clearInterval(heartbeat);
      signal?.removeEventListener('abort', abort);
    });
  }

  /** Since the relay last sent anything. */
  get silentMs(): number {
    return performance.now() - this.heardAtMs;
  }

  /** Does nothing once the connection has ended, which every listener is told. */
  send(frame: Frame): void {
    if (!this.ended) this.wire.send(JSON.stringify(frame));
  }

  /** Asks for a sign of life. Gives true once anything comes, and false if the connection ends first. */
  async probe(): Promise<boolean> {
    if (this.ended) return false;
    if (!this.probing) {
      let settle!: (isHeard: boolean) => void;
      const outcome = new Promise<boolean>((resolve) => (settle = resolve));
      this.probing = { outcome, settle };
      if (this.wire.ping) this.wire.ping();
      else this.send(PROBE);
    }
    return this.probing.outcome;
  }

  /** Gives the function that stops listening. On an ended connection, `onEnd` is called soon. */
  listen(listener: FrameListener): () => void {
    this.listeners.add(listener);
    const ended = this.ended;
    if (ended) queueMicrotask(() => this.listeners.delete(listener) && listener.onEnd(ended));
    return () => void this.listeners.delete(listener);
  }

  /** An id for a subscription or a count. */
  newId(): string {
    return `q${++this.ids}`;
  }

  /** The next frame that is wanted, or undefined once the time is up. Rejects if the connection ends. */
  next(
    isWanted: (frame: Frame) => boolean,
    timeoutMs: number = this.timeoutMs,
    signal?: AbortSignal,
  ): Promise<Frame | undefined> {
    return new Promise((resolve, reject) => {
      const settle = (outcome?: Frame | Failure): void => {
        clearTimeout(timer);
        stop();
        if (outcome instanceof Failure) reject(outcome);
        else resolve(outcome);
      };
      const timer = setTimeout(settle, timeoutMs);
      const stop = this.listen({ onFrame: (frame) => isWanted(frame) && settle(frame), onEnd: settle });
      signal?.addEventListener('abort', () => settle());
    });
  }

  /** Watches a request for a refusal that does not name it. Call the returned function once it is answered. */
  watchRequest(onRefusal: (reason: string) => void): () => void {
    const isEarly = performance.now() - (this.openedAtMs ?? 0) < EARLY_MS;
    let timer = isEarly ? setTimeout(onRefusal, EARLY_PATIENCE_MS, UNHEARD) : undefined;
    let isNoticed = false;
    const stop = this.listen({
      onFrame: ([type, text]) => {
        if (type !== 'NOTICE' || isNoticed || !isRefusal(textIn(text))) return;
        isNoticed = true;
        clearTimeout(timer);
        timer = setTimeout(onRefusal, Math.min(NOTICE_GRACE_MS, this.timeoutMs / 2), textIn(text));
      },
      onEnd: () => clearTimeout(timer),
    });
    return () => {
      clearTimeout(timer);
      stop();
    };
  }

  /** Reads nothing from the relay until `work` has ended. A few frames that were read before may still come. */
  async pauseFor(work: () => unknown): Promise<void> {
    this.pauses++;
    this.wire.setPaused?.(true);
    try {
      await work();
    } finally {
      this.hear();
      if (--this.pauses === 0) this.wire.setPaused?.(false);
    }
  }

  close(reason: string = 'the connection was closed'): void {
    this.end(this.failure(reason));
  }

  failure(reason: string): Failure {
    return new Failure('unavailable', `${printable(this.url.relay)}: ${printable(reason)}`);
  }

  /** A NOTICE may be the only clue to why a request got no answer. */
  silence(request: string, timeoutMs: number = this.timeoutMs): Failure {
    const clue = this.notice === undefined ? '' : ` (its last notice: ${this.notice})`;
    return this.failure(`no answer to ${request} within ${timeoutMs / 1000} s${clue}`);
  }

  private hear(): void {
    this.heardAtMs = performance.now();
    this.probing?.settle(true);
    this.probing = undefined;
  }

  private receive(text: string): void {
    if (this.ended) return;
    this.hear();
    const frame = parseFrame(text);
    // Not sooner: a relay does not answer a request that has been closed.
    if (frame?.[0] === 'EOSE' && frame[1] === PROBE[1]) this.send(['CLOSE', PROBE[1]]);
    if (frame?.[0] === 'NOTICE') this.notice = textIn(frame[1]);
    // Skipping it could turn a damaged event into a shorter answer.
    if (!frame) this.close('the relay sent a damaged frame, which is not a JSON array');
    else for (const listener of [...this.listeners]) listener.onFrame(frame, text.length);
  }

  private end(failure: Failure): void {
    if (this.ended) return;
    this.ended = failure;
    this.wire.close();
    this.probing?.settle(false);
    for (const listener of [...this.listeners]) {
      if (this.listeners.delete(listener)) listener.onEnd(failure);
    }
  }
}
