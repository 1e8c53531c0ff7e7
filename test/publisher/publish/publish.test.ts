import { nsecEncode } from 'nostr-tools/nip19';
import { finalizeEvent, verifyEvent } from 'nostr-tools/pure';
import { describe, expect, it } from 'vitest';
import { type PublishOptions, publish } from '../../../publisher/publish/publish.js';
import { checkReach } from '../../../publisher/publish/reach.js';
import { tagValues } from '../../../shared/nostr/event.js';
import { account, now, sha256, sign } from '../../support/events.js';
import { blobRoutes, deadServer, mockHttp, servingServer, statusServer } from '../../support/mock-http.js';
import { type MockRelayBehaviour, mockRelay } from '../../support/mock-relay.js';
import { foreignModule, importingModule, kernelModule, trappingModule } from '../../support/modules.js';
import { testServer } from '../../support/server.js';

type Intercept = MockRelayBehaviour['intercept'];

const alice = account('alice');
const module = kernelModule();
const digest = sha256(module);

const quick = { retryMs: 1 };
const publishTo = (relays: { url: string }[], options: Partial<PublishOptions> = {}) =>
  publish({
    ...quick,
    module,
    key: alice.secretKey,
    bits: 10,
    relays: relays.map(({ url }) => url),
    ...options,
  });

const refusing =
  (kind: number, message: string): Intercept =>
  ([type, event], reply) =>
    type === 'EVENT' && event.kind === kind && reply('OK', event.id, false, message);

const closing =
  (kind: number): Intercept =>
  ([type, id, filter], reply) =>
    type === 'REQ' && filter.kinds?.includes(kind) && reply('CLOSED', id, 'error: the disk failed');

/** So that a second event could not have the first one's id by chance. */
async function nextSecond() {
  const start = now();
  await expect.poll(now, { timeout: 5000 }).toBeGreaterThan(start);
}

describe('publish', () => {
  it('writes the tags and the content, with one url for each server', async () => {
    const [a, b] = [await mockRelay(), await mockRelay()];
    const result = await publishTo([a, b], {
      label: 'Tiny',
      notes: '\ufeffOne.\r\nTwo.\r\n',
      spec: { digest: sha256('spec').toUpperCase(), url: 'https://example.org/spec' },
      source: { url: 'https://example.org/tiny.git', commit: 'abc1234' },
    });
    expect(result).toMatchObject({ status: 'published', game: 'tiny', digest, warnings: [] });
    expect(result.event.content).toBe('Tiny\n\nOne.\nTwo.');
    expect(result.event.tags).toEqual([
      ['game', 'tiny'],
      ['x', digest],
      ['abi', 'sashite.sanki.kernel-abi/1'],
      ['url', `${a.httpUrl}/${digest}.wasm`],
      ['url', `${b.httpUrl}/${digest}.wasm`],
      ['m', 'application/wasm'],
      ['size', String(module.length)],
      ['spec', sha256('spec'), 'https://example.org/spec'],
      ['source', 'https://example.org/tiny.git', 'abc1234'],
      ['nonce', expect.any(String), '10'],
    ]);
    for (const relay of [a, b]) {
      expect(relay.ofKind(3417)).toEqual([result.event]);
      expect(relay.events.map((event) => verifyEvent({ ...event }))).toEqual([true, true]);
    }
  });

  it('takes the game and the ABI of a module that it cannot ask', async () => {
    const options = { module: foreignModule(), game: 'go', abi: 'example.other-abi/7' };
    expect(await publishTo([await mockRelay()], options)).toMatchObject({ game: 'go', abi: options.abi });
  });

  it.each<[Partial<PublishOptions>, string, string]>([
    [{ module: Buffer.from('<html>'), game: 'go', abi: 'x' }, 'failed', 'not WebAssembly'],
    [{ module: importingModule() }, 'failed', 'imports env.now'],
    [{ module: foreignModule() }, 'failed', 'give --game and --abi'],
    [{ module: trappingModule() }, 'unavailable', 'no answer'],
    [{ game: 'chess' }, 'failed', 'its game is "tiny"'],
    [{ abi: 'other/1' }, 'usage', 'needs --game'],
    [{ label: 'a\nb' }, 'usage', 'one line'],
    [{ notes: 'x'.repeat(4097) }, 'usage', '4096 bytes'],
    [{ notes: 'a\u202eb' }, 'usage', 'U+202E'],
    [{ notes: 'a\ud800' }, 'usage', 'Unicode'],
    [{ notes: nsecEncode(account().secretKey) }, 'usage', 'secret key'],
    [{ spec: { digest: Buffer.from(alice.secretKey).toString('hex') } }, 'usage', 'secret key'],
    [{ source: { url: 'https://token@example.org', commit: 'a' } }, 'usage', 'user name or password'],
    [{ source: { url: 'https://example.org', commit: 'a'.repeat(20_000) } }, 'usage', '16 KiB'],
    [{ bits: 9 }, 'usage', 'from 10 to 40'],
    [{ key: undefined }, 'usage', '--key'],
  ])('refuses bad input before any server hears of it (%#)', async (options, kind, message) => {
    const relay = await mockRelay();
    await expect(publishTo([relay], options)).rejects.toMatchObject({
      kind,
      message: expect.stringContaining(message),
    });
    expect([relay.requests, relay.events]).toEqual([[], []]);
  });

  it.each([
    ['is dead', deadServer, 'did not take the module'],
    ['lies', () => servingServer('{}'), 'it sent other bytes'],
    ['answers anything with a page', () => servingServer('<html>'), 'name one with --server'],
    ['refuses the key', () => statusServer(403, { 'x-reason': 'closed' }), '--publisher npub1'],
    ['is no blob server', () => statusServer(404), 'name one with --server'],
  ])('sends no event if one server %s', async (_, start, message) => {
    const relay = await mockRelay();
    await expect(publishTo([relay], { servers: [relay.httpUrl, (await start()).url] })).rejects.toThrow(
      message,
    );
    expect(relay.events).toEqual([]);
  });

  it('signs upload tokens that read the same in both base64 alphabets', async () => {
    const tokens: unknown[] = [];
    const routes = blobRoutes(new Map());
    const server = await mockHttp((request, response) => {
      if (request.method !== 'GET') tokens.push(request.headers.authorization);
      routes(request, response);
    });
    await publishTo([await mockRelay()], { servers: [server.url] });
    expect(tokens).toEqual(Array(2).fill(expect.stringMatching(/^Nostr ([A-Za-z0-9]{4})+$/)));
  });

  it('mines what a relay announces, and refuses to mine less', async () => {
    const relay = await mockRelay({ limitation: { min_pow_difficulty: 30 } });
    for (const bits of [10, undefined])
      await expect(publishTo([relay], { bits })).rejects.toThrow('--bits 30');
    relay.limitation = { min_pow_difficulty: 22 };
    const stop = new AbortController();
    const onMining = (_: number, expected: number) =>
      stop.abort(new Error(`mining 2^${Math.log2(expected)}`));
    await expect(publishTo([relay], { bits: undefined, onMining, signal: stop.signal })).rejects.toThrow(
      '2^22',
    );
    expect(relay.ofKind(3417)).toEqual([]);
  });

  it.each([
    ['pow: committed target 10 is below the required minimum 24', 'failed', '--bits 24'],
    ['blocked: not on the list', 'failed', 'ask its operator to take kind 3417 from npub1'],
    ['rate-limited: slow down', 'unavailable', 'wait a minute'],
    ['invalid: created_at 1 is in the past', 'failed', "this computer's clock"],
  ])('says what to do about "%s"', async (refusal, kind, remedy) => {
    const relay = await mockRelay({ intercept: refusing(3417, refusal) });
    await expect(publishTo([relay])).rejects.toMatchObject({
      kind,
      message: expect.stringContaining(remedy),
    });
  });

  it('does not believe an OK without the event', async () => {
    const intercept: Intercept = ([type, event], reply) =>
      type === 'EVENT' && reply('OK', event.id, true, '');
    await expect(publishTo([await mockRelay({ intercept })])).rejects.toThrow('does not give it back');
  });
});

describe('a url that readers could not reach', () => {
  // Names are only resolved, by this table; nothing is connected to.
  const table: Record<string, string> = {
    'public.test': '11.0.0.1',
    'lan.test': '10.0.0.1',
    'me.test': '::1',
  };
  const resolve = async (name: string) => [table[name] ?? ''];
  const check = (url: string, relay: string, allowPrivate = false) =>
    checkReach([`http://${url}/x`], ['ws://localhost', `wss://${relay}`], { resolve, allowPrivate });

  it.each(['127.0.0.1:7777', 'localhost', '[::1]', 'me.test'])(
    'is refused: %s for a public relay',
    async (url) => {
      await expect(check(url, 'public.test', true)).rejects.toThrow('is a loopback address');
      await check(url, 'lan.test');
    },
  );

  it("is refused for the operator's own public relay, reached over loopback", async () => {
    const relay = await testServer({ publicUrl: 'https://public.test' });
    const options = { module, key: alice.secretKey, relays: [relay.relayUrl], resolve };
    await expect(publish(options)).rejects.toThrow('use --server https://public.test');
  });

  it('may be private only if the user says so', async () => {
    await expect(check('lan.test', 'public.test')).rejects.toThrow('is a private address');
    await check('lan.test', 'public.test', true);
    await check('public.test', 'public.test');
  });
});

describe('a second run', () => {
  it('gives the relays that lack it the event that another took', async () => {
    const [a, b] = [await mockRelay({ intercept: refusing(3417, 'error: full') }), await mockRelay()];
    await expect(publishTo([a, b])).rejects.toThrow(`is on ${b.url}`);
    a.intercept = undefined;
    await nextSecond();
    const { status, event } = await publishTo([a, b]);
    expect([status, a.ofKind(3417), b.ofKind(3417)]).toEqual(['already-published', [event], [event]]);
    expect(a.ofKind(10063)).toHaveLength(1);
  });

  it('makes no event while the relay that may hold one cannot be read', async () => {
    const [a, b] = [await mockRelay(), await mockRelay()];
    await publishTo([a]);
    a.intercept = closing(3417);
    await expect(publishTo([a, b])).rejects.toThrow('every relay must first say');
    expect(b.events).toEqual([]);
  });

  it.each([
    ['is not needed if only the OK was lost', false],
    ['finds the event whose OK and read-back were both lost', true],
  ])('%s', async (_, staysDown) => {
    const relay = await mockRelay();
    relay.intercept = ([type, event], __, socket) => {
      const arrives = type === 'EVENT' && event.kind === 3417;
      if (arrives) relay.events.push(event);
      if (!arrives && !(staysDown && relay.ofKind(3417).length > 0)) return false;
      socket.terminate();
      return true;
    };
    const first = await publishTo([relay]).then(
      ({ status }) => status,
      ({ kind }) => kind,
    );
    expect(first).toBe(staysDown ? 'unavailable' : 'published');
    relay.intercept = undefined;
    await nextSecond();
    expect(relay.ofKind(3417)).toEqual([(await publishTo([relay])).event]);
  });

  it('keeps the event when the servers change, and says so', async () => {
    const [a, b] = [await mockRelay(), await mockRelay()];
    const first = await publishTo([a], { label: 'Tiny' });
    const second = await publishTo([a, b]);
    expect(second).toMatchObject({
      id: first.id,
      warnings: [expect.stringContaining(`no url tag for ${b.httpUrl}`)],
    });
    expect(b.blobs.has(digest)).toBe(true);
  });

  it('makes a second event with other details only when told to, and then only one', async () => {
    const relay = await mockRelay();
    await publishTo([relay], { label: 'Tiny' });
    await expect(publishTo([relay], { label: 'Tinier' })).rejects.toThrow('differs in: content');
    const { id } = await publishTo([relay], { label: 'Tinier', again: true });
    const third = await publishTo([relay], { label: 'Tinier', again: true });
    expect([third.id, third.status, relay.ofKind(3417).length]).toEqual([id, 'already-published', 2]);
  });

  it('does not take a forgery for an earlier event', async () => {
    const { event } = await publishTo([await mockRelay()]);
    const relay = await mockRelay({ events: [{ ...event, sig: '1'.repeat(128) }] });
    expect((await publishTo([relay])).status).toBe('published');
  });
});

describe("the publisher's server list", () => {
  const list = (created_at: number, ...tags: string[][]) => sign(alice, { kind: 10063, created_at, tags });

  it('grows from the newest version on any relay, even one dated ahead', async () => {
    const newest = list(now() + 60, ['server', 'https://kept.test/'], ['client', 'other']);
    const a = await mockRelay({ events: [list(now() - 60, ['server', 'https://dropped.test'])] });
    const b = await mockRelay({ events: [newest] });
    await publishTo([a, b], { servers: [a.httpUrl] });
    const expected = { created_at: newest.created_at + 1, tags: [...newest.tags, ['server', a.httpUrl]] };
    for (const relay of [a, b]) expect(relay.ofKind(10063).at(-1)).toMatchObject(expected);
  });

  it('is left alone while a relay cannot be read, and finished by the next run', async () => {
    const old = list(now() - 60, ['server', 'https://kept.test']);
    const [a, b] = [await mockRelay(), await mockRelay({ events: [old], intercept: closing(10063) })];
    await expect(publishTo([a, b])).rejects.toThrow('The server list was left as it is');
    expect([a.ofKind(10063), b.ofKind(10063)]).toEqual([[], [old]]);
    b.intercept = undefined;
    await publishTo([a, b]);
    expect(a.ofKind(10063).map((event) => tagValues(event, 'server'))).toEqual([
      ['https://kept.test', a.httpUrl, b.httpUrl],
    ]);
    expect(a.ofKind(3417)).toHaveLength(1);
  });

  it('is left alone when it arrives damaged', async () => {
    const relay = await mockRelay({ events: [{ ...list(now()), content: 'damaged' }] });
    await expect(publishTo([relay])).rejects.toThrow('damaged or forged');
    expect(relay.ofKind(10063)).toHaveLength(1);
  });

  it('is only a warning on a relay that does not take its kind', async () => {
    const relay = await mockRelay({ intercept: refusing(10063, 'blocked: only kind 3417') });
    expect((await publishTo([relay])).warnings).toEqual([expect.stringContaining('only kind 3417')]);
  });
});

describe('an outside signer', () => {
  async function handOut() {
    const relay = await mockRelay();
    const result = await publishTo([relay], {
      key: account('uploader').secretKey,
      unsignedFor: alice.pubkey,
    });
    const takeBack = (changes = {}, options = {}) => {
      const signedEvent = finalizeEvent({ ...result.event, ...changes }, alice.secretKey);
      return publish({ module, relays: [relay.url], signedEvent, ...options });
    };
    return { relay, result, takeBack };
  }

  it('gets the mined event, and the signed one is published', async () => {
    const { relay, result, takeBack } = await handOut();
    expect(result).toMatchObject({ status: 'unsigned', warnings: [expect.stringContaining('10063')] });
    expect([relay.events, 'sig' in result.event]).toEqual([[], false]);
    expect(await takeBack()).toMatchObject({ status: 'published', id: result.id });
    expect(await takeBack()).toMatchObject({ status: 'already-published', id: result.id });
    expect(relay.events).toHaveLength(1);
  });

  it('is not followed if the work is lost, the module differs or a url has died', async () => {
    const { relay, result, takeBack } = await handOut();
    await expect(takeBack({ tags: [...result.event.tags.slice(0, -1), ['nonce', '0']] })).rejects.toThrow(
      'must keep',
    );
    await expect(takeBack({}, { module: foreignModule() })).rejects.toThrow(`names the module ${digest}`);
    await expect(takeBack({}, { label: 'late' })).rejects.toThrow('leave out label');
    const signedEvent = { ...sign(alice, result.event), content: 'edited' };
    await expect(takeBack({}, { signedEvent })).rejects.toThrow('changed after');
    relay.blobs.clear();
    await expect(takeBack()).rejects.toThrow('does not serve the module');
    expect(relay.events).toEqual([]);
  });
});
