import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { npubEncode } from 'nostr-tools/nip19';
import { getToken } from 'nostr-tools/nip98';
import { finalizeEvent } from 'nostr-tools/pure';
import { describe, expect, it, vi } from 'vitest';
import type { BackendOptions } from '../../../server/parts.js';
import { rulekeep } from '../../support/command.js';
import { type Account, account, mine, now, ruleSystem, sha256, sign } from '../../support/events.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testClock, testServer } from '../../support/server.js';
import { nostrHeader, putBlob } from '../../support/tokens.js';

const [admin, user, other] = ['admin', 'user', 'other'].map((name) => account(name));
const RPC = 'application/nostr+json+rpc';

async function managedServer(options: Partial<BackendOptions> = {}) {
  const server = await testServer({ admins: [admin.pubkey], ...options });
  const post = (body: string, authorization = '', type = RPC) =>
    fetch(server.httpUrl, {
      method: 'POST',
      body,
      headers: { 'Content-Type': type, Authorization: authorization },
    });
  // The token is made by nostr-tools, as other people's panels make it.
  const call = async (method: string, ...params: unknown[]) => {
    const signer = (template: never) => finalizeEvent(template, admin.secretKey);
    const token = await getToken(`${server.relayUrl}/`, 'POST', signer, true, { method, params });
    return (await post(JSON.stringify({ method, params }), token)).json();
  };
  const upload = (who: Account, body: string) => putBlob(server.httpUrl, who, body);
  return { ...server, post, call, upload, relay: await server.connect() };
}

describe('NIP-98', () => {
  it('answers 401 to every token but a true one from an administrator, and changes nothing', async () => {
    const { post, httpUrl, call } = await managedServer();
    const body = JSON.stringify({ method: 'banpubkey', params: [user.pubkey] });
    const token = (change = {}, tags = {}, who = admin) =>
      sign(who, {
        kind: 27_235,
        tags: Object.entries({ u: httpUrl, method: 'POST', payload: sha256(body), ...tags }),
        ...change,
      });
    const bad = [
      token({}, {}, user),
      token({ kind: 24_242 }),
      token({ created_at: now() - 200 }),
      token({ created_at: now() + 200 }),
      token({}, { u: 'https://elsewhere.example' }),
      token({}, { method: 'GET' }),
      token({}, { payload: sha256('another body') }),
      token({
        tags: [
          ['u', httpUrl],
          ['method', 'POST'],
        ],
      }),
      { ...token(), sig: sign(admin).sig },
      { ...token({}, {}, user), pubkey: admin.pubkey },
    ].map((event) => nostrHeader(event));
    for (const header of [...bad, '', 'Nostr !', 'Bearer x', 'Nostr e30'])
      expect((await post(body, header)).status).toBe(401);
    expect((await post(body, nostrHeader(token()), 'application/json')).status).toBe(415);
    expect(await call('listbannedpubkeys')).toEqual({ result: [] });
    expect(await (await post(body, nostrHeader(token()))).json()).toEqual({ result: true });
  });

  it('is listed in NIP-11 only when there is an administrator', async () => {
    const nips = async ({ httpUrl }: { httpUrl: string }) =>
      (await (await fetch(httpUrl, { headers: { Accept: 'application/nostr+json' } })).json()).supported_nips;
    expect(await nips(await managedServer())).toContain(86);
    expect(await nips(await testServer())).not.toContain(86);
  });
});

describe('NIP-86', () => {
  it('bans a key at once and across a restart, and removes nothing of it', async () => {
    const first = await managedServer();
    const rules = ruleSystem(user);
    await first.relay.publishAll([rules]);
    await first.upload(user, 'before');
    expect(await first.call('banpubkey', user.pubkey, 'spam\n"')).toEqual({ result: true });
    expect((await first.relay.publish(sign(user))).message).toBe('blocked: the operator has banned this key');
    await first.close();

    const { relay, call, upload, httpUrl } = await managedServer({ data: first.data });
    expect([(await relay.publish(sign(user))).ok, (await upload(user, 'after')).status]).toEqual([
      false,
      403,
    ]);
    expect(await call('listbannedpubkeys')).toEqual({ result: [{ pubkey: user.pubkey, reason: 'spam\n"' }] });
    expect(await relay.query({})).toEqual([rules]);
    expect(await (await fetch(`${httpUrl}/${sha256('before')}`)).text()).toBe('before');
    await call('unbanpubkey', user.pubkey);
    await relay.publishAll([sign(user)]);
  });

  it('adds to a write allow-list, and leaves an open relay open', async () => {
    const { relay, call } = await managedServer({ writers: [other.pubkey] });
    await relay.publishAll([sign(other), sign(admin)]);
    expect((await relay.publish(sign(user))).message).toMatch(/^restricted: only keys/);
    await call('allowpubkey', user.pubkey);
    await relay.publishAll([sign(user)]);
    await call('unallowpubkey', user.pubkey);
    expect((await relay.publish(sign(user, { content: 'again' }))).ok).toBe(false);

    const open = await managedServer();
    await open.call('allowpubkey', other.pubkey);
    await open.relay.publishAll([sign(user)]);
  });

  it('refuses a change that would have no effect, with the cause', async () => {
    const closed = await managedServer({ writers: [other.pubkey], publishers: [user.pubkey] });
    const archive = await managedServer({ role: 'archive' });
    const answers = [
      [await closed.call('unallowpubkey', other.pubkey), /the settings name this key/],
      [await closed.call('unallowpubkey', user.pubkey), /the settings name this key/],
      [await closed.call('allowkind', 7425), /no client may store/],
      [await closed.call('disallowkind', 62), /NIP-62/],
      [await archive.call('unallowpubkey', user.pubkey), /every key may write/],
      [await archive.call('allowkind', 3423), /an archive takes no/],
    ] as const;
    for (const [answer, reason] of answers) expect(answer.error).toMatch(reason);
    expect(await closed.call('listchanges')).toEqual({ result: [] });
  });

  it('serves an event again, by whichever method it was withheld', async () => {
    const { relay, call } = await managedServer();
    const note = sign(user);
    await relay.publishAll([note]);
    await call('withholdblob', note.id);
    await call('unbanevent', note.id);
    expect(await relay.query({})).toEqual([note]);
  });

  it.each([[undefined], [[1]]])('allows and disallows kinds (--kinds %j)', async (kinds) => {
    const { relay, call } = await managedServer({ kinds });
    await call('disallowkind', 1);
    await call('allowkind', 7);
    expect((await relay.publish(sign(user))).message).toBe('blocked: this relay takes no kind 1');
    await relay.publishAll([sign(user, { kind: 7 })]);
    expect((await relay.publish(sign(user, { kind: 9 }))).ok).toBe(kinds === undefined);
    expect([await call('listallowedkinds'), await call('listdisallowedkinds')]).toEqual([
      { result: [7] },
      { result: [1] },
    ]);
    await call('allowkind', 1);
    await relay.publishAll([sign(user)]);
  });

  it('blocks an address, drops its connections, and lets the administrator undo it from there', async () => {
    const server = await managedServer({ trustProxy: ['127.0.0.1'] });
    const elsewhere = await server.connect({ 'X-Forwarded-For': '192.0.2.1' });
    await server.call('blockip', '127.0.0.1');
    await server.relay.closed;
    await expect(server.connect()).rejects.toThrow('403');
    const statusOf = async (path: string) => (await fetch(server.httpUrl + path)).status;
    expect([await statusOf(`/${sha256('x')}`), await statusOf('/readyz')]).toEqual([403, 200]);
    await elsewhere.publishAll([sign(user)]);
    await server.call('blockip', '2001:db8::7', 'scraper');
    await server.call('unblockip', '127.0.0.1');
    await server.connect();
    expect(await server.call('listblockedips')).toEqual({
      result: [{ ip: '2001:db8::/64', reason: 'scraper' }],
    });
    await expect(server.connect({ 'X-Forwarded-For': '2001:db8::8' })).rejects.toThrow('403');
  });

  it('withholds a blob and an event, reversibly and on the record', async () => {
    const logger = vi.fn();
    const { relay, call, upload, httpUrl } = await managedServer({ logger });
    const [rules, note] = [ruleSystem(user), sign(user, { created_at: 1 })];
    await relay.publishAll([rules, note]);
    await upload(user, 'bytes');
    const get = () => fetch(`${httpUrl}/${sha256('bytes')}`);
    expect((await get()).status).toBe(200);
    await call('withholdblob', sha256('bytes'), 'order 7');
    await call('banevent', rules.id, 'order 7');
    expect([(await get()).status, await relay.query({ limit: 1 }), await relay.count({})]).toEqual([
      451,
      [note],
      1,
    ]);

    await call('releaseblob', sha256('bytes'));
    await call('unbanevent', rules.id);
    expect([await (await get()).text(), await relay.query({})]).toEqual(['bytes', [rules, note]]);
    const record = { admin: admin.pubkey, method: 'withholdblob', value: sha256('bytes'), reason: 'order 7' };
    expect(logger).toHaveBeenCalledWith('info', expect.any(String), record);
    const { result } = await call('listchanges');
    expect([result.length, result[0]]).toEqual([4, { ...record, time: expect.stringMatching(/^20/) }]);
  });

  it('closes a query that a withheld ply would match, and no other', async () => {
    const { relay, call } = await managedServer({ limits: { maxPastSeconds: 600 } });
    const ply = (game: string, content: string) =>
      mine(user, { kind: 3423, content, tags: [['e', sha256(game)]] });
    const plies = [ply('a', '1'), ply('a', '2'), ply('b', '1')];
    await relay.publishAll(plies);
    await call('banevent', plies[0].id);
    const reread = (game: string) => ({ kinds: [3423, 3425], '#e': [sha256(game)] });
    await expect(relay.query(reread('a'))).rejects.toThrow(/^restricted: /);
    await expect(relay.count(reread('a'))).rejects.toThrow(/^restricted: /);
    expect(await relay.query(reread('b'))).toEqual([plies[2]]);
    await call('allowevent', plies[0].id);
    expect(await relay.query(reread('a'))).toHaveLength(2);
  });

  it('holds on another server of the same store', async () => {
    const first = await managedServer();
    const second = await managedServer({ data: first.data });
    await first.call('banpubkey', user.pubkey);
    await expect
      .poll(async () => (await second.relay.publish(sign(user, { kind: 20_000 }))).ok, { timeout: 20_000 })
      .toBe(false);
  });

  it('names what is wrong with a call', async () => {
    const { call } = await managedServer();
    const errors = [
      [await call('banpubky', user.pubkey), /did you mean "banpubkey"/],
      [await call('constructor'), /no method/],
      [await call('banpubkey'), /takes what it applies to/],
      [await call('banpubkey', 'abc'), /64 hex/],
      [await call('banpubkey', user.pubkey, {}), /a reason is a text/],
      [await call('banpubkey', user.pubkey, 'x'.repeat(20_000)), /at most 16384 bytes/],
      [await call('allowkind', 70_000), /0 to 65535/],
      [await call('blockip', '10.0.0.0/8'), /one address/],
    ] as const;
    for (const [answer, reason] of errors)
      expect(answer).toEqual({ result: null, error: expect.stringMatching(reason) });
  });

  it('is driven by the admin command', async () => {
    const { relayUrl } = await managedServer();
    const keyFile = (who: Account) => {
      const path = join(scratchDirectory(), 'key');
      writeFileSync(path, Buffer.from(who.secretKey).toString('hex'));
      return path;
    };
    const run = (who: Account, ...words: string[]) =>
      rulekeep(['admin', ...words, '--relay', relayUrl, '--key', keyFile(who)]);
    expect(await run(admin, 'banpubkey', user.pubkey, 'sends', 'spam\u001b[2J')).toMatchObject({
      code: 0,
      stdout: 'done\n',
    });
    expect((await run(admin, 'listbannedpubkeys')).stdout).toBe(
      `${npubEncode(user.pubkey)}  sends spam\\u001b[2J\n`,
    );
    expect(await run(user, 'unbanpubkey', user.pubkey)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--admin'),
    });
  });
});

describe('monitoring', () => {
  it('counts traffic, refusals and storage', async () => {
    const server = await testServer({ clock: testClock().clock });
    const relay = await server.connect();
    await relay.publishAll([sign(user, { created_at: 1 }), sign(user, { created_at: 1 })]);
    await relay.publish(sign(user, { kind: 3417 }));
    await fetch(`${server.httpUrl}/${sha256('absent')}`);
    const lines = (await (await fetch(`${server.httpUrl}/metrics`)).text()).split('\n');
    expect(lines).toEqual(
      expect.arrayContaining([
        '# TYPE rulekeep_refusals_total counter',
        'rulekeep_refusals_total{reason="pow"} 1',
        'rulekeep_events_accepted_total 1',
        'rulekeep_events_duplicate_total 1',
        'rulekeep_connections 1',
        'rulekeep_stored_events 1',
        'rulekeep_http_responses_total{status="404"} 1',
        'rulekeep_ready 1',
      ]),
    );
  });

  it('is alive but not ready while a store fails, and never answers a query with nothing', async () => {
    const server = await testServer();
    const relay = await server.connect();
    const head = vi.spyOn(server.backend.stores.log, 'head').mockRejectedValue(new Error('secret detail'));
    const get = async (path: string) => {
      const response = await fetch(server.httpUrl + path);
      return [response.status, await response.text()];
    };
    expect(await get('/readyz')).toEqual([503, 'the event store is unavailable\n']);
    expect(await get('/healthz')).toEqual([200, 'ok\n']);
    expect((await get('/metrics'))[1]).toContain('\nrulekeep_ready 0\n');
    await expect(relay.query({})).rejects.toThrow('error: the event store is unavailable');
    head.mockRestore();
    await expect.poll(() => get('/readyz'), { timeout: 20_000 }).toEqual([200, 'ready\n']);
  });
});
