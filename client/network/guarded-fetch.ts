// HTTP requests to untrusted URLs, under the address guard and with bounds on size and time.

import { setMaxListeners } from 'node:events';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { buildConnector, Dispatcher } from 'undici';
import { codeOf, Failure } from '../../shared/failure.js';
import { parseJson } from '../../shared/json.js';
import { linkedAbort } from '../../shared/linked-abort.js';
import { MAX_MODULE_BYTES } from '../../shared/module/wasm-profile.js';
import { isRecord } from '../../shared/nostr/event.js';
import { formatBytes, printable } from '../../shared/printable.js';
import { type AddressPolicy, guardedLookup } from './address-guard.js';
import { connectionErrorText } from './connection-error.js';
import { proxyFor, tunnelTo } from './proxy.js';
import { RETRY_MS, retryAfterMs } from './retry-waits.js';

export interface FetchOptions extends AddressPolicy {
  maxBytes?: number;
  /** The longest wait for a connection, for the headers, or for more of the body. */
  idleTimeoutMs?: number;
  totalTimeoutMs?: number;
  /** Aborting throws the signal's reason. */
  signal?: AbortSignal;
}

export interface GuardedRequest extends FetchOptions {
  method?: 'GET' | 'HEAD' | 'PUT';
  headers?: Record<string, string>;
  body?: Uint8Array;
  /** Hears the headers of the last response, before its body. */
  onHeaders?(headers: Dispatcher.ResponseData['headers']): void;
}

/** Sashité's client waits no longer for a module. */
const TOTAL_TIMEOUT_MS = 60_000;
const IDLE_TIMEOUT_MS = 10_000;
const MAX_REDIRECTS = 5;
const MAX_RETRIES = 3;

const REDIRECTS: readonly number[] = [301, 302, 303, 307, 308];

/** The server answered, but not with 2xx. */
export class StatusFailure extends Failure {
  constructor(
    readonly status: number,
    reason: unknown,
  ) {
    super('unavailable', `HTTP ${status}${typeof reason === 'string' ? `: ${printable(reason)}` : ''}`);
  }
}

function parseHttpUrl(text: string, base?: URL): URL {
  const url = URL.parse(text, base?.href);
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw new Failure('usage', 'only http:// and https:// addresses are fetched');
  }
  if (url.username !== '' || url.password !== '') {
    throw new Failure('usage', 'an address with a user name or password is not fetched');
  }
  return url;
}

async function* bodyOf(response: Dispatcher.ResponseData, maxBytes: number): AsyncGenerator<Uint8Array> {
  const { statusCode, headers, body } = response;
  if (statusCode < 200 || statusCode > 299) throw new StatusFailure(statusCode, headers['x-reason']);
  const tooLarge = (): Failure => new Failure('unavailable', `the answer is over ${formatBytes(maxBytes)}`);
  if (Number(headers['content-length']) > maxBytes) throw tooLarge();
  let bytes = 0;
  for await (const chunk of body as AsyncIterable<Uint8Array>) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw tooLarge();
    yield chunk;
  }
}

/** For one origin: under the address guard, and through the environment's proxy. The caller destroys it. */
export async function httpClientFor(url: URL, options: FetchOptions): Promise<Dispatcher> {
  const { signal, idleTimeoutMs = IDLE_TIMEOUT_MS } = options;
  const lookup = guardedLookup(url, options);
  const proxy = proxyFor(url);
  const { Client } = (await import('undici')).default;
  // Given a signal that has already fired, Node connects all the same, and nothing ever closes that socket.
  signal?.throwIfAborted();
  const through =
    (address: string): buildConnector.connector =>
    (_, done) =>
      void tunnelTo(url, address, options, { signal, timeoutMs: idleTimeoutMs }).then(
        (socket) => done(null, socket),
        (error) => done(error, null),
      );
  return new Client(url.origin, {
    connect: proxy ? through(proxy) : { lookup, timeout: idleTimeoutMs, signal },
    headersTimeout: idleTimeoutMs,
    bodyTimeout: idleTimeoutMs,
  });
}

/** How long to leave a busy server alone. Only an upload, which has no other place to go, waits unasked. */
function busyForMs(
  { statusCode, headers }: Dispatcher.ResponseData,
  method: string,
  retries: number,
): number {
  if ((statusCode !== 429 && statusCode !== 503) || retries >= MAX_RETRIES) return Infinity;
  return retryAfterMs(headers['retry-after']) ?? (method === 'PUT' ? RETRY_MS * 2 ** retries : Infinity);
}

async function* follow(address: string, options: GuardedRequest): AsyncGenerator<Uint8Array> {
  const { method = 'GET', headers, body, signal, idleTimeoutMs = IDLE_TIMEOUT_MS } = options;
  let url = parseHttpUrl(address);
  for (let redirects = 0, retries = 0; redirects <= MAX_REDIRECTS; ) {
    const client = await httpClientFor(url, options);
    try {
      const response = await client.request({
        origin: url.origin,
        path: url.pathname + url.search,
        method,
        headers: { 'user-agent': 'rulekeep', ...headers },
        body,
        signal,
      });
      // A body that is left unread reports its own destruction.
      response.body.on('error', () => {});
      const waitMs = busyForMs(response, method, retries);
      if (waitMs <= idleTimeoutMs) {
        retries++;
        await sleep(waitMs, undefined, { signal });
        continue;
      }
      const { location } = response.headers;
      // The other methods carry a token, so they follow no redirect.
      if (method !== 'GET' || !REDIRECTS.includes(response.statusCode) || typeof location !== 'string') {
        options.onHeaders?.(response.headers);
        return yield* bodyOf(response, options.maxBytes ?? MAX_MODULE_BYTES);
      }
      url = parseHttpUrl(location, url);
      redirects++;
    } finally {
      await client.destroy();
    }
  }
  throw new Failure('unavailable', `more than ${MAX_REDIRECTS} redirects`);
}

/**
 * Streams the body behind an untrusted URL. Nothing is opened until the first read, and leaving the loop
 * closes everything. Throws a `Failure` that does not repeat the URL: 'usage' if the address is not
 * allowed (checked on each connection, so after each redirect), 'unavailable' if the origin failed.
 */
export async function* guardedFetch(url: string, options: GuardedRequest = {}): AsyncGenerator<Uint8Array> {
  const { totalTimeoutMs = TOTAL_TIMEOUT_MS, idleTimeoutMs = IDLE_TIMEOUT_MS, signal } = options;
  const stop = linkedAbort(signal, totalTimeoutMs);
  // Each redirect adds a socket's listeners and a request's.
  setMaxListeners(0, stop.signal);
  try {
    signal?.throwIfAborted();
    yield* follow(url, { ...options, signal: stop.signal });
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof Failure) throw error;
    let reason = printable(connectionErrorText(error));
    if (stop.signal.aborted) reason = `not finished within ${totalTimeoutMs / 1000} s`;
    else if (/^UND_ERR_\w+_TIMEOUT$/.test(codeOf(error) ?? ''))
      reason = `silent for ${idleTimeoutMs / 1000} s`;
    throw new Failure('unavailable', reason, { cause: error });
  } finally {
    stop.release();
  }
}

/** The whole body, under the same guard and limits. */
export function fetchBytes(url: string, options: GuardedRequest = {}): Promise<Uint8Array> {
  return buffer(guardedFetch(url, options));
}

/** The JSON object that a body holds, if it holds one. */
export function jsonObjectIn(body: Uint8Array): Record<string, unknown> | undefined {
  const value = parseJson(new TextDecoder().decode(body));
  return isRecord(value) ? value : undefined;
}
