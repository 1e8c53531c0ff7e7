import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { join } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { onTestFinished } from 'vitest';
import { type BlossomSettings, blossomRoutes } from '../../blossom/http/routes.js';
import type { UrlFetcher } from '../../blossom/http/settings.js';
import type { BlobLimits } from '../../blossom/limits.js';
import { type BlobStoreOptions, openBlobStore } from '../../blossom/store/open.js';
import { guardedFetch } from '../../client/network/guarded-fetch.js';
import { DEFAULT_LIMITS } from '../../server/limits.js';
import { hasValidSignature } from '../../shared/nostr/signature.js';
import { account, sha256 } from '../support/events.js';
import { scratchDirectory } from '../support/scratch.js';
import { nostrHeader, putBlob, uploadEvent } from '../support/tokens.js';

export const alice = account('alice');
export const bob = account('bob');
export const MIB = 1024 * 1024;

/** A valid module, padded by a custom section that repeats the label. */
export function wasmModule(label = 'a', padding = 100) {
  const length = [0, 7, 14, 21, 28].map(
    (shift) => (((padding + 1) >>> shift) & 0x7f) | (shift < 28 ? 0x80 : 0),
  );
  return Buffer.concat([
    Buffer.from([0, 97, 115, 109, 1, 0, 0, 0, 0, ...length, 0]),
    Buffer.alloc(padding, label),
  ]);
}

export async function collect<T>(items: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

export const bytesOf = async (chunks: AsyncIterable<Uint8Array>) => Buffer.concat(await collect(chunks));
export const blobPath = (directory: string, digest: string) =>
  join(directory, 'sha256', digest.slice(0, 2), digest);
export const stagedFiles = (directory: string) => readdirSync(join(directory, 'incoming'));

export function flipLastByte(directory: string, digest: string) {
  const bytes = readFileSync(blobPath(directory, digest));
  bytes[bytes.length - 1] ^= 1;
  writeFileSync(blobPath(directory, digest), bytes);
}

export async function openStore(options: Partial<BlobStoreOptions> = {}) {
  const directory = options.directory ?? scratchDirectory();
  const store = await openBlobStore({ ...options, directory });
  onTestFinished(() => store.close());
  return { store, directory };
}

/** In the encoding that BUD-11 asks for. The other tests send the older one. */
export const header = (event: unknown) => nostrHeader(event, 'base64url');
export const tokenFor = (body: Uint8Array | string, author = alice) => header(uploadEvent(author, body));

export const upload = (url: string, body: Buffer | string, headers: Record<string, string> = {}) =>
  putBlob(url, alice, body, { authorization: tokenFor(body), ...headers });

type Overrides = Partial<Omit<BlossomSettings, 'limits'>> & {
  limits?: Partial<BlobLimits>;
  directory?: string;
};

/** The routes on a real socket, over a real store. */
export async function serveBlobs(overrides: Overrides = {}) {
  const limits = { ...DEFAULT_LIMITS, ...overrides.limits };
  const { store, directory } = await openStore({
    directory: overrides.directory,
    quotaBytes: limits.blobQuotaBytes,
    maxBlobs: limits.maxBlobs,
  });
  const logs: string[] = [];
  const routes = blossomRoutes({
    store,
    clock: Date.now,
    logger: (level, message, fields) => logs.push(`${level} ${message} ${JSON.stringify(fields)}`),
    publicUrl: (request) => `http://${request.headers.host}`,
    mayUpload: () => undefined,
    checkSignature: (token) => hasValidSignature(token),
    isWithheld: () => false,
    ...overrides,
    limits,
  });
  const listener = getRequestListener(new Hono().route('/', routes).fetch, { overrideGlobalObjects: false });
  const server = createServer(listener).on('checkContinue', listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  const url = `http://127.0.0.1:${port}`;
  return { store, directory, logs, server, port, url, upload: upload.bind(null, url) };
}

/** A bare connection, for what `fetch` will not send. */
export function rawRequest(port: number, line: string, headers: Record<string, string | number> = {}) {
  const socket = connect(port, '127.0.0.1').on('error', () => {});
  onTestFinished(() => void socket.destroy());
  const lines = Object.entries({ host: `127.0.0.1:${port}`, ...headers }).map(
    ([name, value]) => `${name}: ${value}`,
  );
  socket.write(`${line} HTTP/1.1\r\n${lines.join('\r\n')}\r\n\r\n`, 'latin1');
  let text = '';
  const closed = new Promise((resolve) => socket.once('close', resolve));
  const waitFor = async (pattern: RegExp) => {
    while (!pattern.test(text)) {
      const chunk = socket.read();
      if (chunk) text += chunk.toString('latin1');
      else if (socket.destroyed) throw new Error(`closed before ${pattern}: ${text.slice(0, 500)}`);
      else await Promise.race([new Promise((resolve) => socket.once('readable', resolve)), closed]);
    }
    return text;
  };
  return { socket, closed, waitFor };
}

/** For `expect.poll` on a loaded machine. */
export const PATIENT = { timeout: 30_000, interval: 10 };

export const outcome = (response: Response) =>
  `${response.status} ${response.headers.get('x-reason') ?? ''}`.trim();
export const digestOf = async (response: Response) => sha256(Buffer.from(await response.arrayBuffer()));

export const fetchFromLoopback: UrlFetcher = async (url, limits) =>
  guardedFetch(url, { ...limits, allowPrivate: true });
