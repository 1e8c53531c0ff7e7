import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import WebSocket from 'ws';
import { Failure } from '../../shared/failure.js';
import { parseFrame } from '../../shared/json.js';
import { printable } from '../../shared/printable.js';
import type { ServerUrl } from '../../shared/server-url.js';
import { type AddressPolicy, guardedLookup } from './address-guard.js';
import { connectionErrorText } from './connection-error.js';
import { proxyFor, tunnelTo } from './proxy.js';
import { isRefusal, UNHEARD } from './refusals.js';

/** A message of NIP-01, such as `["OK", id, true, ""]`. */
export type Frame = readonly unknown[];

export interface SocketOptions {
  /** The longest wait for the connection, and for each answer. */
  timeoutMs?: number;
  maxFrameBytes?: number;
  /** A relay that sends nothing, not even a pong, for two such intervals is taken for gone. */
  pingIntervalMs?: number;
  /** Set this when the address comes from an event and not from the user. */
  guard?: AddressPolicy;
  /** Aborting closes the connection. */
  signal?: AbortSignal;
}

export interface FrameListener {
  onFrame(frame: Frame, bytes: number): void;
  onEnd(failure: Failure): void;
}

export const RELAY_TIMEOUT_MS = 15_000;
const MAX_FRAME_BYTES = 4 * 1024 * 1024;
const PING_INTERVAL_MS = 30_000;

/** A NOTICE names no request, so it counts as the answer to one that then stays unanswered for this long. */
const NOTICE_GRACE_MS = 1_000;

/** nostream drops what it is sent just after the handshake, so such a request is given up early and sent again. */
const EARLY_MS = 500;
const EARLY_PATIENCE_MS = 2_000;

export const textIn = (value: unknown): string => (typeof value === 'string' ? value : '');

/** The server answered the request for a WebSocket with plain HTTP. */
export class HandshakeFailure extends Failure {
  readonly status: number;
  readonly location: string | undefined;

  constructor(relay: string, { statusCode = 0, headers }: IncomingMessage) {
    const location = statusCode >= 300 && statusCode < 400 ? headers.location : undefined;
    const hint = statusCode === 429 ? ': too many connections, so try again later' : '';
    const answer =
      location === undefined ? hint : `, a redirect to ${printable(location.replace(/\?.*/, ''))}`;
    super('unavailable', `${printable(relay)}: no WebSocket, but HTTP ${statusCode}${answer}`);
    this.status = statusCode;
    this.location = location;
  }
}

function routeOptions(
  url: URL,
  guard: AddressPolicy | undefined,
  bounds: { signal: AbortSignal; timeoutMs: number },
): WebSocket.ClientOptions {
  const lookup = guard && guardedLookup(url, guard);
  const proxy = proxyFor(url);
  if (!proxy) return { ...(lookup && { lookup }) } as WebSocket.ClientOptions;
  const createConnection = (_: unknown, done: (error: Error | null, socket?: Duplex) => void): void =>
    void tunnelTo(url, proxy, guard, bounds).then((socket) => done(null, socket), done);
  // The types of `ws` lack the callback form, which Node's `request` takes.
  return { createConnection } as unknown as WebSocket.ClientOptions;
}

/** One WebSocket to a relay, as JSON frames. It never reconnects. */
export class RelaySocket {
  /** Rejects with the `Failure` if the connection is never made. */
  readonly opened: Promise<void>;
  /** Resolves with the reason once the connection has ended, by either side. */
  readonly closed: Promise<Failure>;
  readonly timeoutMs: number;
  private readonly socket: WebSocket;
  private readonly listeners = new Set<FrameListener>();
  private ended: Failure | undefined;
  private heard = true;
  private notice: string | undefined;
  private ids = 0;
  private openedAtMs: number | undefined;

  constructor(
    readonly url: ServerUrl,
    options: SocketOptions,
  ) {
    const { timeoutMs = RELAY_TIMEOUT_MS, guard, signal } = options;
    signal?.throwIfAborted();
    this.timeoutMs = timeoutMs;
    const ending = new AbortController();
    const socket = new WebSocket(url.address, {
      maxPayload: options.maxFrameBytes ?? MAX_FRAME_BYTES,
      perMessageDeflate: false,
      headers: { 'user-agent': 'rulekeep' },
      ...routeOptions(new URL(url.http), guard, { signal: ending.signal, timeoutMs }),
    });
    this.socket = socket;

    const connecting = setTimeout(() => this.close(`no connection within ${timeoutMs / 1000} s`), timeoutMs);
    const heartbeat = setInterval(() => this.ping(), options.pingIntervalMs ?? PING_INTERVAL_MS);
    const abort = (): void => this.close('the work was cancelled');
    signal?.addEventListener('abort', abort);
    this.closed = new Promise((onEnd) => this.listen({ onFrame: () => {}, onEnd }));
    this.opened = new Promise((resolve, reject) => {
      socket.once('open', resolve);
      this.closed.then(reject);
    });
    this.closed.then(() => {
      clearTimeout(connecting);
      clearInterval(heartbeat);
      ending.abort();
      signal?.removeEventListener('abort', abort);
    });
    socket.once('open', () => {
      this.openedAtMs = performance.now();
      clearTimeout(connecting);
    });
    socket.on('unexpected-response', (_, response) => this.end(new HandshakeFailure(url.relay, response)));
    socket.on('error', (error) =>
      this.end(error instanceof Failure ? error : this.failure(connectionErrorText(error))),
    );
    socket.on('close', (_code, why) => this.close(`the relay closed the connection ${why}`.trim()));
    socket.on('pong', () => {
      this.heard = true;
    });
    socket.on('message', (data: Buffer) => this.receive(data));
  }

  /** Does nothing once the connection has ended, which every listener is told. */
  send(frame: Frame): void {
    if (!this.ended) this.socket.send(JSON.stringify(frame));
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
    this.socket.pause();
    try {
      await work();
    } finally {
      this.heard = true;
      this.socket.resume();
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

  private ping(): void {
    if (this.socket.readyState !== WebSocket.OPEN || this.socket.isPaused) return;
    if (this.heard) this.socket.ping();
    else this.close('the relay stopped answering');
    this.heard = false;
  }

  private receive(data: Buffer): void {
    this.heard = true;
    if (this.ended) return;
    const frame = parseFrame(data.toString());
    if (frame?.[0] === 'NOTICE') this.notice = textIn(frame[1]);
    // Skipping it could turn a damaged event into a shorter answer.
    if (!frame) this.close('the relay sent a damaged frame, which is not a JSON array');
    else for (const listener of [...this.listeners]) listener.onFrame(frame, data.length);
  }

  private end(failure: Failure): void {
    if (this.ended) return;
    this.ended = failure;
    // Say goodbye, but wait for no reply: a dead relay must not keep the process alive.
    if (this.socket.readyState === WebSocket.OPEN) this.socket.close(1000);
    this.socket.terminate();
    for (const listener of [...this.listeners]) {
      if (this.listeners.delete(listener)) listener.onEnd(failure);
    }
  }
}
