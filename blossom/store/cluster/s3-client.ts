// The few calls of S3 that the blob store and the account need.

import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { AwsV4Signer } from 'aws4fetch';
import { Agent, type Dispatcher, request } from 'undici';
import { printable } from '../../../shared/printable.js';
import { readAtMost } from '../../../shared/read-at-most.js';
import type { StagedBlob } from '../blob-bytes.js';
import type { S3Address } from './s3-address.js';

export interface S3Request {
  method: 'GET' | 'HEAD' | 'PUT';
  /** Below the prefix. Without one, the request is for the bucket. */
  key?: string;
  query?: Record<string, string>;
  headers?: Record<string, string>;
  /** A file is streamed, anew for each attempt. */
  body?: string | StagedBlob;
  attempts?: number;
}

export type S3Response = Dispatcher.ResponseData;

const ATTEMPTS = 4;
const FIRST_BACKOFF_MS = 100;
/** No attempt begins later than this after the first, so a server that hangs is not waited for four times. */
const RETRY_WITHIN_MS = 5000;
const CONNECT_MS = 3000;
const SILENCE_MS = 15_000;
const MAX_XML_BYTES = 8 * 1024 * 1024;
const TRANSIENT_STATUSES: ReadonlySet<number> = new Set([408, 429, 500, 502, 503, 504]);
const TRANSIENT_CODES: ReadonlySet<string> = new Set([
  'BadDigest',
  'ConditionalRequestConflict',
  'InternalError',
  'OperationAborted',
  'RequestTimeout',
  'SlowDown',
  'XAmzContentSHA256Mismatch',
]);
const WRONG_REGION = 'the bucket is in another region; set AWS_REGION';
const CHANGED = 'the bytes changed on their way to S3';
const EXPLANATIONS: ReadonlyMap<string, string> = new Map([
  ['AccessDenied', 'these credentials may not do that'],
  ['AuthorizationHeaderMalformed', WRONG_REGION],
  ['BadDigest', CHANGED],
  ['ExpiredToken', 'the session token has expired'],
  ['InvalidAccessKeyId', 'the access key is unknown'],
  ['NoSuchBucket', 'there is no such bucket'],
  ['PermanentRedirect', WRONG_REGION],
  ['RequestTimeTooSkewed', "this machine's clock is wrong"],
  ['SignatureDoesNotMatch', 'the secret key is wrong'],
  ['XAmzContentSHA256Mismatch', CHANGED],
]);

/** Only the code of the answer is kept: the rest can quote the request's credentials. */
class S3Error extends Error {
  constructor(
    readonly status: number,
    readonly s3Code: string = '',
  ) {
    const explanation = EXPLANATIONS.get(s3Code);
    super(`S3 answered ${status} ${printable(s3Code, 64)}`.trim() + (explanation ? ` (${explanation})` : ''));
  }
}

export function unlessAbsent<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => {
    if (error instanceof S3Error && error.s3Code === 'NoSuchKey') return undefined;
    throw error;
  });
}

const ENTITIES: Readonly<Record<string, string>> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };

/** The text of each element of that name. S3's answers have no attributes or CDATA in the elements that we read. */
function elementTexts(xml: string, name: string): string[] {
  return [...xml.matchAll(new RegExp(`<${name}>([^<]*)</${name}>`, 'g'))].map(([, text = '']) =>
    text.replace(
      /&(?:#(x?[\da-f]+)|(amp|lt|gt|quot|apos));/gi,
      (entity, point?: string, named: string = '') =>
        point ? String.fromCodePoint(Number(`0${point}`)) : (ENTITIES[named] ?? entity),
    ),
  );
}

async function textOf({ body }: S3Response): Promise<string> {
  const bytes = await readAtMost(body, MAX_XML_BYTES);
  if (!bytes) throw new Error(`S3 answered with more than ${MAX_XML_BYTES} bytes of text`);
  return new TextDecoder().decode(bytes);
}

/**
 * With these, S3 refuses a body that changed on its way. Not every server checks the SHA-256, and a bucket with Object
 * Lock demands the MD5.
 */
async function digestHeaders(body: string | StagedBlob): Promise<Record<string, string>> {
  const [md5, sha256] = [createHash('md5'), createHash('sha256')];
  for await (const chunk of typeof body === 'string' ? [body] : createReadStream(body.path)) {
    md5.update(chunk);
    sha256.update(chunk);
  }
  const digest = sha256.digest('hex');
  if (typeof body !== 'string' && digest !== body.sha256) {
    throw new Error(`the bytes of blob ${body.sha256} changed on this machine before they were sent to S3`);
  }
  return { 'content-md5': md5.digest('base64'), 'x-amz-content-sha256': digest };
}

function isTransient(error: unknown): boolean {
  return (
    !(error instanceof S3Error) || TRANSIENT_STATUSES.has(error.status) || TRANSIENT_CODES.has(error.s3Code)
  );
}

/** Signed requests to one bucket. Any answer but a success is thrown as `S3Error`; redirects are not followed. */
export class S3Client {
  private readonly agent = new Agent({
    connectTimeout: CONNECT_MS,
    headersTimeout: SILENCE_MS,
    bodyTimeout: SILENCE_MS,
  });
  private readonly signingKeys = new Map<string, ArrayBuffer>();
  private hasConditionalWrites: boolean = true;

  constructor(readonly address: S3Address) {}

  /** The object's name as it stands in a URL. */
  pathOf(key: string): string {
    return (this.address.prefix + key).split('/').map(encodeURIComponent).join('/');
  }

  /** The caller consumes the body. */
  stream(call: Omit<S3Request, 'body'>): Promise<S3Response> {
    return this.retrying(call, () => this.attempt(call));
  }

  async text(call: S3Request): Promise<string> {
    const headers = { ...call.headers, ...(call.body !== undefined && (await digestHeaders(call.body))) };
    return this.retrying(call, async () => {
      const text = await textOf(await this.attempt({ ...call, headers }));
      // A copy can fail after its 200 has been sent.
      if (text.includes('<Error>')) throw new S3Error(200, elementTexts(text, 'Code')[0]);
      return text;
    });
  }

  get(key: string): Promise<string | undefined> {
    return unlessAbsent(this.text({ method: 'GET', key }));
  }

  async put(key: string, body: string | StagedBlob, headers?: S3Request['headers']): Promise<void> {
    await this.text({ method: 'PUT', key, body, headers });
  }

  /**
   * False if the name was taken, perhaps by an attempt of our own whose answer was lost. A server that lacks conditional
   * writes is asked first instead, and two writers may then both win. So they must be writing the same bytes.
   */
  async putIfAbsent(key: string, body: string | StagedBlob): Promise<boolean> {
    if (this.hasConditionalWrites) {
      try {
        await this.put(key, body, { 'if-none-match': '*' });
        return true;
      } catch (error) {
        if (error instanceof S3Error && error.status === 412) return false;
        if (!(error instanceof S3Error && (error.status === 501 || error.s3Code === 'NotImplemented')))
          throw error;
        this.hasConditionalWrites = false;
      }
    }
    if ((await this.sizeOf(key)) !== undefined) return false;
    await this.put(key, body);
    return true;
  }

  /** Undefined if the object is missing, or the whole bucket: the answer to HEAD does not say which. */
  async sizeOf(key: string): Promise<number | undefined> {
    try {
      const { headers, body } = await this.stream({ method: 'HEAD', key });
      await body.dump();
      return Number(headers['content-length']);
    } catch (error) {
      if (error instanceof S3Error && error.status === 404) return undefined;
      throw error;
    }
  }

  /** The objects whose key has this start, in the order of their keys. */
  async *list(start: string, keysPerPage: number = 1000): AsyncGenerator<{ key: string; size: number }> {
    const { prefix } = this.address;
    const query: Record<string, string> = {
      'list-type': '2',
      prefix: prefix + start,
      'max-keys': String(keysPerPage),
    };
    for (;;) {
      const xml = await this.text({ method: 'GET', query });
      const sizes = elementTexts(xml, 'Size');
      yield* elementTexts(xml, 'Key').map((key, index) => ({
        key: key.slice(prefix.length),
        size: Number(sizes[index]),
      }));
      if (elementTexts(xml, 'IsTruncated')[0] === 'false') return;
      const [token] = elementTexts(xml, 'NextContinuationToken');
      if (!token || token === query['continuation-token']) throw new Error('S3 gave a listing with no end');
      query['continuation-token'] = token;
    }
  }

  close(): Promise<void> {
    return this.agent.destroy();
  }

  /** Exponential backoff with full jitter, as the S3 documentation asks. */
  private async retrying<T>({ attempts = ATTEMPTS }: S3Request, attempt: () => Promise<T>): Promise<T> {
    const deadline = performance.now() + RETRY_WITHIN_MS;
    for (let made = 1; ; made++) {
      try {
        return await attempt();
      } catch (error) {
        if (made >= attempts || !isTransient(error) || performance.now() > deadline) throw error;
        await sleep(Math.random() * FIRST_BACKOFF_MS * 2 ** (made - 1));
      }
    }
  }

  private async attempt({ method, key, query = {}, headers, body }: S3Request): Promise<S3Response> {
    const { baseUrl, region, credentials } = this.address;
    const search = Object.entries(query).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
    const url =
      baseUrl + (key === undefined ? '' : this.pathOf(key)) + (search.length ? `?${search.join('&')}` : '');
    const signing = { ...credentials, method, url, headers, region, service: 's3', cache: this.signingKeys };
    const signed = Object.fromEntries((await new AwsV4Signer(signing).sign()).headers);
    const file = typeof body === 'object' ? createReadStream(body.path) : undefined;
    try {
      const response = await request(url, {
        dispatcher: this.agent,
        method,
        headers: typeof body === 'object' ? { ...signed, 'content-length': String(body.size) } : signed,
        body: typeof body === 'object' ? file : body,
      });
      if (response.statusCode < 300) return response;
      throw new S3Error(response.statusCode, elementTexts(await textOf(response), 'Code')[0]);
    } finally {
      file?.destroy();
    }
  }
}
