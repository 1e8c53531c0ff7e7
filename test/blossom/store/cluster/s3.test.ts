import { writeFileSync } from 'node:fs';
import { type IncomingMessage, type ServerResponse, request as send } from 'node:http';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished } from 'vitest';
import { parseS3Address } from '../../../../blossom/store/cluster/s3-address.js';
import { S3BlobBytes } from '../../../../blossom/store/cluster/s3-bytes.js';
import { testStores } from '../../../storage/support.js';
import { tamperWithObject } from '../../../support/cluster.js';
import { sha256 } from '../../../support/events.js';
import { mockHttp } from '../../../support/mock-http.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { describeWithServices, newBucket, newDatabase, SERVICES } from '../../../support/services.js';
import { bytesOf, collect } from '../../support.js';

const KEYS = { AWS_ACCESS_KEY_ID: 'key', AWS_SECRET_ACCESS_KEY: 'hunter2' };

function staged(content: string) {
  const path = join(scratchDirectory(), 'staged');
  writeFileSync(path, content);
  return { path, sha256: sha256(content), size: content.length };
}

async function open(url: string) {
  const bytes = await S3BlobBytes.open(parseS3Address(url, KEYS));
  onTestFinished(() => bytes.close());
  return bytes;
}

type Answer = (response: ServerResponse) => unknown;
const failing =
  (status: number, code: string): Answer =>
  (response) =>
    response.writeHead(status).end(`<Error><Code>${code}</Code><Message>hunter2</Message></Error>`);
const saying =
  (body: string): Answer =>
  (response) =>
    response.end(body);

/** An S3 that has a store, and gives these answers to whatever else is asked. */
async function scripted(...answers: Answer[]) {
  const bodies: string[] = [];
  const server = await mockHttp(async (request, response) => {
    if (request.url === '/bucket/format') return void response.end('1 id');
    bodies.push(await text(request));
    (answers.shift() ?? failing(400, 'Unscripted'))(response);
  });
  return { bytes: await open(`s3://bucket?endpoint=${server.url}`), bodies, server };
}

describe('an S3 address', () => {
  it.each([
    ['s3://games', {}, 'https://games.s3.us-east-1.amazonaws.com/', ''],
    ['S3://games/a//b/', { AWS_REGION: 'eu-west-3' }, 'https://games.s3.eu-west-3.amazonaws.com/', 'a/b/'],
    ['s3://my.games?region=eu-west-1', {}, 'https://s3.eu-west-1.amazonaws.com/my.games/', ''],
    ['s3://games/a%20b', { AWS_ENDPOINT_URL: 'http://s3:8333/' }, 'http://s3:8333/games/', 'a b/'],
    ['s3://games?endpoint=http://b', { AWS_ENDPOINT_URL_S3: 'http://a' }, 'http://b/games/', ''],
  ])('%s leads to its bucket', (url, environment, baseUrl, prefix) => {
    expect(parseS3Address(url, { ...KEYS, ...environment })).toMatchObject({ baseUrl, prefix });
  });

  it('takes the credentials in the URL before those of the environment, and never shows them', () => {
    const address = parseS3Address('s3://me:a%2Fb@games/x?endpoint=http://s3', {
      ...KEYS,
      AWS_SESSION_TOKEN: 't',
    });
    expect(address.credentials).toEqual({ accessKeyId: 'me', secretAccessKey: 'a/b' });
    expect(address.description).toBe('s3://games/x at http://s3');
  });

  it.each([
    ['https://key:hunter2@games', /such as s3:\/\/bucket/],
    ['games', /such as s3:\/\/bucket/],
    ['s3://key:12/hunter2@games', /percent-encode/],
    ['s3://key:hunter2%@games', /%25/],
    ['s3://key:hunter2@games?secret=hunter2', /only parameters are endpoint and region/],
    ['s3://key:hunter2@games?endpoint=s3:8333', /endpoint must be a plain URL/],
    ['s3://key:hunter2@games?region=a/b', /region must be/],
    ['s3://key@games', /needs S3 credentials/],
    ['s3://games', /set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY/],
  ])('%s is refused without being quoted', (url, reason) => {
    expect(() => parseS3Address(url, {})).toThrow(reason);
    expect(() => parseS3Address(url, {})).not.toThrow(/hunter2/);
  });
});

describe('an S3 server that misbehaves', () => {
  it('gets the whole file again after a conflict, a slow-down and a cut connection', async () => {
    const cut: Answer = (response) => response.destroy();
    const { bytes, bodies } = await scripted(
      failing(409, 'ConditionalRequestConflict'),
      failing(503, 'SlowDown'),
      cut,
      saying(''),
    );
    expect(await bytes.place(staged('module'))).toBe(true);
    expect(bodies).toEqual(Array(4).fill('module'));
  });

  it('is asked four times at most, and once when it refuses', async () => {
    const { bytes, bodies } = await scripted(
      ...Array(4).fill(failing(500, 'InternalError')),
      failing(403, 'AccessDenied'),
    );
    await expect(bytes.read(sha256(''))).rejects.toThrow(/^S3 answered 500 InternalError$/);
    await expect(bytes.read(sha256(''))).rejects.toThrow(/^S3 answered 403 AccessDenied \(these .*that\)$/);
    expect(bodies).toHaveLength(5);
  });

  it('keeps the damaged bytes in place when their copy fails after a 200', async () => {
    const { bytes, bodies } = await scripted(failing(200, 'AccessDenied'));
    await expect(bytes.replaceDamaged(staged('module'))).rejects.toThrow(/AccessDenied/);
    expect(bodies).toEqual(['']);
  });

  it('is not believed when a bucket is gone, a range is ignored, or a body or a listing is cut', async () => {
    const cutBody: Answer = (response) =>
      response.writeHead(200, { 'content-length': 9 }).write('half', () => response.destroy());
    const { bytes } = await scripted(
      failing(404, 'NoSuchBucket'),
      saying('whole'),
      cutBody,
      saying('<ListBucketResult>'),
    );
    await expect(bytes.read(sha256(''))).rejects.toThrow(/no such bucket/);
    await expect(bytes.read(sha256(''), { start: 1, end: 2 })).rejects.toThrow(/ignored a range/);
    await expect(bytes.read(sha256('')).then((chunks) => chunks && bytesOf(chunks))).rejects.toThrow();
    await expect(collect(bytes.digests())).rejects.toThrow(/listing with no end/);
  });

  it('gets its continuation token back as it was meant', async () => {
    const page = (more: string, name: string) =>
      saying(`${more}<Key>sha256/${sha256(name)}</Key><Key>sha256/x</Key>`);
    const { bytes, server } = await scripted(
      page(
        '<IsTruncated>true</IsTruncated><NextContinuationToken>a+b&amp;&#x3D;</NextContinuationToken>',
        'a',
      ),
      page('<IsTruncated>false</IsTruncated>', 'b'),
    );
    expect(await collect(bytes.digests())).toEqual([sha256('a'), sha256('b')]);
    expect(server.requests.at(-1)).toContain('continuation-token=a%2Bb%26%3D');
  });
});

/** The shared bucket behind a proxy, which may change a request's body, or answer it and give nothing. */
async function behindProxy(
  meddle: (request: IncomingMessage, body: Buffer, response: ServerResponse) => Buffer | undefined,
) {
  const url = new URL(newBucket());
  const direct = url.href;
  const endpoint = url.searchParams.get('endpoint');
  const proxy = await mockHttp(async (request, response) => {
    const body = meddle(request, await buffer(request), response);
    if (!body) return;
    const { method, headers } = request;
    send(`${endpoint}${request.url}`, { method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode ?? 500, answer.headers)),
    ).end(body);
  });
  url.searchParams.set('endpoint', proxy.url);
  return { url: url.href, direct };
}

describeWithServices('a real bucket', () => {
  it('keeps no bytes that changed on their way, and gets them again', async () => {
    let flips = 0;
    const { url } = await behindProxy((_, body) =>
      body.length === 6 && flips-- > 0 ? body.fill('n', 0, 1) : body,
    );
    const bytes = await open(url);
    flips = 4;
    await expect(bytes.place(staged('module'))).rejects.toThrow(/changed on their way/);
    await expect(bytes.place({ ...staged('nodule'), sha256: sha256('module') })).rejects.toThrow(
      /on this machine/,
    );
    expect(await bytes.sizeOf(sha256('module'))).toBeUndefined();
    flips = 1;
    expect(await bytes.place(staged('module'))).toBe(true);
    flips = 4;
    await expect(bytes.replaceDamaged(staged('module'))).rejects.toThrow(/changed on their way/);
    expect(String(await bytesOf((await bytes.read(sha256('module'))) ?? Readable.from([])))).toBe('module');
  });

  it('serves nodes that start together, and overwrites nothing, without conditional writes', async () => {
    const { url, direct } = await behindProxy(({ headers }, body, response) =>
      headers['if-none-match'] ? void failing(501, 'NotImplemented')(response) : body,
    );
    const location = { database: await newDatabase(), blobs: url };
    await Promise.all([1, 2, 3].map(() => testStores(location)));
    await testStores(location);
    const bytes = await open(url);
    expect(await bytes.place(staged('module'))).toBe(true);
    await tamperWithObject(direct, `sha256/${sha256('module')}`, 'present');
    expect(await bytes.place(staged('module'))).toBe(false);
    expect(await bytes.sizeOf(sha256('module'))).toBe(7);
  });

  it('takes a prefix with spaces, signs and accents', async () => {
    const bytes = await open(newBucket(SERVICES, `${sha256(`${Math.random()}`)}/a b+c&d=é'(1)`));
    await bytes.place(staged('module'));
    await bytes.replaceDamaged(staged('module'));
    expect(await collect(bytes.digests())).toEqual([sha256('module')]);
    expect(await bytes.sizeOf(sha256('module'))).toBe(6);
  });

  it('gives one id to nodes that start together, and is refused in a later format', async () => {
    const url = newBucket();
    const nodes = await Promise.all([open(url), open(url), open(url)]);
    expect(new Set(nodes.map(({ bucketId }) => bucketId)).size).toBe(1);
    await tamperWithObject(url, 'format', '2 id');
    await expect(open(url)).rejects.toThrow(/has format 2.*upgrade rulekeep/);
  });

  it('is away, not empty, once its store has vanished', async () => {
    const url = newBucket();
    const bytes = await open(url);
    await tamperWithObject(url, 'format', undefined);
    await expect(bytes.sizeOf(sha256(''))).rejects.toThrow(/404/);
    await expect(bytes.read(sha256(''))).rejects.toThrow(/404/);
  });
});
