import { decode, neventEncode, npubEncode } from 'nostr-tools/nip19';
import { describe, expect, it, onTestFinished } from 'vitest';
import { verify } from '../../client/rules/verify.js';
import { recordGame } from '../../games/replay/record.js';
import { replay } from '../../games/replay/replay.js';
import { publish } from '../../publisher/publish/publish.js';
import { mirrorExtension } from '../../server/mirror.js';
import { clientOn } from '../client/game/support.js';
import { store } from '../mirror/support.js';
import { account, ruleSystem, ruleSystemTags, sha256 } from '../support/events.js';
import { GAME_START } from '../support/game.js';
import { mockRelay } from '../support/mock-relay.js';
import { scratchDirectory } from '../support/scratch.js';
import { testClock, testServer } from '../support/server.js';
import { exampleModule, exampleRules, receiptFor, TIMER, timedGame } from './pages/bundle/support.js';

const informationAt = async (url: string) =>
  (await fetch(url, { headers: { accept: 'application/nostr+json' } })).json();
const textAt = async (url: string) => (await fetch(url)).text();

/** An origin with one finished game, and an archive that holds all of it. */
async function originAndMirror() {
  const mirror = await testServer({ role: 'archive' });
  const { clock } = testClock(GAME_START + 2000);
  const origin = await testServer({
    mirroredAt: [`${mirror.httpUrl}/?secret`],
    serverKey: TIMER.secretKey,
    clock,
  });
  const game = timedGame({ timingRelay: origin.relayUrl });
  const rules = ruleSystemAt(origin.httpUrl);
  for (const { backend } of [origin, mirror]) {
    await backend.stores.blobs.put(exampleModule);
    await store(backend.stores, [exampleRules, rules, ...game.events, receiptFor(game)]);
  }
  return { origin, mirror, game, rules };
}

const ruleSystemAt = (server: string) =>
  ruleSystem(account('publisher'), {
    tags: [
      ...ruleSystemTags(sha256(exampleModule), 'tictactoe'),
      ['url', `${server}/${sha256(exampleModule)}.wasm`],
    ],
  });

describe('with the origin dead', () => {
  it('the nevents of its pages alone verify the rules and confirm a game', async () => {
    const { origin, mirror, game, rules } = await originAndMirror();
    expect((await informationAt(origin.httpUrl)).mirrors).toEqual([mirror.relayUrl]);
    const pages = await Promise.all(
      [`/rules/${rules.id}`, `/games/${game.session.id}`].map((path) => textAt(origin.httpUrl + path)),
    );
    expect(pages[0]).toContain(`Mirrored at <a href="${mirror.httpUrl}"`);
    const [id, session] = pages.map((page) => /nevent1\w+/.exec(page)?.[0] ?? '');
    await origin.close();

    expect((await verify({ id, allowPrivate: true })).status).toBe('verified');
    const confirmed = { outcome: 'confirmed', source: { location: mirror.relayUrl, isTimingRelay: false } };
    expect(await replay({ session, allowPrivate: true })).toMatchObject(confirmed);
    expect(await replay({ session, relays: [origin.relayUrl] })).toMatchObject(confirmed);
    await expect(replay({ session })).rejects.toThrow('not a public address');
  });

  it.each(['verify', 'replay', 'client'])('a cache that %s has filled finds the mirror', async (reader) => {
    const { origin, mirror, game, rules } = await originAndMirror();
    const options = { relays: [origin.relayUrl], cacheDirectory: scratchDirectory() };
    const session = game.session.id;
    if (reader === 'verify') await verify({ id: rules.id, ...options });
    else if (reader === 'replay') await replay({ session, ...options });
    else await (await clientOn(origin, { cacheDirectory: options.cacheDirectory })).close();
    await origin.close();
    expect(await replay({ session, ...options })).toMatchObject({ source: { location: mirror.relayUrl } });
  });

  it('a mirror that is behind or false is passed over, and no hint vouches for a game', async () => {
    const game = timedGame();
    const backdated = game.ply({ seat: 'first', step: 1, move: 'a1', createdAt: GAME_START });
    const whole = [exampleRules, ...game.events, receiptFor(game)];
    const [behind, forged, good] = await Promise.all(
      [whole.slice(0, 5), [...whole, backdated], whole].map((events) => mockRelay({ events, hints: true })),
    );
    good.blobs.set(sha256(exampleModule), exampleModule);
    behind.blobs.set(sha256(exampleModule), exampleModule);
    const through = (...relays: { url: string }[]) =>
      recordGame({
        session: neventEncode({ id: game.session.id, relays: relays.map(({ url }) => url) }),
        allowPrivate: true,
      });
    const found = await through(behind, forged, good);
    expect([found.result.outcome, found.events.length]).toEqual(['confirmed', whole.length]);
    const lacking = await through(behind, forged);
    expect([lacking.result.outcome, lacking.events.length]).toEqual(['unverified', 5]);
    await expect(through(...Array(5).fill(forged), good)).rejects.toThrow();
  });
});

it("gives the client rules that its relay lacks, from an nevent's hints or the relay's mirrors", async () => {
  const { mirror } = await originAndMirror();
  const [bare, mirrored] = [await testServer(), await testServer({ mirroredAt: [mirror.relayUrl] })];
  const { id } = exampleRules;
  const client = await clientOn(bare);
  await expect(client.loadRules(id)).rejects.toThrow('was not found');
  expect((await client.loadRules(neventEncode({ id, relays: [mirror.relayUrl] }))).id).toBe(id);
  expect((await (await clientOn(mirrored)).loadRules(id)).id).toBe(id);
});

it('publishes with the mirrors in the nevent, and in the url tags once they say whose mirror they are', async () => {
  const mirror = await testServer();
  const origin = await testServer({ mirroredAt: [mirror.relayUrl] });
  const options = {
    module: exampleModule,
    relays: [origin.relayUrl],
    key: account('a').secretKey,
    bits: 10,
    withMirrors: true,
  };
  await expect(publish(options)).rejects.toThrow('does not say that it follows');

  // Each needs the other's port, so the mirror begins to follow only now.
  mirror.backend.mirrorLinks.sources.push(origin.relayUrl);
  const stop = await mirrorExtension({ sources: [origin.relayUrl], selection: {} }).extension(
    mirror.backend,
    undefined,
  );
  onTestFinished(stop);
  const { urls, warnings, nevent, digest } = await publish({ ...options, timeoutMs: 60_000 });
  expect([urls, warnings]).toEqual([[origin, mirror].map(({ httpUrl }) => `${httpUrl}/${digest}.wasm`), []]);
  expect(decode(nevent).data.relays).toEqual([origin.relayUrl, mirror.relayUrl]);
  const { mirror_of, self } = await informationAt(mirror.httpUrl);
  expect(mirror_of).toEqual([origin.relayUrl]);
  expect(await textAt(mirror.httpUrl)).toMatch(
    new RegExp(`A mirror of .*${origin.relayUrl}.*${npubEncode(self)}`, 's'),
  );
});

it('refuses more mirrors than readers would try', async () => {
  const mirroredAt = [1, 2, 3, 4, 5].map((number) => `wss://${number}.invalid`);
  await expect(testServer({ mirroredAt })).rejects.toThrow('up to 4 addresses');
});
