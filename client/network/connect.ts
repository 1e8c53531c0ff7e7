// Connects to a relay from Node: under the address guard, through a proxy, and past a redirect or a request to wait.

import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import WebSocket from 'ws';
import { Failure } from '../../shared/failure.js';
import { printable } from '../../shared/printable.js';
import { parseServerUrl, type ServerUrl, tryServerUrl } from '../../shared/server-url.js';
import { type AddressPolicy, guardedLookup } from './address-guard.js';
import { connectionErrorText } from './connection-error.js';
import { proxyFor, tunnelTo } from './proxy.js';
import { RelayClient, type RequestOptions } from './relay/client.js';
import { type Dial, RELAY_TIMEOUT_MS } from './relay/socket.js';
import { announcedLimit } from './relay-information.js';
import { retryWaits } from './retry-waits.js';

export interface RelayOptions extends RequestOptions {
  maxFrameBytes?: number;
  /** Set this when the address comes from an event and not from the user. */
  guard?: AddressPolicy;
}

const MAX_FRAME_BYTES = 4 * 1024 * 1024;

/** The server answered the request for a WebSocket with plain HTTP. */
class HandshakeFailure extends Failure {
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
  { guard, timeoutMs = RELAY_TIMEOUT_MS }: RelayOptions,
  signal: AbortSignal,
): WebSocket.ClientOptions {
  const lookup = guard && guardedLookup(url, guard);
  const proxy = proxyFor(url);
  if (!proxy) return { ...(lookup && { lookup }) } as WebSocket.ClientOptions;
  const createConnection = (_: unknown, done: (error: Error | null, socket?: Duplex) => void): void =>
    void tunnelTo(url, proxy, guard, { signal, timeoutMs }).then((socket) => done(null, socket), done);
  // The types of `ws` lack the callback form, which Node's `request` takes.
  return { createConnection } as unknown as WebSocket.ClientOptions;
}

function dialWith(options: RelayOptions): Dial {
  return (url, { onOpen, onText, onPong, onEnd }) => {
    const ending = new AbortController();
    const socket = new WebSocket(url.address, {
      maxPayload: options.maxFrameBytes ?? MAX_FRAME_BYTES,
      perMessageDeflate: false,
      headers: { 'user-agent': 'rulekeep' },
      ...routeOptions(new URL(url.http), options, ending.signal),
    });
    socket.on('open', onOpen);
    socket.on('message', (data: Buffer) => onText(data.toString()));
    socket.on('pong', onPong);
    socket.on('unexpected-response', (_, response) => onEnd(new HandshakeFailure(url.relay, response)));
    socket.on('error', (error) => onEnd(error instanceof Failure ? error : connectionErrorText(error)));
    socket.on('close', (_code, why) => onEnd(`the relay closed the connection ${why}`.trim()));
    return {
      send: (text) => socket.send(text),
      ping: () => socket.ping(),
      setPaused: (isPaused) => (isPaused ? socket.pause() : socket.resume()),
      close: () => {
        // Say goodbye, but wait for no reply: a dead relay must not keep the process alive.
        if (socket.readyState === WebSocket.OPEN) socket.close(1000);
        socket.terminate();
        ending.abort();
      },
    };
  };
}

/** Another path on the same server: where it redirects, or the path without its trailing slash and query. */
function otherPath(url: ServerUrl, { status, location }: HandshakeFailure): ServerUrl | undefined {
  if (location === undefined)
    return status < 500 && url.address !== url.relay ? parseServerUrl(url.relay) : undefined;
  const target = tryServerUrl(URL.parse(location, url.address)?.href ?? '');
  return target?.origin === url.origin ? target : undefined;
}

export async function connectRelay(address: string, options: RelayOptions = {}): Promise<RelayClient> {
  const given = parseServerUrl(address);
  const { guard = { named: [given.address] }, signal } = options;
  const readMaxLimit = (): Promise<number | undefined> =>
    announcedLimit(given, ['max_limit'], { ...guard, signal });
  const waits = retryWaits(options);
  for (let url = given; ; ) {
    try {
      return await RelayClient.open(given, dialWith(options), { ...options, readMaxLimit }, url);
    } catch (error) {
      if (!(error instanceof HandshakeFailure)) throw error;
      if (error.status === 429) {
        const waitMs = waits.shift();
        if (waitMs === undefined) throw error;
        await sleep(waitMs, undefined, { signal }).catch(() => Promise.reject(error));
        continue;
      }
      const other = url === given ? otherPath(url, error) : undefined;
      if (!other) throw error;
      url = other;
    }
  }
}

/** Connects, does the work, and closes. */
export async function withRelay<T>(
  url: string,
  options: RelayOptions,
  work: (relay: RelayClient) => Promise<T>,
): Promise<T> {
  const relay = await connectRelay(url, options);
  try {
    return await work(relay);
  } finally {
    relay.close();
  }
}
