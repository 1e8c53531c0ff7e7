import fc from 'fast-check';
import { expect, it } from 'vitest';
import type { EventTemplate } from '../../../shared/nostr/event.js';
import { now, sha256, sign } from '../../support/events.js';
import { uploadTags } from '../../support/tokens.js';
import { alice, bob, header, outcome, serveBlobs } from '../support.js';

const tags = uploadTags(sha256('a'));
const without = (name: string) => tags.filter((tag) => tag[0] !== name);
const token = (template: Partial<EventTemplate> = {}) => sign(alice, { kind: 24_242, tags, ...template });

async function serve() {
  const nowSeconds = now();
  const server = await serveBlobs({
    clock: () => nowSeconds * 1000,
    publicUrl: () => 'https://blobs.example:8443',
  });
  await server.store.put(Buffer.from('a'));
  const send = async (authorization: string) => outcome(await server.upload('a', { authorization }));
  return { ...server, nowSeconds, send };
}

it('answers a missing token with 401, so that the client signs', async () => {
  const { url } = await serve();
  const response = await fetch(`${url}/upload`, { method: 'PUT', body: 'a' });
  expect([response.status, response.headers.get('www-authenticate')]).toEqual([401, 'Nostr']);
});

it('accepts both base64 alphabets, padded or not, and a token used again', async () => {
  const { send } = await serve();
  for (const content of ['???>>>~~~', '???>>>~~~a', '???>>>~~~ab']) {
    const standard = Buffer.from(JSON.stringify(token({ content }))).toString('base64');
    const urlSafe = standard.replaceAll('+', '-').replaceAll('/', '_');
    expect(urlSafe).not.toBe(standard);
    for (const text of [standard, urlSafe]) {
      expect([await send(`Nostr ${text}`), await send(`nostr  ${text.replace(/=+$/, '')}`)]).toEqual([
        '200',
        '200',
      ]);
    }
  }
});

it('allows a clock that is a little fast, and says why beyond that', async () => {
  const { send, nowSeconds } = await serve();
  for (const ahead of [-86_400, 7, 60])
    expect(await send(header(token({ created_at: nowSeconds + ahead })))).toBe('200');
  expect(await send(header(token({ created_at: nowSeconds + 61 })))).toMatch(
    /^401 .*61 s in the future.*clock/,
  );
});

it('compares server tags by host name', async () => {
  const { send } = await serve();
  const sendFor = (...servers: string[]) =>
    send(header(token({ tags: [...tags, ...servers.map((name) => ['server', name])] })));
  for (const name of ['blobs.example', 'BLOBS.example:8443', 'https://blobs.example/']) {
    expect(await sendFor('other.example', name)).toBe('200');
  }
  for (const name of ['127.0.0.1', 'blobs.example.org', 'https://blobs.example@other.example', '']) {
    expect(await sendFor(name)).toBe('401 the token is for other servers than blobs.example');
  }
});

it('names what is wrong with a token', async () => {
  const { send, nowSeconds } = await serve();
  for (const [authorization, reason] of [
    ['Bearer abc', /must be "Nostr"/],
    ['Nostr abc', /not base64 of JSON/],
    [header(null), /no event/],
    [header(token({ kind: 27_235 })), /kind 24242/],
    [header(token({ tags: without('expiration') })), /expiration tag/],
    [header(token({ tags: [...without('expiration'), ['expiration', 'never']] })), /expiration tag/],
    [
      header(token({ tags: [...without('expiration'), ['expiration', String(nowSeconds)]] })),
      /expired 0 s ago/,
    ],
    [header(token({ tags: [...without('t'), ['t', 'get']] })), /t tag/],
    [header(token({ tags: without('x') })), /x tag/],
    [header({ ...token(), content: 'changed' }), /id is not the hash/],
    [header({ ...token(), sig: sign(bob).sig }), /signature/],
  ] as const) {
    expect(await send(authorization)).toMatch(new RegExp(`^401 .*${reason.source}`));
  }
});

it('answers every generated bad token with 401', async () => {
  const { send } = await serve();
  const good = token();
  const hex = (length: number) =>
    fc.oneof(
      fc.constantFrom('0', 'f').map((digit) => digit.repeat(length)),
      fc.stringMatching(new RegExp(`^[0-9a-f]{${length}}$`)),
    );
  const tag = fc.tuple(fc.constantFrom('server', 'expiration', 'x', 't'), fc.string({ unit: 'binary' }));
  const authorization = fc.oneof(
    fc.string().map((text) => `Nostr ${text}`),
    fc.jsonValue().map(header),
    fc
      .tuple(
        fc.constantFrom(...Object.keys(good)),
        fc.jsonValue().filter((value) => value !== ''),
      )
      .map(([key, value]) => header({ ...good, [key]: value })),
    fc.array(tag).map((extra) => header(token({ tags: [...extra, ...without('x')] }))),
    fc.tuple(hex(64), hex(128)).map(([pubkey, sig]) =>
      header({
        ...good,
        pubkey,
        sig,
        id: sha256(JSON.stringify([0, pubkey, good.created_at, good.kind, tags, ''])),
      }),
    ),
  );
  await fc.assert(
    fc.asyncProperty(authorization, async (text) => void expect(await send(text)).toMatch(/^401 ./)),
    { seed: 3, numRuns: 300 },
  );
});
