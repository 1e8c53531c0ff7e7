import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join as joinPath } from 'node:path';
import { gzipSync } from 'node:zlib';
import { decode } from 'nostr-tools/nip19';
import { getPublicKey, verifyEvent } from 'nostr-tools/pure';
import { describe, expect, it } from 'vitest';
import { EXAMPLE_MOVES, EXAMPLE_VERDICT } from '../../../client/rules/example-game.js';
import { verify } from '../../../client/rules/verify.js';
import { startDev } from '../../../dev/dev.js';
import { replay } from '../../../games/replay/replay.js';
import { rulekeep } from '../../support/command.js';
import { account, ruleSystem, ruleSystemTags, sha256, sign } from '../../support/events.js';
import { signedGame } from '../../support/game.js';
import { foreignModule, importingModule, lyingModule } from '../../support/modules.js';
import { scratchDirectory } from '../../support/scratch.js';
import { idsOf } from '../../support/socket.js';
import { download, join, testDev, upload } from '../support.js';

function fileWith(content: string | Uint8Array, name = 'seed.jsonl') {
  const path = joinPath(scratchDirectory(), name);
  writeFileSync(path, content);
  return path;
}

const linesOf = (events: unknown[], end = '\n') =>
  events.map((event) => JSON.stringify(event) + end).join('');

describe('the seed', () => {
  it('has the same accounts everywhere', async () => {
    const { accounts } = await testDev();
    expect(accounts[0].pubkey).toBe('64128a4e5d3cae7efe3f44f41f1352197b39071ce4cace36284f368f4d217398');
    expect(new Set(accounts.map(({ pubkey }) => pubkey)).size).toBe(4);
    for (const { secretKey, pubkey, nsec, npub } of accounts) {
      expect([getPublicKey(secretKey), decode(npub).data, decode(nsec).data]).toEqual([
        pubkey,
        pubkey,
        secretKey,
      ]);
    }
  });

  it('has one Rule System id on any port, with or without TLS, and its url names the default port', async () => {
    const [dev, other] = await Promise.all([
      testDev(),
      testDev({ tls: true, caDirectory: scratchDirectory() }),
    ]);
    const { id, digest } = dev.example;
    expect(other.example.id).toBe(id);
    const events = await (await join(dev)).query({});
    expect(events.map(verifyEvent)).toEqual(Array(9).fill(true));
    expect(events.find((event) => event.id === id)?.tags).toContainEqual([
      'url',
      `http://127.0.0.1:7777/${digest}.wasm`,
    ]);
    expect((await download(dev, digest)).headers.get('content-type')).toBe('application/wasm');
  });

  it('writes a cache from which the Rule System verifies offline', async () => {
    const cacheDirectory = joinPath(scratchDirectory(), 'rules');
    const dev = await testDev({ cacheDirectory });
    await dev.close();
    const { id, digest } = dev.example;
    expect(readdirSync(cacheDirectory).sort()).toEqual([`${id}.json`, `${digest}.wasm`].sort());
    expect((await verify({ id, cacheDirectory })).status).toBe('verified');
  });

  it('has a finished game that replays from its timing relay', async () => {
    const { example, relayUrl } = await testDev();
    const result = await replay({ session: example.session, relays: [relayUrl] });
    expect(result).toMatchObject({
      outcome: 'confirmed',
      verdict: EXAMPLE_VERDICT,
      source: { isTimingRelay: true },
    });
    expect(result.moves).toHaveLength(EXAMPLE_MOVES.length);
  });

  it('has a finished game whose file is confirmed by itself, also after a reset', async () => {
    const dev = await testDev();
    await dev.reset();
    const response = await fetch(`${dev.httpUrl}/games/${dev.example.session}/events.jsonl`);
    const file = fileWith(await response.text());
    const cacheDirectory = scratchDirectory();
    cpSync(dev.cacheDirectory, cacheDirectory, { recursive: true });
    await dev.close();
    const result = await rulekeep(['replay', '--file', file, '--cache', cacheDirectory, '--json']);
    expect([result.code, JSON.parse(result.stdout).outcome]).toEqual([0, 'confirmed']);
  });

  it('takes uploads from anyone, and events at any rate', async () => {
    const dev = await testDev();
    expect((await upload(dev, 'anything')).status).toBe(201);
    const client = await join(dev);
    const author = account();
    await client.publishAll(
      Array.from({ length: 200 }, (_, index) => sign(author, { content: String(index) })),
    );
    expect(await client.count({ authors: [author.pubkey] })).toBe(200);
  });
});

describe("the developer's modules", () => {
  it('get a Rule System each, under the same id from a file and from bytes', async () => {
    const module = lyingModule('draughts');
    const [dev, other] = await Promise.all([
      testDev({ modules: [fileWith(module)] }),
      testDev({ modules: [module] }),
    ]);
    expect(dev.ruleSystems).toEqual([
      { id: other.ruleSystems[0].id, game: 'draughts', digest: sha256(module) },
    ]);
    const { id } = dev.ruleSystems[0];
    expect((await verify({ id, relays: [dev.relayUrl] })).status).toBe('verified');
    expect((await verify({ id, cacheDirectory: dev.cacheDirectory })).status).toBe('verified');
  });

  it('keep the Rule System that the seed has for them, of any ABI', async () => {
    const module = foreignModule();
    const event = ruleSystem(account(), {
      tags: ruleSystemTags(sha256(module), 'go', 'example.other-abi/7'),
    });
    const dev = await testDev({ modules: [module], seed: [event] });
    expect(dev.ruleSystems).toEqual([{ id: event.id, game: 'go', digest: sha256(module) }]);
    expect(await (await join(dev)).count({ kinds: [3417] })).toBe(2);
    expect(JSON.parse(readFileSync(joinPath(dev.cacheDirectory, `${event.id}.json`), 'utf8'))).toEqual(event);
  });

  it('are named when they cannot be used', async () => {
    const start = (...modules: (string | Uint8Array)[]) => startDev({ modules });
    await expect(start('no-such.wasm')).rejects.toThrow('cannot read no-such.wasm: there is no such file');
    await expect(start(scratchDirectory())).rejects.toThrow('it is a directory');
    await expect(start(fileWith('(module)', 'game.wat'))).rejects.toThrow(/game\.wat: .*WebAssembly/);
    await expect(start(lyingModule(), importingModule())).rejects.toThrow(/modules\[1\]: .*import/);
  });
});

describe("the developer's events", () => {
  const { events } = signedGame({ start: 1_700_000_000 });

  it.each([
    ['plain', linesOf(events)],
    ['with a BOM, CRLF and blank lines', `\ufeff${linesOf(events, '\r\n\r\n')}`],
    ['in UTF-16', Buffer.from(`\ufeff${linesOf(events)}`, 'utf16le')],
    ['gzipped', gzipSync(linesOf(events))],
    ['as one array', JSON.stringify(events, null, 2)],
  ])('are seeded, however old, from a file: %s', async (_, content) => {
    const dev = await testDev({ seed: [fileWith(content)] });
    const stored = await (await join(dev)).query({ ids: idsOf(events) });
    expect(idsOf(stored).sort()).toEqual(idsOf(events).sort());
  });

  it('may hold what has been replaced or has expired, which is said', async () => {
    const author = account();
    const [newer, older] = [20, 10].map((created_at) => sign(author, { kind: 0, created_at }));
    const dev = await testDev({ seed: [newer, older, sign(author, { tags: [['expiration', '5']] })] });
    expect(await (await join(dev)).query({ authors: [author.pubkey] })).toEqual([newer]);
    expect(dev.log()[0].summary).toMatch(/left out .* events=2/);
  });

  it('stop the start at a bad line, by its number', async () => {
    const good = sign(account());
    const start = (...lines: unknown[]) => startDev({ seed: [fileWith(linesOf(lines))] });
    await expect(start(good, { ...good, sig: undefined })).rejects.toThrow(/seed\.jsonl, line 2: sig must/);
    await expect(start(good, good, { ...good, content: 'x' })).rejects.toThrow(/line 3: the id is not/);
    await expect(start({ ...good, sig: sign(account()).sig })).rejects.toThrow(/line 1: the signature/);
    await expect(start()).rejects.toThrow('seed.jsonl holds no event');
    await expect(startDev({ seed: ['no-such.jsonl'] })).rejects.toThrow('no-such.jsonl');
  });
});
