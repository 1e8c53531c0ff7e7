// HTTP requests to untrusted URLs, under the address guard and with bounds on size and time.

import { setMaxListeners } from 'node:events';
import { pipeline, type Transform } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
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

/** None is asked for, but a server that stores a file packed sends it so. A browser would unpack it too. */
const UNPACKERS: ReadonlyMap<string, () => Transform> = new Map([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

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

const tooLarge = (maxBytes: number): Failure =>
  new Failure('unavailable', `the answer is over ${formatBytes(maxBytes)}`);

async function* upTo(maxBytes: number, chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let bytes = 0;
  for await (const chunk of chunks) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw tooLarge(maxBytes);
    yield chunk;
  }
}

/** The bound holds for what is sent, and again for what that unpacks to. */
async function* bodyOf(
  { statusCode, headers, body }: Dispatcher.ResponseData,
  { method, maxBytes = MAX_MODULE_BYTES }: GuardedRequest,
): AsyncGenerator<Uint8Array> {
  if (statusCode < 200 || statusCode > 299) throw new StatusFailure(statusCode, headers['x-reason']);
  if (Number(headers['content-length']) > maxBytes) throw tooLarge(maxBytes);
  const encoding = String(headers['content-encoding']).trim().toLowerCase();
  const unpacker = method === 'HEAD' ? undefined : UNPACKERS.get(encoding)?.();
  if (!unpacker) return yield* upTo(maxBytes, body);
  try {
    // The pipeline's error comes out of the stream that is read.
    yield* upTo(
      maxBytes,
      pipeline(upTo(maxBytes, body), unpacker, () => {}),
    );
  } catch (error) {
    if (!/^(Z_|ERR__ERROR_)/.test(codeOf(error) ?? '')) throw error;
    throw new Failure('unavailable', `its ${encoding} data is damaged or cut short`, { cause: error });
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
        return yield* bodyOf(response, options);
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
