import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { EXAMPLE_GAME, readExampleModule } from '../../client/rules/example-game.js';
import { selfOf } from '../relay/receipts/support.js';
import { rulekeep, serveCommand, startCommand } from '../support/command.js';
import { ruleSystem, ruleSystemTags, sha256 } from '../support/events.js';
import { addTags, signedGame } from '../support/game.js';
import { deadServer, mockHttp, statusServer } from '../support/mock-http.js';
import { mockRelay } from '../support/mock-relay.js';
import { scratchDirectory } from '../support/scratch.js';
import { testServer } from '../support/server.js';
import { alice, NONE, PATIENT, published, stock, store } from './support.js';

const mirror = (source: string, data: string, ...flags: string[]) =>
  rulekeep(['mirror', source, '--data', data, ...flags]);

describe('rulekeep mirror', () => {
  it('leaves an archive and a cache from which verify and replay work, with the source gone', async () => {
    const source = await testServer();
    const bytes = await readExampleModule();
    const digest = sha256(bytes);
    const gone = await deadServer();
    const event = ruleSystem(alice, { tags: [...ruleSystemTags(digest, EXAMPLE_GAME), ['url', gone.url]] });
    const named = addTags(['timing_key', await selfOf(source)]);
    const terms = { rules: event.id, timingRelay: source.relayUrl, start: 1_700_000_000 };
    const game = signedGame({ ...terms, editChallenge: named, editSession: named });
    await source.backend.stores.blobs.put(bytes);
    await store(source.backend.stores, [event, ...game.events]);
    const [data, cache] = [scratchDirectory(), join(scratchDirectory(), 'rules')];

    const finished = await mirror(source.httpUrl, data, '--sessions', '--cache', cache);
    expect({ ...finished, stdout: finished.stdout.replace(/npub1\w+/, 'KEY') }).toEqual({
      code: 0,
      stderr: '',
      stdout: [
        '                 copied   already held   refused   missing   source lacks',
        'Rule Systems          1              0         0         0              0',
        'Server lists          0              0         0         0              0',
        'Modules               1              0         0         0              0',
        'Session events        8              0         0         0              0',
        'Receipts              1              0         0         0              0',
        '',
        'Notes:',
        '  the archive signs as witness with the key KEY',
        '',
        'The copy is whole.\n',
      ].join('\n'),
    });
    writeFileSync(join(cache, `${digest}.wasm`), 'damaged');
    expect((await mirror(source.httpUrl, data, '--cache', cache)).code).toBe(0);
    await source.close();

    expect(readdirSync(cache).sort()).toEqual([`${event.id}.json`, `${digest}.wasm`].sort());
    expect(JSON.parse(readFileSync(join(cache, `${event.id}.json`), 'utf8'))).toEqual(event);
    expect(sha256(readFileSync(join(cache, `${digest}.wasm`)))).toBe(digest);
    const archive = await testServer({ data });
    expect(archive.backend.stores.log.role).toBe('archive');
    const verified = await rulekeep(['verify', event.id, '--relay', archive.relayUrl, '--json']);
    expect(JSON.parse(verified.stdout).status).toBe('verified');
    const replayed = await rulekeep(['replay', game.session.id, '--relay', archive.relayUrl, '--json']);
    expect(JSON.parse(replayed.stdout).outcome).toBe('confirmed');
  });

  it('works beside a running server, whose subscribers see what it adds', async () => {
    const [source, running] = [await testServer(), await testServer()];
    const item = published('a');
    await stock(source.backend.stores, [item]);
    const client = await running.connect();
    await client.subscribe('live', {});
    expect((await fetch(`${running.httpUrl}/${item.digest}`)).status).toBe(404);
    expect((await mirror(source.relayUrl, running.data)).code).toBe(0);
    expect(await client.nextEvent('live')).toEqual(item.event);
    expect(await (await fetch(`${running.httpUrl}/${item.digest}`)).text()).toBe(item.bytes.toString());
  });

  it('resumes after a kill in the middle of a module', async () => {
    const [quick, slow] = [published('a'), published('b')];
    let isStalling = true;
    const host = await mockHttp((_, response) =>
      isStalling ? response.write(slow.bytes.subarray(0, 50)) : response.end(slow.bytes),
    );
    const [source, running] = [await testServer(), await testServer()];
    await stock(source.backend.stores, [quick]);
    await store(source.backend.stores, [published('b', { urls: [host.url] }).event]);
    const first = startCommand(['mirror', source.relayUrl, '--data', running.data]);
    await expect.poll(() => running.backend.stores.blobs.stat(quick.digest), PATIENT).toBeDefined();
    await expect.poll(() => host.requests.length, PATIENT).toBe(1);
    expect((await first.stop('SIGKILL')).stdout).toBe('');

    isStalling = false;
    expect(JSON.parse((await mirror(source.relayUrl, running.data, '--json')).stdout)).toMatchObject({
      whole: true,
      counts: { ruleSystems: { ...NONE, held: 2 }, modules: { ...NONE, held: 1, copied: 1 } },
    });
    expect(readdirSync(join(running.data, 'blobs', 'incoming'))).toEqual([]);
  });

  it('lists apart what the source lacks too, in text that cannot drive a terminal', async () => {
    const item = published('a', { urls: [`${(await statusServer(500)).url}/\u001b[2J`] });
    const source = await mockRelay({ events: [item.event], hints: true });
    const data = scratchDirectory();
    const strict = await mirror(source.url, data);
    expect(strict.code).toBe(1);
    expect(strict.stdout).toContain(`Missing at the source too:\n  module ${item.digest}: `);
    expect(strict.stdout).toMatch(/\\u001b\[2J: HTTP 500; .*HTTP 404\n\nThe copy is NOT whole/);
    const lenient = await mirror(source.url, data, '--allow-missing', '--json');
    expect([lenient.code, JSON.parse(lenient.stdout).whole]).toEqual([0, false]);
  });

  it('exits with 3 when the source cannot be read, and with 2 on flags that do not fit', async () => {
    const dead = (await deadServer()).url;
    const data = scratchDirectory();
    expect(await mirror(dead, data)).toMatchObject({
      code: 3,
      stdout: expect.stringContaining('could NOT be shown'),
    });
    const cases: [string[], string][] = [
      [['--follow'], '--follow needs --from KEY'],
      [['--sessions'], 'was made in the timing role'],
      [['--game', 'tic-tac-toe'], '--game: a game is named'],
      [['relay.example'], 'is not a ws://'],
    ];
    for (const [flags, cause] of cases) {
      expect(await mirror(dead, data, ...flags)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(cause),
      });
    }
  });

  it('follows until it is stopped', async () => {
    const source = await testServer();
    const cache = scratchDirectory();
    const running = startCommand([
      'mirror',
      source.relayUrl,
      '--data',
      scratchDirectory(),
      '--follow',
      '--from',
      'any',
      '--cache',
      cache,
    ]);
    await running.waitFor(/mirror is following/);
    const item = published('a');
    await stock(source.backend.stores, [item]);
    await running.waitFor(/mirror copied modules/);
    expect(readdirSync(cache)).toContain(`${item.event.id}.json`);
    expect(await running.stop()).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('mirror stopped'),
    });
  });
});

it('serve --mirror serves the modules of its source', async () => {
  const source = await testServer();
  const item = published('a');
  await stock(source.backend.stores, [item]);
  const server = await serveCommand([
    '--data',
    scratchDirectory(),
    '--mirror',
    source.httpUrl,
    '--from',
    alice.pubkey,
  ]);
  await server.waitFor(/mirror copied modules/);
  expect((await fetch(`${server.httpUrl}/${item.digest}`)).status).toBe(200);
  expect((await server.stop()).code).toBe(0);
});
