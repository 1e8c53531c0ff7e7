// Tries each released route of `serve`: the relay, Blossom, the catalogue and the operator's.
import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { serveCommand } from '../../support/command.js';
import { account, now, ruleSystem, ruleSystemTags, sha256, sign } from '../../support/events.js';
import { signedGame } from '../../support/game.js';
import { mockRelay } from '../../support/mock-relay.js';
import { scratchDirectory } from '../../support/scratch.js';
import { connect, type TestClient } from '../../support/socket.js';
import { jsonLines } from '../command-output.js';
import { manage, relayInformation, upload, uploadToken } from '../signed-requests.js';
import { EXAMPLE_MODULE } from './example-module.js';
import { expectMembers } from './members.js';
import { expectMetrics } from './metrics.js';

const NIPS = [1, 9, 11, 13, 40, 42, 45, 50, 62, 67, 70, 77, 86, 98];
const operator = account('operator');

/** Gives the body. `request` is a method and a path. */
export async function expectRoute(
  httpUrl: string,
  request: string,
  status: number,
  type = '',
  init?: RequestInit,
) {
  const [method, path] = request.split(' ');
  const response = await fetch(httpUrl + path, { ...init, method, redirect: 'manual' });
  expect.soft(response.status, request).toBe(status);
  if (type) expect.soft(response.headers.get('Content-Type')?.split(';')[0], request).toBe(type);
  return response.text();
}

async function expectRelay(client: TestClient, httpUrl: string) {
  const note = sign(operator);
  expect(await client.publish(note)).toMatchObject({ ok: true });
  expect((await client.publish({ ...sign(operator, { kind: 7 }), content: 'forged' })).message).toMatch(
    /^invalid:/,
  );
  expect(await client.query({ ids: [note.id] })).toEqual([note]);
  expect(await client.count({ ids: [note.id] })).toBe(1);
  expect(await client.logIn(operator)).toMatchObject({ ok: true });
  client.send('NEG-OPEN', 'sync', { kinds: [1] }, '6100000200');
  expect((await client.take(([verb, id]) => id === 'sync' || verb === 'NOTICE'))[0]).toBe('NEG-MSG');

  const information = await relayInformation(httpUrl);
  expectMembers('NIP-11', information);
  expect.soft(information.supported_nips).toEqual(expect.arrayContaining(NIPS));
  await expectRoute(httpUrl, 'OPTIONS /', 204);
}

async function expectBlossom(httpUrl: string, module: Buffer) {
  const digest = sha256(module);
  const headers = uploadToken(operator, module);
  const sized = { ...headers, 'X-SHA-256': digest, 'X-Content-Length': String(module.length) };
  const json = async (request: string, status: number, init?: RequestInit) =>
    JSON.parse(await expectRoute(httpUrl, request, status, 'application/json', init));
  await expectRoute(httpUrl, 'OPTIONS /upload', 204);
  await expectRoute(httpUrl, 'HEAD /upload', 200, '', { headers: sized });
  await expectRoute(httpUrl, 'PUT /upload', 401, '', { body: 'no token' });
  expectMembers('descriptor', await json('PUT /upload', 201, { headers, body: Buffer.from(module) }));
  expect((await upload(httpUrl, operator, module)).status).toBe(200);
  const body = JSON.stringify({ url: `${httpUrl}/${digest}.wasm` });
  expectMembers('descriptor', await json('PUT /mirror', 200, { headers, body }));
  const list = `GET /list/${operator.pubkey}`;
  expectMembers('descriptor', (await json(`${list}?limit=1`, 200))[0]);
  for (const query of [`cursor=${digest}`, `since=${now() + 60}`, 'until=1']) {
    expect.soft(await json(`${list}?${query}`, 200), query).toEqual([]);
  }
  for (const request of [`GET /${digest}`, `GET /${digest}.wasm`, `HEAD /${digest}`]) {
    await expectRoute(httpUrl, request, 200, 'application/wasm');
  }
  await expectRoute(httpUrl, `GET /${digest}`, 206, '', { headers: { Range: 'bytes=0-3' } });
  await expectRoute(httpUrl, `GET /${digest}`, 304, '', { headers: { 'If-None-Match': `"${digest}"` } });
  await expectRoute(httpUrl, `GET /${sha256('absent')}`, 404);
  await expectRoute(httpUrl, `DELETE /${digest}`, 403);
}

async function expectCatalogue(client: TestClient, httpUrl: string, module: Buffer) {
  const rules = ruleSystem(operator, { tags: ruleSystemTags(sha256(module), 'tictactoe') });
  const { session, events } = signedGame({ rules: rules.id, start: now() - 60 });
  await client.publishAll([rules, ...events]);
  const page = (path: string) => expectRoute(httpUrl, `GET ${path}`, 200, 'text/html');
  for (const path of ['/status', '/play', `/rules/${rules.id}`, `/games/${session.id}`]) await page(path);
  expect.soft(await page('/')).toContain(`/rules/${rules.id}`);
  expect.soft(await page('/games')).toContain(`/games/${session.id}`);
  const other = account('other').pubkey;
  for (const query of ['q=other', 'game=other', `publisher=${other}`, `module=${other}`]) {
    expect.soft(await page(`/?${query}`), query).not.toContain(`/rules/${rules.id}`);
  }
  for (const query of [`rules=${other}`, `player=${other}`]) {
    expect.soft(await page(`/games?${query}`), query).not.toContain(`/games/${session.id}`);
  }
  expect.soft(await page(`/players/${session.pubkey}`)).toContain(`/games/${session.id}`);
  expect
    .soft(await expectRoute(httpUrl, `GET /rules/${rules.id}/report`, 404, 'text/html'))
    .toContain('No report');
  await page(`/games/${session.id}/game.html`);
  await page(`/rules/${rules.id}/standings`);
  await expectRoute(httpUrl, `GET /players/${other}/ratings.json`, 200, 'application/json');
  await expectRoute(httpUrl, 'HEAD /', 200);
  const event = await expectRoute(httpUrl, `GET /rules/${rules.id}/event.json`, 200, 'application/json');
  expect.soft(JSON.parse(event)).toEqual(rules);
  await expectRoute(httpUrl, `GET /games/${session.id}/events.jsonl?wait=1`, 200, 'application/jsonl');
  const game = await expectRoute(httpUrl, `GET /games/${session.id}/events.jsonl`, 200, 'application/jsonl');
  expect.soft(jsonLines(game)).toEqual(expect.arrayContaining(events));
}

/** `admin` hands its first argument on, so these are its methods too. */
async function expectManagement(httpUrl: string) {
  const [key, id] = [account('other').pubkey, sha256('other')];
  const methods = [
    ['banpubkey', key, 'listbannedpubkeys', 'unbanpubkey'],
    ['allowpubkey', key, 'listallowedpubkeys', 'unallowpubkey'],
    ['disallowkind', 7, 'listdisallowedkinds', 'allowkind'],
    ['allowkind', 7, 'listallowedkinds', 'disallowkind'],
    ['blockip', '192.0.2.7', 'listblockedips', 'unblockip'],
    ['banevent', id, 'listbannedevents', 'unbanevent'],
    ['banevent', id, 'listbannedevents', 'allowevent'],
    ['withholdblob', id, 'listwithheldblobs', 'releaseblob'],
  ] as const;
  const call = (method: string, ...params: unknown[]) => manage(httpUrl, operator, method, ...params);
  for (const [add, subject, list, undo] of methods) {
    expect.soft(await call(add, subject, 'a reason'), add).toBe(true);
    expectMembers(list, await call(list));
    expect.soft(await call(undo, subject), undo).toBe(true);
    expect.soft(await call(list), undo).toEqual([]);
  }
  expectMembers('listchanges', await call('listchanges'));
  const names = [
    'listchanges',
    'withholdgame',
    'releasegame',
    'listwithheldgames',
    ...methods.flatMap(([add, , list, undo]) => [add, list, undo]),
  ];
  expect.soft(await call('supportedmethods')).toEqual(expect.arrayContaining(names));
}

export async function expectServeRoutes() {
  const source = await mockRelay();
  const { relayUrl, httpUrl } = await serveCommand([
    ...['--club', account('club').pubkey],
    ...['--data', scratchDirectory(), '--max-past-seconds', '3600'],
    ...['--publisher', '--admin', '--pubkey'].flatMap((flag) => [flag, operator.pubkey]),
    ...['--contact', 'mailto:operator@one.invalid', '--icon', 'data:image/png;base64,AA=='],
    ...['--mirror', source.url, '--from', 'any'],
  ]);
  const client = await connect(relayUrl);
  const module = readFileSync(EXAMPLE_MODULE);
  await expectRelay(client, httpUrl);
  await expectBlossom(httpUrl, module);
  await expectCatalogue(client, httpUrl, module);
  await expectManagement(httpUrl);
  for (const path of ['/healthz', '/readyz']) await expectRoute(httpUrl, `GET ${path}`, 200);
  expectMetrics(await expectRoute(httpUrl, 'GET /metrics', 200, 'text/plain'));
}
