import { npubEncode } from 'nostr-tools/nip19';
import type { Page } from 'playwright-core';
import { expect, it } from 'vitest';
import { DEV_NAME } from '../../../../client/network/connection/relay-terms.js';
import { tcpProxy } from '../../../client/game/tcp-proxy.js';
import { describeInBrowser } from '../../../support/browser.js';
import { account, sign } from '../../../support/events.js';
import { addTags, GAME_START, receiptFor, signedGame, verdictOf } from '../../../support/game.js';
import { testClock } from '../../../support/server.js';
import { lyingServer } from '../support.js';
import { gameServer, movesOn, piecesOn, verdictOn } from './support.js';

async function expecting(page: Page, key: string) {
  await page.locator('#witness').fill(key);
  await page.keyboard.press('Enter');
  return verdictOn(page);
}

describeInBrowser("a game's page at its timing relay", (openPage) => {
  it('follows the game live, through a flag that falls, until the relay vouches for it', async () => {
    const time = testClock(GAME_START + 3);
    // A client expects the clock to jump only at a relay of this name.
    const server = await gameServer({ ...time, identity: { name: DEV_NAME } });
    const game = signedGame({ rules: server.rules.id, timingRelay: server.relayUrl, verdict: null });
    await server.keep([game.challenge, game.session, game.plies[0]]);
    const page = await openPage(server.pageOf(game));
    const sees = (words: RegExp) => expect.poll(() => verdictOn(page), { timeout: 60_000 }).toMatch(words);
    await sees(/^none: Second player to move/);
    expect(await page.locator('.second > .ticking').textContent()).toMatch(/^4:/);

    await page.keyboard.press('Home');
    await server.keep([game.plies[1]]);
    await sees(/^none: First player to move/);
    expect([await movesOn(page), await page.locator('.piece').count()]).toEqual([['b2', 'b1'], 0]);

    time.seconds += 400;
    await sees(/^warn: First player is out of time/);
    await server.keep([game.conclude('second', verdictOf('timeout', 0), time.seconds)]);
    await sees(/^warn: Unverified: second player wins on time/);
    time.seconds += 60;
    await sees(/^good: Second player wins on time.*npub1\w+…\w+ vouches .* with its conclusion/);
  });

  it('stays live under the right key, and lists a premove as waiting', async () => {
    const time = testClock(GAME_START + 20);
    const server = await gameServer({ ...time, identity: { name: DEV_NAME } });
    const game = signedGame({ rules: server.rules.id, timingRelay: server.relayUrl, verdict: null });
    await server.keep([game.challenge, game.session, ...game.plies.slice(0, 2), game.plies[3]]);
    const page = await openPage(server.pageOf(game));
    expect(await verdictOn(page)).toMatch(/^none: First player to move/);
    expect(await page.locator('#uncounted li').textContent()).toMatch(/^a2.*a premove, which waits/);
    expect(await expecting(page, npubEncode(account().pubkey))).toMatch(/^warn: Unverified/);
    expect(await expecting(page, server.backend.relay.receipts.key)).toMatch(
      /^none: First player to move.*The key that you named vouches/,
    );
    expect(await page.locator('.first > .ticking').count()).toBe(1);

    await server.keep([
      game.ply({ seat: 'first', step: 2, move: 'a1', createdAt: time.seconds }),
      game.ply({ seat: 'first', step: 3, move: 'c3', createdAt: time.seconds }),
      game.conclude('second', verdictOf('line', 100), time.seconds),
    ]);
    const sees = (words: RegExp) => expect.poll(() => verdictOn(page), { timeout: 60_000 }).toMatch(words);
    await sees(/^warn: Unverified: first player wins/);
    time.seconds += 10;
    await sees(/^good: First player wins/);
  });

  it('says that the connection is lost, keeps the board, lets nobody lose by it, and goes on', async () => {
    const time = testClock(GAME_START + 3);
    const server = await gameServer({ ...time, identity: { name: DEV_NAME } });
    const game = signedGame({ rules: server.rules.id, timingRelay: server.relayUrl, verdict: null });
    await server.keep([game.challenge, game.session, game.plies[0]]);
    const way = await tcpProxy(Number(new URL(server.httpUrl).port));
    const page = await openPage(`http://127.0.0.1:${way.port}/games/${game.session.id}`);
    const sees = (words: RegExp) => expect.poll(() => verdictOn(page), { timeout: 60_000 }).toMatch(words);
    await sees(/^none: Second player to move/);
    way.setAway(true);
    await sees(/^warn: The connection is lost/);
    await page.clock.setSystemTime(Date.now() + 1_000_000);
    expect(await expecting(page, '')).toMatch(/^warn: The connection is lost/);
    expect([await piecesOn(page), await page.locator('.ticking, .low').count()]).toEqual([['b2 cross'], 0]);
    await page.clock.setSystemTime(Date.now());
    await server.keep([game.plies[1]]);
    way.setAway(false);
    await sees(/^none: First player to move/);
  });

  it('calls no game live before its start, or at an archive that has the timing relay’s address', async () => {
    const server = await gameServer(testClock(GAME_START + 10));
    const editSession = addTags(['start_at', `${GAME_START + 3600}`]);
    const open = { rules: server.rules.id, verdict: null };
    const later = signedGame({ ...open, timingRelay: server.relayUrl, moves: [], editSession });
    await server.keep(later.events);
    const page = await openPage(server.pageOf(later));
    expect(await verdictOn(page)).toMatch(
      /has yet to begin \| Its clocks start at 2027-01-15 09:00:00 UTC(?!.*Live)/,
    );
    expect(await page.locator('.ticking').count()).toBe(0);

    const archive = await gameServer({ ...testClock(GAME_START + 10), role: 'archive' });
    const cut = signedGame({
      ...open,
      rules: archive.rules.id,
      timingRelay: archive.relayUrl,
      moves: ['b2'],
    });
    await archive.keep(cut.events);
    await page.goto(archive.pageOf(cut));
    expect(await verdictOn(page)).toMatch(/^warn: Unverified: no verdict yet(?!.*Live)/);
    expect(await page.locator('.ticking').count()).toBe(0);
  });

  it('names both receipts at an archive, and says that the archive itself vouches', async () => {
    const own = account('archive');
    const archive = await gameServer({ role: 'archive', serverKey: own.secretKey });
    const game = signedGame({ rules: archive.rules.id });
    const timers = receiptFor(game);
    const tags = timers.tags.map((tag) => (tag[0] === 'role' ? ['role', 'witness'] : tag));
    await archive.keep([...game.events, timers, sign(own, { ...timers, tags })]);
    const page = await openPage(archive.pageOf(game));
    expect(await verdictOn(page)).toMatch(/^good: .*This server’s key npub1\w+…\w+ vouches as witness/);
    expect(await page.locator('#receipts strong').allTextContents()).toEqual([
      'This server, as witness',
      'An unknown key, as timer',
    ]);
  });

  it('gives no verdict against a receipt, or without one of the key that the reader names', async () => {
    const time = testClock(GAME_START);
    const server = await gameServer(time);
    const game = signedGame({ rules: server.rules.id, timingRelay: server.relayUrl });
    await server.keep(game.events);
    time.seconds += 100;
    const { self } = JSON.parse(
      (await server.get('/', { headers: { Accept: 'application/nostr+json' } })).body,
    );
    let lie = (truth: string) => truth;
    const liar = await lyingServer(server.httpUrl, (asked, body) =>
      asked.startsWith('/games/') ? lie(String(body)) : undefined,
    );
    const page = await openPage(`${liar}/games/${game.session.id}`);
    expect(await verdictOn(page)).toMatch(/^good: .*vouches/);
    expect(await expecting(page, npubEncode(account().pubkey))).toMatch(
      /^warn: Unverified.*Nobody whom you trust/,
    );
    expect(await expecting(page, npubEncode(self))).toMatch(/^good: .*vouches/);
    await expecting(page, 'npub1');
    expect(await page.locator('#witness:invalid').count()).toBe(1);

    const without = (truth: string) => truth.replace(`${JSON.stringify(game.conclusions[0])}\n`, '');
    lie = without;
    await page.reload();
    expect(await verdictOn(page)).toMatch(/^bad: Unverified: it fails against its receipt/);
    expect(await page.locator('#receipts .bad strong').allTextContents()).toEqual(['This server, as timer']);
    expect(await page.locator('.score:visible').count()).toBe(0);

    // As in a copy, where nothing says whose key the receipt has.
    lie = (truth) => without(truth).replaceAll(`&quot;${self}&quot;`, 'null');
    await page.reload();
    expect(await verdictOn(page)).toMatch(/^warn: .*does not match them/);
  });
});
