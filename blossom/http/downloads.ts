// Serves a blob, whole or in part, for `GET` and `HEAD`.

import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import type { HttpBindings } from '@hono/node-server';
import type { ByteRange } from '../store/blob-bytes.js';
import type { BlobRecord } from '../store/blob-index.js';
import { BlobCache, type CachedBlob } from '../store/cache.js';
import { servedType } from '../store/content-type.js';
import { BlobFailure } from '../store/failure.js';
import { selectRange } from './byte-range.js';
import { HttpRefusal, RETRY_SOON, refusalFor, withheld } from './refusal.js';
import { alreadySent, COMMON_HEADERS } from './replies.js';
import type { BlossomSettings } from './settings.js';
import { Transfers } from './transfers.js';

/** Each holds an open file and a few chunks. */
export const MAX_STREAMED_DOWNLOADS = 512;

interface Plan {
  status: 200 | 206 | 304;
  headers: Record<string, string>;
  hasBody: boolean;
  range?: ByteRange;
}

/** Conditions and ranges, in the order of RFC 9110, section 13.2.2. The digest is the entity tag. */
function planFor({ method, headers: asked }: IncomingMessage, { sha256, size, type }: BlobRecord): Plan {
  const etag = `"${sha256}"`;
  const { 'if-match': ifMatch, 'if-none-match': ifNoneMatch, 'if-range': ifRange = etag } = asked;
  if (ifMatch !== undefined && ifMatch !== '*' && !ifMatch.split(',').some((tag) => tag.trim() === etag)) {
    throw new HttpRefusal(412, 'If-Match does not name this blob');
  }
  const headers: Record<string, string> = {
    ...COMMON_HEADERS,
    ETag: etag,
    'Cache-Control': 'public, max-age=31536000, immutable',
    'Accept-Ranges': 'bytes',
  };
  if (ifNoneMatch === '*' || ifNoneMatch?.includes(etag)) return { status: 304, headers, hasBody: false };
  const hasBody = method === 'GET';
  const range = hasBody && ifRange === etag ? selectRange(asked.range, size) : undefined;
  if (range === 'unsatisfiable') {
    throw new HttpRefusal(416, `the blob has ${size} bytes`, { 'Content-Range': `bytes */${size}` });
  }
  headers['Content-Type'] = servedType(type);
  headers['Content-Length'] = String(range ? range.end - range.start + 1 : size);
  if (range) headers['Content-Range'] = `bytes ${range.start}-${range.end}/${size}`;
  return { status: range ? 206 : 200, headers, hasBody, range };
}

/** `GET` and `HEAD` of a blob (BUD-01). Bodies go straight to the socket, sparing a copy into a web stream. */
export class Downloads {
  private readonly cache: BlobCache;
  private readonly streams: Transfers;

  constructor(private readonly settings: BlossomSettings) {
    this.cache = new BlobCache(settings.store, settings.limits.blobCacheBytes);
    const busy = 'too many downloads are in progress; try again shortly';
    this.streams = new Transfers(
      settings,
      MAX_STREAMED_DOWNLOADS,
      () => new HttpRefusal(503, busy, RETRY_SOON),
    );
  }

  serve(http: HttpBindings, sha256: string): Response | Promise<Response> {
    if (this.settings.isWithheld(sha256)) throw withheld();
    const blob = this.cache.get(sha256);
    return blob ? this.fromMemory(http, blob) : this.fromStore(http, sha256);
  }

  private fromMemory(http: HttpBindings, blob: CachedBlob): Response {
    const { status, headers, hasBody, range } = planFor(http.incoming, blob.record);
    if (!hasBody) return new Response(null, { status, headers });
    this.cache.lend(blob, http.incoming);
    this.dropWhenStalled(http);
    http.outgoing.writeHead(status, headers);
    http.outgoing.end(range ? blob.bytes.subarray(range.start, range.end + 1) : blob.bytes);
    return alreadySent();
  }

  private async fromStore(http: HttpBindings, sha256: string): Promise<Response> {
    const { store } = this.settings;
    const record = await store.stat(sha256);
    if (!record) throw new HttpRefusal(404, 'this server does not hold that blob', {}, 'no-such-blob');
    const blob = await this.cache.load(record);
    if (blob) return this.fromMemory(http, blob);
    const plan = planFor(http.incoming, record);
    if (!(await store.hasBytes(record))) {
      throw new BlobFailure('damaged', `the bytes of blob ${sha256} are missing or of the wrong size`);
    }
    if (!plan.hasBody) return new Response(null, { status: plan.status, headers: plan.headers });
    const { range } = plan;
    const isPart = range !== undefined && range.end - range.start + 1 < record.size;
    await this.streams.run(http.incoming, () =>
      this.stream(http, plan, isPart ? store.readRange(sha256, range) : store.read(sha256)),
    );
    return alreadySent();
  }

  /** A fault before the first chunk is thrown. After it, all that HTTP allows is to cut the response short. */
  private async stream(http: HttpBindings, plan: Plan, chunks: AsyncIterable<Uint8Array>): Promise<void> {
    const { incoming, outgoing } = http;
    const gone = new AbortController();
    // The request, since a response that waits behind another one never hears of the connection's end.
    incoming.once('close', () => gone.abort());
    this.dropWhenStalled(http);
    try {
      for await (const chunk of chunks) {
        if (incoming.destroyed) return;
        if (!outgoing.headersSent) outgoing.writeHead(plan.status, plan.headers);
        if (!outgoing.write(chunk)) await once(outgoing, 'drain', { signal: gone.signal });
      }
      if (!outgoing.headersSent) outgoing.writeHead(plan.status, plan.headers);
      outgoing.end();
    } catch (error) {
      if (!outgoing.headersSent) throw error;
      if (!gone.signal.aborted) refusalFor(error, this.settings.logger);
      outgoing.destroy();
    }
  }

  private dropWhenStalled({ outgoing }: HttpBindings): void {
    outgoing.setTimeout(this.settings.limits.blobStallSeconds * 1000);
  }
}
