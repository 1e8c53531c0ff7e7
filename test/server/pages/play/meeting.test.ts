import { readFileSync } from 'node:fs';
import { npubEncode, nsecEncode } from 'nostr-tools/nip19';
import type { Page } from 'playwright-core';
import { expect, it } from 'vitest';
import { readExampleModule } from '../../../../client/rules/example-game.js';
import { fragmentOf, invite } from '../../../../server/pages/play/invitation.js';
import { SHORT_STAND_SECONDS } from '../../../../server/pages/play/proposal.js';
import { tagValue } from '../../../../shared/nostr/event.js';
import { parsePublicKey } from '../../../../shared/nostr/identifiers.js';
import { clientOn } from '../../../client/game/support.js';
import { describeInBrowser } from '../../../support/browser.js';
import { account, now, ruleSystem, ruleSystemTags, sha256, sign } from '../../../support/events.js';
import { gameServer, movesOn, PHONE, savedBy } from '../game/support.js';
import { PUBLISHER } from '../support.js';
import { bringKey, makeLink, playMove, press, sees, setInSight, setName, tap } from './support.js';

async function club(options = {}) {
  const server = await gameServer(options);
  const socket = await server.connect();
  return {
    ...server,
    play: `${server.httpUrl}/play`,
    stored: (kind: number) => socket.query({ kinds: [kind] }),
  };
}

const says = (page: Page, words: string | RegExp) => page.getByText(words).first().waitFor();
const soon = <T>(read: () => T | Promise<T>) => expect.poll(read, { timeout: 40_000 });

describeInBrowser('people meeting on the play page', (openPage) => {
  it('makes one game of a link, though two friends accept it and the inviter waits on two devices', async () => {
    const server = await club();
    const desk = await openPage(server.play);
    await desk.getByText('Save your key').click();
    const [saved] = await Promise.all([desk.waitForEvent('download'), desk.getByText('Download it').click()]);
    const link = await makeLink(desk, 'Rapid');
    const phone = await openPage(server.play, PHONE);
    await bringKey(phone, readFileSync(await saved.path(), 'utf8'));
    await phone.goto(link);
    await press(phone, 'I made it: wait here');
    const friends = [await openPage(link), await openPage(link)];
    await Promise.all(friends.map((page) => page.getByRole('button', { name: 'Accept' }).waitFor()));
    await Promise.all(friends.map((page) => press(page, 'Accept')));

    await Promise.all([sees(desk, 'Your move'), sees(phone, 'Your move')]);
    const headings = () => Promise.all(friends.map((page) => page.locator('#play h2').textContent()));
    await soon(async () => (await headings()).sort()).toEqual(['This link is used', 'Your opponent’s move']);
    expect(await server.stored(3420)).toHaveLength(2);
    const foundings = (await server.stored(3422)).map(
      ({ tags }) => tags.find((tag) => tag[3] === 'direct_challenge')?.[1],
    );
    expect(new Set(foundings).size).toBe(1);
  });

  it('starts a short clock only while both are there, and renews the challenge until then', async () => {
    const server = await club();
    const ada = await openPage(server.play);
    const link = await makeLink(ada, 'Bullet');
    await setInSight(ada, false);
    const bo = await openPage(link);
    await press(bo, 'Accept');
    await soon(() => ada.title()).toMatch(/^● Your friend is here/);
    await bo.reload();
    await says(bo, 'Waiting. The game starts');
    const [first, ...others] = await server.stored(3420);
    expect([Number(tagValue(first, 'accept_until')) - first.created_at, others]).toEqual([
      SHORT_STAND_SECONDS,
      [],
    ]);

    await setInSight(bo, false);
    await soon(() => ada.title()).toMatch(/^Play/);
    await setInSight(ada, true);
    await ada.waitForTimeout(2000);
    expect([(await server.stored(3420)).length, await server.stored(3422)]).toEqual([1, []]);
    await setInSight(bo, true);
    await Promise.all([sees(ada, 'Your move'), sees(bo, 'Your opponent’s move')]);
  });

  it('starts a game of days when the inviter next comes, and lists first the games in which it is their turn', async () => {
    const server = await club();
    const ada = await openPage(server.play);
    const bo = await openPage(server.play);
    await setName(bo, 'Bo');
    const links = [];
    for (const seat of ['First', 'Second']) {
      await ada.getByLabel(seat).check();
      links.push(await makeLink(ada, '3 days'));
      await ada.goBack();
    }
    await ada.goto('about:blank');
    for (const link of links) {
      await bo.goto(link);
      await press(bo, 'Accept');
      await says(bo, 'You can close this page');
    }
    await bo.goto('about:blank');

    for (const page of [ada, bo]) {
      await page.goto(server.play);
      await soon(() => page.locator('.inbox .button').allTextContents()).toEqual(['Your move', 'Their move']);
      expect(await page.title()).toMatch(/^● Your move/);
    }
    expect(await ada.locator('.inbox li').first().textContent()).toMatch(
      /^Bo npub.*True rules · move 1 · 3 days left/,
    );
  });

  it('challenges a namesake by name, premoves, draws and plays a rematch, with an extension for one key', async () => {
    const server = await club();
    const [held, namesake] = [account('held by an extension'), account('namesake')];
    await server.keep(
      [held, namesake].map((one) => sign(one, { kind: 0, content: '{"name":"Bo","about":"kept"}' })),
    );
    const [ada, bo] = [await openPage(server.play), await openPage('about:blank', PHONE)];
    await bo.exposeFunction('signFor', (template) => sign(held, template));
    await bo.addInitScript(
      `window.nostr = { getPublicKey: async () => '${held.pubkey}', signEvent: (event) => signFor(event) }`,
    );
    await bo.goto(server.play);
    await bo.getByText('Use a Nostr extension').click();
    await press(bo, 'Use the extension');
    await says(bo, npubEncode(held.pubkey));
    await setName(bo, 'Bo B');
    const profile = (await server.stored(0)).find(({ pubkey }) => pubkey === held.pubkey);
    expect(JSON.parse(profile?.content ?? '')).toMatchObject({ name: 'Bo B', about: 'kept' });

    await ada.getByLabel('A player here').check();
    await ada.getByLabel('Their name or key').fill('nobody');
    await press(ada, 'Challenge');
    await says(ada, 'Nobody here has that name');
    await ada.getByLabel('Their name or key').fill('bo');
    await press(ada, 'Challenge');
    await ada.getByRole('button', { name: 'Bo B' }).click();
    await press(bo, 'Accept');

    await sees(bo, 'Your opponent’s move');
    await tap(bo, 'b2');
    await playMove(ada, 0, 'b2');
    await sees(bo, 'Your moveYou play second');
    await tap(ada, 'c3');
    await press(ada, 'Cancel');
    await tap(ada, 'a3');
    await sees(ada, 'Your premove');
    expect(await server.stored(3423)).toHaveLength(1);
    await playMove(bo, 1, 'a1');
    await press(bo, 'Offer a draw');
    await playMove(bo, 3, 'c1');
    await press(ada, 'Resign');
    await sees(ada, 'resigning takes that draw');
    await press(ada, 'Yes, resign');
    await sees(ada, 'Draw by agreementConcluded. A draw was on offer');
    expect(await movesOn(ada)).toEqual(['b2', 'a1', 'a3', 'c1']);
    expect(await savedBy(ada, 'Save as text')).toMatch(
      /Second player, \w+: Bo B, npub.* c1 .*Draw by agreement/s,
    );
    const [file] = await Promise.all([
      ada.waitForEvent('download'),
      ada.getByText('Save with proof').click(),
    ]);
    expect(readFileSync(await file.path(), 'utf8')).toContain('Draw by agreement');

    await press(ada, 'Rematch');
    await sees(bo, 'asks for a rematch');
    await press(bo, 'Rematch');
    await Promise.all([sees(bo, 'Your moveYou play first'), sees(ada, 'You play second')]);
  });

  it('keeps each key that a brought one replaces, and shows no challenge again that was ignored', async () => {
    const server = await club();
    const page = await openPage(server.play);
    const own = (await page.locator('.identity .whole').first().textContent()) ?? '';
    await bringKey(page, PUBLISHER.pubkey);
    await bringKey(page, '1'.repeat(64));
    await page.getByText('Bring a key').click();
    await press(page, `Go back to ${own.slice(0, 11)}…${own.slice(-4)}`);
    await says(page, own);

    const stranger = await clientOn(server);
    const challenge = (days: number) =>
      void stranger
        .challenge({
          rules: server.rules.id,
          opponent: own,
          timeControl: [[0, days * 86_400, 1]],
          lapseSeconds: 86_400,
        })
        .catch(() => {});
    challenge(1);
    await press(page, 'Ignore');
    await page.reload();
    challenge(2);
    await says(page, '2 days a move');
    expect(await page.locator('.inbox li').count()).toBe(1);
  });

  it('sends a player who comes by another address to the public one, with their link', async () => {
    const server = await club({ publicUrl: 'wss://club.invalid/keep' });
    const page = await openPage(`${server.play}#invite/rest`);
    expect(await page.locator('#play a').getAttribute('href')).toBe(
      'https://club.invalid/keep/play#invite/rest',
    );
  });

  it('cuts a long name in a browser without a segmenter', async () => {
    const server = await club();
    const wordy = account('wordy');
    await server.keep([sign(wordy, { kind: 0, content: JSON.stringify({ name: 'W'.repeat(80) }) })]);
    const page = await openPage('about:blank');
    await page.addInitScript('delete Intl.Segmenter');
    await page.goto(`${server.play}#challenge/${wordy.pubkey}`);
    await press(page, 'Challenge');
    await says(page, /^W{31,32}…$/);
  });

  it('lets a second window of one browser take the other seat', async () => {
    const server = await club();
    const one = await openPage(server.play);
    const two = await one.context().newPage();
    await two.goto(await makeLink(one, 'Blitz'));
    await press(two, 'Take the other seat in this window');
    await press(two, 'Accept');
    await playMove(one, 0, 'b2');
    await playMove(two, 1, 'a1');
    await sees(one, 'Your move');
    await two.goto(`${server.play}#`);
    await makeLink(two, 'Blitz');
    expect(await two.getByText('Take the other seat').count()).toBe(0);
  });

  it("runs a stranger's module for no link, challenge or game until the person agrees", async () => {
    const server = await club();
    const module = await readExampleModule();
    const [first, second, third] = ['one', 'two', 'three'].map((content) =>
      ruleSystem(account('stranger'), { content, tags: ruleSystemTags(sha256(module), 'tictactoe') }),
    );
    await server.keep([first, second, third]);
    const [stranger, person] = [await clientOn(server), account('person')];
    const { description } = await stranger.loadRules(first.id);
    const [variant] = Object.keys(description.variants);
    const terms = {
      rules: first.id,
      seat: 'first',
      variants: { first: variant, second: variant },
      timeControl: [[60, 1, null]],
    };
    const page = await openPage(server.play);
    await bringKey(page, nsecEncode(person.secretKey));
    await page.locator('.lobby .square').first().waitFor();
    let workers = 0;
    page.on('worker', () => workers++);

    await page.goto(`${server.play}#${fragmentOf(invite(terms, stranger.pubkey, now()))}`);
    await says(page, 'These rules are not the operator’s');
    await page.goto(`${server.play}#`);
    const asked = stranger.challenge({ rules: second.id, opponent: person.pubkey });
    await says(page, 'Rules of another publisher');
    expect([workers, await page.getByRole('button', { name: 'Accept' }).count()]).toEqual([0, 0]);
    await press(page, 'Run these rules');
    await press(page, 'Accept');
    await sees(page, 'You play second');
    expect([workers, (await asked).rules.id]).toEqual([1, second.id]);

    const other = await clientOn(server);
    other.watchChallenges((challenge) => other.accept(challenge));
    await page.goto(
      `${server.play}#${(await stranger.challenge({ rules: third.id, opponent: other.pubkey })).id}`,
    );
    await says(page, 'These rules are not the operator’s');
    expect(workers).toBe(1);
  });

  it('tells a stranger on a closed relay which key to have allowed, and a broken link from a good one', async () => {
    const server = await club({ writers: [PUBLISHER.pubkey] });
    const link = await makeLink(await openPage(server.play), 'Rapid');
    const page = await openPage(link.slice(0, -1));
    await says(page, 'The link is cut short');
    await page.goto(link);
    await press(page, 'Accept');
    const refusal = (await page.locator('.said.fault').textContent()) ?? '';
    const [npub] = /npub1\w{58}$/.exec(refusal) ?? [];
    expect(await page.locator('.above').textContent()).toBe(refusal);

    const value = parsePublicKey(npub);
    await server.backend.moderation.lists.apply(
      { admin: 'test', method: 'test', reason: '', value, addTo: 'allowed-key' },
      Date.now(),
    );
    await press(page, 'Accept');
    await says(page, 'Waiting. The game starts');
    await page.locator('.above').waitFor({ state: 'detached' });
  });
});
