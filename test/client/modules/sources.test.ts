import { describe, expect, it } from 'vitest';
import { fetchModule, moduleCandidates } from '../../../client/modules/sources.js';
import { sha256 } from '../../support/events.js';
import { deadServer, endlessServer, servingServer, statusServer } from '../../support/mock-http.js';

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
