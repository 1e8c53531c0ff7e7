import type { Page } from 'playwright-core';
import { commitSeed, createDice } from 'rulekeep/play';
import { expect, it, onTestFinished } from 'vitest';

import { playTurn, startArena } from '../../examples/arena/rules.js';
import { contentOf, OPENING, STEP } from '../../examples/support/events.js';
import { describeInBrowser, type OpenPage } from '../support/browser.js';
import { account, sha256 } from '../support/events.js';
import { logOn, PHONE, press, resign, runCommandOn, settled, startPage, text } from './arena-browser.js';
import { answer, charge, devCommand, useDev } from './support.js';

const dev = useDev();
const ARROWS = { north: 'ArrowUp', east: 'ArrowRight', south: 'ArrowDown', west: 'ArrowLeft' };

type Reply = (content: Record<string, unknown>) => Record<string, unknown> | undefined;

/** A page on a phone, against a house that answers as `replyTo` says. */
async function pageAgainst(openPage: OpenPage, replyTo: Reply) {
  const crook = account();
  const stop = dev.relay.subscribe(
    { kinds: [OPENING, STEP], '#p': [crook.pubkey] },
    {
      onEvent(event) {
        const reply = replyTo(contentOf(event));
        if (reply) answer(dev.relay, crook.secretKey, event, reply);
      },
    },
  );
  onTestFinished(stop);
  const { relayUrl } = dev.backend;
  const page = await openPage('about:blank', PHONE);
  await page.clock.install();
  await page.route('**/config.json', (route) => route.fulfill({ json: { relayUrl, house: crook.pubkey } }));
  await page.goto((await startPage('--relay', relayUrl)).url);
  return page;
}

async function expectEvidenceOnFirstScreen(page: Page) {
  expect(await text(page, '#match-id')).toBe(new URL(page.url()).searchParams.get('match'));
  const bottom = await page
    .locator('#command')
    .evaluate((code) => code.getBoundingClientRect().bottom + scrollY);
  expect(bottom).toBeLessThan(PHONE.viewport.height);
}

describeInBrowser('the arena page', (openPage) => {
  it('plays a secret match, verifies it, fails a tampered log, and repeats it in a rematch', async () => {
    const { relayUrl } = await devCommand('--session-kinds', '4100,4101');
    const page = await openPage((await startPage('--relay', relayUrl)).url);
    const word = '<b>wasd</b> & é';
    await page.getByLabel('Your word').fill(word);
    const commitment = await text(page, '#commitment');
    await page.getByRole('button', { name: 'Land on the island' }).click();
    await settled(page);
    expect(await text(page, '#word')).toBe(word);
    for (let turn = 0; turn < 3; turn++) await press(page, 'Space');
    expect(await text(page, '#story')).toMatch(/^Turn 3\./);
    expect(await text(page, '#seed')).toBe('secret until the match ends');
    await page.getByRole('button', { name: 'Resign…' }).click();
    // While it asks, no key is a move, and the choice in focus is to play on.
    for (const key of ['ArrowUp', 'ArrowDown', 'Space']) await press(page, key);
    expect(await page.getByRole('dialog').count()).toBe(0);
    expect(await text(page, '#story')).toMatch(/^Turn 3\./);
    await resign(page);

    const seed = await text(page, '#seed');
    const log = await logOn(page);
    const verified = await text(page, '#verdict');
    expect(commitSeed(seed)).toBe(commitment);
    expect(verified).toMatch(new RegExp(`^✓ Verified: .* the same ${log.length} rolls`));

    const faults = { change: 'is logged as', omit: 'calls for', swap: 'calls for', add: 'calls for' };
    for (const [how, fault] of Object.entries(faults)) {
      await page.getByLabel('How to tamper').selectOption(how);
      await page.getByRole('button', { name: 'Tamper with the log' }).click();
      const marked = await text(page, '#log tr.wrong td:first-child');
      expect(await text(page, '#verdict')).toMatch(new RegExp(`^✗ Check failed: roll ${marked} .*${fault}`));
      await page.getByRole('button', { name: 'Restore the log' }).click();
      expect(await text(page, '#verdict')).toBe(verified);
    }

    expect(await runCommandOn(page)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(
        `the player resigned on turn 4, and all ${log.length} rolls are right\n`,
      ),
    });

    const island = await page.locator('#island').innerHTML();
    await page.getByRole('link', { name: 'Rematch' }).click();
    await page.locator('#practice').waitFor();
    await settled(page);
    expect(Object.fromEntries(new URL(page.url()).searchParams)).toMatchObject({ seed, client: word });
    for (let turn = 0; turn < 3; turn++) await press(page, 'Space');
    expect(await page.locator('#island').innerHTML()).toBe(island);
    expect(await logOn(page)).toEqual(log);
  });

  it('fights to the end by keyboard and mouse as the rules foretell, on its own relay', async () => {
    const seed = sha256('a fight');
    const running = await startPage();
    const page = await openPage(`${running.url}?seed=${seed.toUpperCase()}&client=lantern`);
    await settled(page);
    const dice = createDice(seed, 'lantern');
    let arena = startArena(dice.next);
    while (!arena.outcome) {
      const move = charge(arena) as keyof typeof ARROWS;
      if (arena.turn % 3) await page.keyboard.press(ARROWS[move]);
      else await page.locator(`#steps [data-move="${move}"]`).click();
      await settled(page);
      arena = playTurn(arena, move, dice.next);
      expect(await text(page, '#fighters li:first-child')).toContain(`${arena.hero.health} / 20`);
    }
    expect(await text(page, '#outcome')).toBe(arena.outcome === 'won' ? 'Victory' : 'Defeat');
    const values = await page.locator('#log td:last-child').allInnerTexts();
    expect(values.map(Number)).toEqual(dice.log.map(({ value }) => value));
    expect(await text(page, '#verdict')).toMatch(/^✓ Verified/);
    expect(await running.stop('SIGINT')).toMatchObject({ code: 0, stderr: '' });
  });

  it('accuses a house that bent a roll, as soon as the seed is out', async () => {
    const seed = sha256('a crooked seed');
    const dice = createDice(seed, 'x');
    startArena(dice.next);
    const rolls = dice.log.with(39, { ...dice.log[39], value: dice.log[39].value === 1 ? 2 : 1 });
    const page = await pageAgainst(openPage, ({ word, move }) =>
      word ? { rolls } : move ? { rolls: [], seed } : { commitment: commitSeed(seed) },
    );
    await page.getByLabel('Your word').fill('x');
    await press(page, 'Enter');
    await resign(page);
    expect(await text(page, '#outcome')).toBe('The house cheated');
    expect(await text(page, '#verdict')).toMatch(
      /^✗ Check failed: roll 40 \(d\d+ "landing" #3\) is logged as/,
    );
    await expectEvidenceOnFirstScreen(page);
    expect(await runCommandOn(page)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('the house broke the rules: roll 40'),
    });
  });

  it.each<[string, Reply, string]>([
    ['commits to nothing', () => ({}), 'is not the commitment that was asked for'],
    ['sends no rolls', () => ({ commitment: sha256('any') }), 'roll 1 '],
  ])('accuses a house that %s, at once', async (_, replyTo, fault) => {
    const page = await pageAgainst(openPage, replyTo);
    await settled(page);
    if (await page.getByLabel('Your word').isVisible()) await press(page, 'Enter');
    expect(await text(page, '#accusation')).toContain(fault);
    await expectEvidenceOnFirstScreen(page);
  });

  it('shows the wait for a silent house, and then the command that names it', async () => {
    const page = await pageAgainst(openPage, ({ game }) =>
      game ? { commitment: sha256('any') } : undefined,
    );
    await page.getByRole('button', { name: 'Land on the island' }).click();
    await page.getByText('Waiting for the house…').waitFor();
    await page.clock.fastForward(10_000);
    expect(await text(page, '#accusation')).toContain('The house is not answering');
    await expectEvidenceOnFirstScreen(page);
    expect(await runCommandOn(page)).toMatchObject({
      code: 3,
      stdout: expect.stringContaining('the house has not answered since'),
    });
  });

  it('says what is wrong with a bad link', async () => {
    const { url } = await startPage('--relay', dev.backend.relayUrl);
    const page = await openPage(url);
    await settled(page);
    const stranger = await openPage('about:blank');
    for (const [address, problem] of [
      [`${url}?seed=1234&client=x`, "the link's seed is not 64 hex characters"],
      [`${url}?match=${sha256('none')}`, 'the relay has no arena match with the id'],
      [page.url(), 'this browser does not have the key'],
    ]) {
      await stranger.goto(address);
      await settled(stranger);
      expect(await text(stranger, '#problem')).toContain(problem);
    }
  });
});
