// Logs requests to one backend, and applies the faults to them.

import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout } from 'node:timers/promises';
import type { HttpRefusal } from '../../blossom/http/refusal.js';
import { COMMON_HEADERS } from '../../blossom/http/replies.js';
import { BLOB_PATH } from '../../blossom/http/routes.js';
import type { BlobRecord } from '../../blossom/store/blob-index.js';
import { servedType } from '../../blossom/store/content-type.js';
import type { Backend } from '../../server/backend.js';
import type { PortHandlers } from '../../server/http/listener.js';
import { COMPANY_ADDRESS, COMPANY_PATH } from '../company/company.js';
import { adviseOnRefusal } from '../log/advice.js';
import type { Effects, Traffic } from './faults.js';
import type { TapContext } from './socket-tap.js';

/** On other paths only refusals are logged: the pages would drown the rest. */
const QUIET_MS = 5000;
const LOGGED_PATH = /^\/(?:$|upload|mirror|media|list\/|[0-9a-f]{8})/i;
/** A browser must not keep a damaged blob as it keeps a real one. */
const FAULT_HEADERS: Readonly<Record<string, string>> = { ...COMMON_HEADERS, 'Cache-Control': 'no-store' };

function refuse(response: ServerResponse, status: number, text: string): void {
  const reason = text.replace(/[^\x20-\x7e]/g, '?');
  const headers = { ...FAULT_HEADERS, 'X-Reason': reason, 'Content-Type': 'text/plain; charset=utf-8' };
  response.writeHead(status, headers).end(`${text}\n`);
}

async function* damaged(
  chunks: AsyncIterable<Uint8Array>,
  at: number,
  isCut: boolean,
): AsyncGenerator<Uint8Array> {
  let offset = 0;
  for await (const chunk of chunks) {
    const index = at - offset;
    offset += chunk.length;
    if (index < 0 || index >= chunk.length) yield chunk;
    else if (isCut) return yield chunk.subarray(0, index);
    else yield Uint8Array.from(chunk).fill(~(chunk[index] as number), index, index + 1);
  }
}

/** Announces the whole blob, then flips the byte in its middle or ends the connection there. */
async function serveDamaged(
  backend: Backend,
  response: ServerResponse,
  blob: BlobRecord,
  isCut: boolean,
): Promise<void> {
  const { socket } = response.req;
  response.writeHead(200, {
    ...FAULT_HEADERS,
    'Content-Type': servedType(blob.type),
    'Content-Length': blob.size,
  });
  response.flushHeaders();
  const chunks = damaged(backend.stores.blobs.read(blob.sha256), Math.floor(blob.size / 2), isCut);
  await pipeline(chunks, response, { end: !isCut });
  if (isCut) response.write('', () => socket.end());
}

/** Node keeps no copy of the headers that are handed to `writeHead`, unless one was set before. */
function keepHeaders(response: ServerResponse): void {
  response.setHeader('X-Reason', '').removeHeader('X-Reason');
}

export class HttpTap implements PortHandlers {
  private readonly underWay: Set<ServerResponse> = new Set();
  private quietUntilMs: number = 0;

  constructor(
    private readonly backend: Backend,
    private readonly context: TapContext,
    /** Filled by the blob routes. */
    private readonly refusals: WeakMap<IncomingMessage, HttpRefusal>,
  ) {}

  request(request: IncomingMessage, response: ServerResponse): void {
    if (request.url === COMPANY_PATH) {
      request.url = '/';
      return void this.backend.request(request, response);
    }
    const path = (request.url ?? '/').replace(/\?.*/s, '');
    keepHeaders(response);
    if (path === '/' && this.isClockCheck(request)) return void this.backend.request(request, response);
    if (LOGGED_PATH.test(path))
      return void this.serve(request, response, path).catch(() => response.destroy());
    response.on('finish', () => {
      if (response.statusCode >= 400 && path !== '/favicon.ico')
        this.record(`${request.method} ${path}`, response);
    });
    this.backend.request(request, response);
  }

  upgrade(request: IncomingMessage, stream: Duplex, head: Buffer): void {
    if (request.url === COMPANY_PATH)
      return void this.backend.relay.accept(request, stream, head, COMPANY_ADDRESS);
    if (!this.backend.urls.isRelayPath(request.url)) {
      const advice = `connect to ${this.context.relayUrl}, without a path`;
      this.context.log.add({
        type: 'http',
        summary: `WebSocket ${request.url} 404`,
        refusal: 'the relay is at /',
        advice,
      });
    }
    this.backend.upgrade(request, stream, head);
  }

  /** Cuts the transfers under way, whose store is about to go. */
  cut(): void {
    for (const response of this.underWay) response.destroy();
  }

  /** A client may read NIP-11 every few seconds for its `Date`, which would bury the rest of the log. */
  private isClockCheck({ method, headers }: IncomingMessage): boolean {
    if (method !== 'GET' || !headers.accept?.includes('application/nostr+json')) return false;
    const isRepeat = performance.now() < this.quietUntilMs;
    this.quietUntilMs = performance.now() + QUIET_MS;
    return isRepeat;
  }

  private async serve(request: IncomingMessage, response: ServerResponse, path: string): Promise<void> {
    const gone = new AbortController();
    let effects: Effects | undefined;
    this.underWay.add(response);
    response.on('close', () => {
      gone.abort();
      this.underWay.delete(response);
      this.record(`${request.method} ${path}`, response, effects);
    });

    const sha256 = BLOB_PATH.exec(path)?.[1]?.toLowerCase();
    const isDownload = sha256 !== undefined && (request.method === 'GET' || request.method === 'HEAD');
    if (!isDownload && request.method !== 'PUT') return this.backend.request(request, response);
    const blob = isDownload ? await this.backend.stores.blobs.stat(sha256) : undefined;
    const traffic: Traffic = isDownload
      ? { target: 'download', sha256: blob?.size ? sha256 : undefined, isHead: request.method === 'HEAD' }
      : { target: 'upload' };
    effects = this.context.faults.trigger(traffic);
    const { delayMs, fault } = effects;
    if (delayMs > 0) await setTimeout(delayMs, undefined, { signal: gone.signal });

    if (!fault) this.backend.request(request, response);
    else if (fault.type === 'refuse') refuse(response, fault.status ?? 503, fault.reason);
    else if (fault.type === 'blob-missing') refuse(response, 404, 'this server does not hold that blob');
    else if (fault.type === 'drop' || !blob) response.destroy();
    else await serveDamaged(this.backend, response, blob, fault.type === 'blob-cut-short');
  }

  private record(line: string, response: ServerResponse, effects?: Effects): void {
    const reason = response.getHeader('X-Reason');
    const refusal = typeof reason === 'string' ? reason : undefined;
    const cause = this.refusals.get(response.req);
    const status = response.headersSent ? response.statusCode : 'no answer';
    const applied = [effects?.delayMs && `delayed ${effects.delayMs} ms`, effects?.fault?.type].filter(
      Boolean,
    );
    this.context.log.add({
      type: 'http',
      summary: `${line.replace(/([0-9a-f]{8})[0-9a-f]{56}/gi, '$1…')} ${status} ${refusal ?? ''}`.trim(),
      refusal,
      advice: cause && adviseOnRefusal(cause, undefined, this.context),
      fault: applied.join(', ') || undefined,
    });
  }
}
