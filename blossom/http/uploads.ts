// The ways in: `PUT /upload` (BUD-02), its `HEAD` (BUD-06) and `PUT /mirror` (BUD-04).

import type { IncomingMessage } from 'node:http';
import type { HttpBindings } from '@hono/node-server';
import { unixSeconds } from '../../shared/clock.js';
import { Failure } from '../../shared/failure.js';
import { isHex64 } from '../../shared/hex.js';
import { parseJson } from '../../shared/json.js';
import { isRecord } from '../../shared/nostr/event.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import { readAtMost } from '../../shared/read-at-most.js';
import type { Recorded } from '../store/blob-index.js';
import type { PutOptions } from '../store/blob-store.js';
import { tooLarge } from '../store/staging.js';
import { authorizeUpload, type Grant, unauthorized } from './authorization.js';
import { HttpRefusal, RETRY_SOON, withheld } from './refusal.js';
import { descriptorOf, emptyReply, jsonReply } from './replies.js';
import { requestBody, withoutStalls } from './request-body.js';
import type { BlossomSettings, UrlFetcher } from './settings.js';
import { Transfers } from './transfers.js';

const MAX_MIRROR_REQUEST_BYTES = 8192;
const MIRROR_TIMEOUT_MS = 5 * 60 * 1000;

interface Admitted extends Grant {
  /** The `X-SHA-256` header. */
  announced?: string;
}

function notInToken(sha256: string): string {
  return `the token has no x tag for ${sha256}`;
}

function originFailure(error: unknown): HttpRefusal {
  if (error instanceof HttpRefusal) return error;
  // Only a Failure is worded for users.
  if (!(error instanceof Failure)) return new HttpRefusal(502, 'the origin did not deliver the blob');
  return new HttpRefusal(error.kind === 'usage' ? 403 : 502, error.message);
}

function parseMirrorRequest(text: string): URL {
  const body = parseJson(text.trim());
  if (body === undefined) throw new HttpRefusal(400, 'the body must be JSON, as in {"url":"https://..."}');
  const url = isRecord(body) ? body.url : undefined;
  if (typeof url === 'string' && /^https?:\/\//i.test(url) && URL.canParse(url)) return new URL(url);
  throw new HttpRefusal(400, 'the body needs a url that starts with http:// or https://');
}

export class Uploads {
  private readonly transfers: Transfers;

  constructor(private readonly settings: BlossomSettings) {
    const { maxUploads } = settings.limits;
    const busy = `${maxUploads} uploads are in progress; try again shortly`;
    this.transfers = new Transfers(settings, maxUploads, () => new HttpRefusal(429, busy, RETRY_SOON));
  }

  private get stallMs(): number {
    return this.settings.limits.blobStallSeconds * 1000 || Infinity;
  }

  /** Applies the rules of PUT, since clients sign only after a 401 here. A 200 never means "exists". */
  async preflight({ incoming }: HttpBindings): Promise<Response> {
    const admitted = await this.admit(incoming);
    const length = incoming.headers['x-content-length'];
    if (length === undefined) throw new HttpRefusal(411, 'X-Content-Length is missing');
    if (!/^\d+$/.test(String(length)))
      throw new HttpRefusal(400, 'X-Content-Length must be a number of bytes');
    await this.checkSize(admitted, Number(length));
    return emptyReply(200, { 'Cache-Control': 'no-store' });
  }

  async upload(http: HttpBindings): Promise<Response> {
    const { headers } = http.incoming;
    const admitted = await this.admit(http.incoming);
    await this.checkSize(admitted, Number(headers['content-length'] ?? 0));
    const options = this.putOptions(admitted, (sha256) => unauthorized(notInToken(sha256)));
    return this.inTurn(http.incoming, admitted, () =>
      this.settings.store.put(requestBody(http, this.stallMs), {
        ...options,
        declaredType: headers['content-type'],
      }),
    );
  }

  async mirror(http: HttpBindings, fetchUrl: UrlFetcher): Promise<Response> {
    const admitted = await this.admit(http.incoming);
    return this.inTurn(http.incoming, admitted, async () => {
      const url = parseMirrorRequest(await this.readMirrorRequest(http));
      const held = await this.alreadyHeld(url, admitted);
      if (held) return held;
      const options = this.putOptions(
        admitted,
        (sha256) => new HttpRefusal(409, notInToken(sha256), {}, 'bad-token'),
      );
      if (url.origin === this.settings.publicUrl(http.incoming)) {
        throw new HttpRefusal(
          502,
          'the url is on this server, which does not hold that blob',
          {},
          'no-such-blob',
        );
      }
      await this.checkSize(admitted, 0);
      return this.settings.store.put(this.download(http, url, fetchUrl), options);
    });
  }

  private async admit(incoming: IncomingMessage): Promise<Admitted> {
    const { clock, publicUrl, mayUpload, isWithheld } = this.settings;
    const checkSignature: SignatureCheck = (token) => this.settings.checkSignature(token, incoming);
    const context = { nowSeconds: unixSeconds(clock), origin: publicUrl(incoming), checkSignature };
    const grant = await authorizeUpload(incoming.headers.authorization, context);
    const refusal = mayUpload(grant.pubkey);
    if (refusal) throw new HttpRefusal(403, refusal.reason);
    const announced = incoming.headers['x-sha-256']?.toString().toLowerCase();
    if (announced !== undefined) {
      if (!isHex64(announced)) throw new HttpRefusal(400, 'X-SHA-256 must be 64 hex characters');
      if (!grant.digests.includes(announced)) throw unauthorized(notInToken(announced));
    }
    const digests = announced === undefined ? grant.digests : [announced];
    if (digests.every((digest) => isWithheld(digest))) throw withheld();
    return { pubkey: grant.pubkey, digests, announced };
  }

  private async checkSize({ digests }: Admitted, size: number): Promise<void> {
    const { store, limits } = this.settings;
    if (size > limits.maxBlobBytes) throw tooLarge(limits.maxBlobBytes);
    // A known blob takes no room, so a full store can still be healed.
    for (const digest of digests) if (await store.stat(digest)) return;
    await store.checkRoom(size);
  }

  private putOptions(admitted: Admitted, unsigned: (sha256: string) => HttpRefusal): PutOptions {
    const { clock, limits, isWithheld } = this.settings;
    return {
      sha256: admitted.announced,
      uploaders: [admitted.pubkey],
      uploaded: unixSeconds(clock),
      maxBytes: limits.maxBlobBytes,
      screen: (sha256) => {
        if (!admitted.digests.includes(sha256)) throw unsigned(sha256);
        if (isWithheld(sha256)) throw withheld();
      },
    };
  }

  private async inTurn(
    incoming: IncomingMessage,
    { pubkey }: Grant,
    work: () => Promise<Recorded>,
  ): Promise<Response> {
    const { logger, publicUrl } = this.settings;
    const origin = publicUrl(incoming);
    const { record, created } = await this.transfers.run(incoming, work);
    if (created) logger('info', 'blob stored', { sha256: record.sha256, size: record.size, pubkey });
    return jsonReply(created ? 201 : 200, descriptorOf(record, origin));
  }

  private async readMirrorRequest(http: HttpBindings): Promise<string> {
    const body = await readAtMost(requestBody(http, this.stallMs), MAX_MIRROR_REQUEST_BYTES);
    if (!body) throw new HttpRefusal(413, `a mirror request takes at most ${MAX_MIRROR_REQUEST_BYTES} bytes`);
    return new TextDecoder().decode(body);
  }

  /** A URL's digest is its last run of 64 hex digits (BUD-03). What is whole here needs no fetching. */
  private async alreadyHeld(url: URL, { digests, pubkey }: Grant): Promise<Recorded | undefined> {
    const { store, isWithheld } = this.settings;
    const sha256 = url.pathname
      .toLowerCase()
      .match(/[0-9a-f]{64}/g)
      ?.at(-1);
    if (sha256 === undefined || !digests.includes(sha256)) return undefined;
    if (isWithheld(sha256)) throw withheld();
    if ((await store.audit(sha256)) !== 'whole') return undefined;
    const record = await store.addUploaders(sha256, [pubkey]);
    return record && { record, created: false };
  }

  private async *download(
    { outgoing }: HttpBindings,
    url: URL,
    fetchUrl: UrlFetcher,
  ): AsyncGenerator<Uint8Array> {
    const transfer = new AbortController();
    const abort = (): void => transfer.abort();
    const timer = setTimeout(abort, MIRROR_TIMEOUT_MS);
    outgoing.once('close', abort);
    // The store applies the size limit, so that an oversized blob gets 413 whichever way it comes.
    const limits = { maxBytes: Infinity, signal: transfer.signal };
    async function* chunks(): AsyncGenerator<Uint8Array> {
      yield* await fetchUrl(url.href, limits);
    }
    try {
      yield* withoutStalls(chunks(), this.stallMs, () => new HttpRefusal(502, 'the origin stalled'));
    } catch (error) {
      throw originFailure(error);
    } finally {
      clearTimeout(timer);
      abort();
    }
  }
}
