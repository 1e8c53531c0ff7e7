import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { mirrorExtension } from '../../../../server/mirror.js';
import { History, MAX_SAMPLES } from '../../../../server/pages/catalogue/history.js';
import { plot } from '../../../../server/pages/catalogue/plot.js';
import { createPlaces, MAX_OPEN_VISITS_PER_ADDRESS } from '../../../../server/pages/places.js';
import { Failure } from '../../../../shared/failure.js';
import { ruleSystem, sign } from '../../../support/events.js';
import { signedGame } from '../../../support/game.js';
import { catalogueServer, commandsIn, PUBLISHER } from '../support.js';

const event = ruleSystem(PUBLISHER);

it.each([undefined, 'relay', 'blossom'] as const)('answers at / with only=%s', async (only) => {
  const server = await catalogueServer({ only });
  await server.keep([event]);
  for (const method of ['GET', 'HEAD']) {
    const { status, headers } = await server.get('/', { method });
    expect([status, headers.get('Vary'), headers.get('Access-Control-Allow-Origin')]).toEqual([
      200,
      'Accept',
      '*',
    ]);
    expect(headers.get('Content-Security-Policy')).toMatch(/^default-src 'none'; script-src 'self';/);
  }
  const expected = {
    relay: 'holds no modules',
    blossom: 'keeps blobs alone',
    both: 'does not hold the module',
  };
  expect((await server.get(`/rules/${event.id}`)).text).toContain(expected[only ?? 'both']);
  const { text } = await server.get('/status');
  expect([text.includes('1 event'), text.includes('0 blobs')]).toEqual([
    only !== 'blossom',
    only !== 'relay',
  ]);
});

it("works under the public URL's path, whether or not the proxy strips it", async () => {
  const server = await catalogueServer({ publicUrl: 'https://example.org/nostr' });
  await server.keep([event]);
  for (const path of ['/', '/nostr', '/nostr/']) {
    const links = [...(await server.get(path)).body.matchAll(/(?:href|src|action)="(\/[^"]*)"/g)];
    expect(links.length).toBeGreaterThan(8);
    for (const link of new Set(links.map((match) => match[1] ?? ''))) {
      expect([link.startsWith('/nostr/'), (await server.get(link)).status], link).toEqual([true, 200]);
    }
  }
  expect(commandsIn((await server.get(`/rules/${event.id}`)).body)[0]).toContain(
    '--relay wss://example.org/nostr',
  );
});

it('lets a command add a link, and a browser reuse an asset', async () => {
  const server = await catalogueServer({ navigation: [{ path: '/extra', label: 'Extra' }] });
  expect((await server.get('/status')).body).toMatch(/<a href="\/extra"[^>]*>Extra</);
  const { headers } = await server.get('/assets/site.css');
  const again = await server.get('/assets/site.css', {
    headers: { 'If-None-Match': headers.get('ETag') ?? '' },
  });
  expect([headers.get('Content-Encoding'), again.status]).toEqual(['gzip', 304]);
});

describe('while a store is away', () => {
  const away = () => new Failure('unavailable', 'no route to db.internal');

  it('says 503, never "empty" or "not found", and keeps the cause to the log', async () => {
    const logger = vi.fn();
    const server = await catalogueServer({ logger });
    const { log } = server.backend.stores;
    vi.spyOn(log, 'head').mockRejectedValue(away());
    for (const path of ['/', '/games', `/rules/${event.id}`, `/games/${event.id}`, '/status']) {
      const { status, headers, text } = await server.get(path);
      expect([status, headers.get('Retry-After')], path).toEqual([503, '5']);
      expect(text).toMatch(/The store did not answer|Not ready: the event store is unavailable/);
      expect(text).not.toContain('db.internal');
    }
    expect(logger).toHaveBeenCalledWith('error', expect.any(String), { cause: 'no route to db.internal' });
    expect((await server.get('/', { method: 'HEAD' })).status).toBe(200);
  });

  it('does not blame a game for a fault in the middle of reading it', async () => {
    const server = await catalogueServer();
    const { events, session } = signedGame();
    await server.keep(events);
    const { log } = server.backend.stores;
    const scan = log.scan.bind(log);
    vi.spyOn(log, 'scan').mockImplementation((filter, upTo) => {
      if (filter.kinds?.has(3423)) throw away();
      return scan(filter, upTo);
    });
    expect((await server.get(`/games/${session.id}`)).status).toBe(503);
  });

  it('lets no more than a few pages wait on it', async () => {
    const server = await catalogueServer();
    let wake = (_head: number) => {};
    const silence = new Promise<number>((resolve) => {
      wake = resolve;
    });
    const head = vi.spyOn(server.backend.stores.log, 'head').mockReturnValue(silence);
    const visits = Array.from({ length: MAX_OPEN_VISITS_PER_ADDRESS + 1 }, () => server.get('/games'));
    expect(await Promise.race(visits)).toMatchObject({ status: 503, text: expect.stringContaining('Busy') });
    head.mockRestore();
    wake(0);
    const served = (await Promise.all(visits)).filter(({ status }) => status === 200);
    expect(served).toHaveLength(MAX_OPEN_VISITS_PER_ADDRESS);
    expect((await server.get('/games')).status).toBe(200);
  });
});

it('gives a newcomer the place of an address that holds more than its share', () => {
  const places = createPlaces();
  const ended: string[] = [];
  const enter = (address: string, sinceMs = performance.now()) =>
    places.hold({ sinceMs, giveWay: () => ended.push(address) }, address);
  for (let visit = 0; visit < MAX_OPEN_VISITS_PER_ADDRESS; visit++)
    expect(enter('a') && enter('b')).toBe(true);
  for (let visitor = 0; visitor < 14; visitor++) expect(enter(`${visitor}`)).toBe(true);
  expect([ended.join(''), enter('one too many')]).toEqual(['ab'.repeat(7), false]);
});

describe('the status page', () => {
  it('counts traffic, refusals by reason, storage and mirror lag', async () => {
    const source = await catalogueServer();
    const mirror = mirrorExtension({ sources: [source.relayUrl], selection: {} });
    const server = await catalogueServer({ extensions: [mirror.extension], mirrorStatus: mirror.status });
    const client = await server.connect();
    const unmined = sign(PUBLISHER, { kind: 3417, tags: event.tags.slice(0, 3) });
    const altered = { ...sign(PUBLISHER, { kind: 7 }), content: '+' };
    for (const one of [sign(PUBLISHER), event, unmined, altered]) await client.publish(one);
    await server.get('/upload', { method: 'PUT', body: 'x' });
    await vi.waitUntil(() => mirror.status()[0]?.state === 'live', { timeout: 30_000 });
    const { text } = await server.get('/status');
    const figures = ['Relay connections 1 open', 'Events accepted 2 ', 'pow 1 ', 'invalid 1 ', 'HTTP 401 1 '];
    for (const figure of [...figures, '2 events', `${source.relayUrl} 0 s live`])
      expect(text).toContain(figure);
  });

  it('remembers a bounded history, with gaps where a store was away', async () => {
    const { backend } = await catalogueServer();
    const history = new History(backend);
    onTestFinished(() => history.stop());
    for (let sample = 0; sample < MAX_SAMPLES + 5; sample++) await history.record();
    await history.measureStorage();
    vi.spyOn(backend.stores.log, 'usage').mockRejectedValueOnce(new Error('away'));
    await history.record();
    await history.record();
    expect(history.samples).toHaveLength(MAX_SAMPLES);
    expect(history.samples.slice(-2).map(({ storage }) => storage?.events)).toEqual([undefined, 0]);
  });

  it('draws from zero to the peak, and breaks the line at a gap', () => {
    const points = [0, 10, undefined, 5, 5].map((value, index) => ({ atMs: 1000 * index, value }));
    const drawn = String(plot({ title: '', figure: '', remark: '', points, format: String }));
    const lines = [...drawn.matchAll(/<polyline points="([^"]*)"/g)].map((match) => match[1]);
    expect(lines).toEqual(['0.0,58.0 75.0,2.0', '225.0,30.0 300.0,30.0']);
    expect(drawn).toContain('last 4 s: peak 10');
  });
});
