import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { fetchModule, moduleCandidates, streamModule } from '../../../client/rules/module-sources.js';
import { Failure } from '../../../shared/failure.js';
import { sha256 } from '../../support/events.js';
import { deadServer, endlessServer, mockHttp, servingServer, statusServer } from '../../support/mock-http.js';

const digest = sha256('a module');

describe('the sources of a module', () => {
  it('are the url tags, the listed servers and the relay, each once', () => {
    const at = (host: string) => `https://${host}/${digest}.wasm`;
    const servers = ['https://a.test/', 'nonsense', 'https://b.test'];
    const candidates = moduleCandidates({ digest, urls: [at('a.test')] }, servers, ['wss://r.test/relay']);
    expect(candidates).toEqual([at('a.test'), at('b.test'), at('r.test')]);
  });

  it('end with the relay, however many others an event lists', () => {
    const urls = Array.from({ length: 200 }, (_, index) => `https://${index}x.test`);
    const candidates = moduleCandidates({ digest, urls }, urls, ['wss://r.test']);
    expect([candidates.length, candidates.at(-1)]).toEqual([17, `https://r.test/${digest}.wasm`]);
  });

  it('may gzip it unasked', async () => {
    const { url } = await mockHttp((_, response) =>
      response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync('a module')),
    );
    const { found } = await fetchModule(digest, [url], { named: [url] });
    expect(found).toEqual({ url, bytes: Buffer.from('a module') });
  });

  it('are passed over, each with its reason, until one has the bytes', async () => {
    const starts = [
      deadServer(),
      statusServer(404),
      statusServer(500),
      endlessServer(),
      servingServer('lie'),
    ];
    const bad = (await Promise.all(starts)).map(({ url }) => url);
    const [good, spare] = [await servingServer('a module'), await servingServer('a module')];
    const { found, passedOver } = await fetchModule(digest, ['data:,', ...bad, good.url, spare.url], {
      named: [good.url],
      maxBytes: 1024,
    });
    expect(found).toEqual({ url: good.url, bytes: Buffer.from('a module') });
    expect(passedOver.map(({ outcome }) => outcome).join()).toBe(
      'forbidden,failed,absent,failed,failed,wrong',
    );
    expect(passedOver.at(-1)?.reason).toContain(sha256('lie'));
    expect(spare.requests).toEqual([]);
  });
});

describe('a streamed module', () => {
  const local = { allowPrivate: true };

  it('reaches its end only with the right digest', async () => {
    const urls = [(await servingServer('\0asm lie')).url, (await servingServer('a module')).url];
    const [kept, passedOver] = [[], []];
    const keep = async (bytes: AsyncIterable<Uint8Array>) => kept.push(await text(bytes));
    await streamModule(digest, urls, local, keep, (place) => passedOver.push(place));
    expect(kept).toEqual(['a module']);
    expect(passedOver).toMatchObject([{ url: urls[0], outcome: 'wrong', sentWasm: true }]);
  });

  it('is handed on as it arrives, and a failing store is not blamed on the server', async () => {
    const [endless, spare] = [await endlessServer(), await servingServer('a module')];
    const full = new Failure('unavailable', 'the disk is full');
    const keep = async (bytes: AsyncIterable<Uint8Array>) => {
      for await (const _ of bytes) throw full;
    };
    await expect(streamModule(digest, [endless.url, spare.url], local, keep, () => {})).rejects.toBe(full);
    expect(spare.requests).toEqual([]);
  });
});
