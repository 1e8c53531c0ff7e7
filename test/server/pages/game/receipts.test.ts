import { npubEncode } from 'nostr-tools/nip19';
import type { Page } from 'playwright-core';
import { expect, it, vi } from 'vitest';
import { DEV_NAME } from '../../../../client/network/connection/relay-terms.js';
import { describeInBrowser } from '../../../support/browser.js';
import { account } from '../../../support/events.js';
import { GAME_START, signedGame, verdictOf } from '../../../support/game.js';
import { testClock } from '../../../support/server.js';
import { lyingServer } from '../support.js';
import { gameServer, movesOn, verdictOn } from './support.js';

vi.setConfig({ testTimeout: 180_000 });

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
