import type { Page } from 'playwright-core';
import { commitSeed, createDice } from 'rulekeep/play';
import { expect, it } from 'vitest';
import { answer } from '../../examples/arena/protocol.js';
import { playTurn, startArena } from '../../examples/arena/rules.js';
import { contentOf, OPENING, STEP } from '../../examples/support/relay.js';
import { describeInBrowser } from '../support/browser.js';
import { account, sha256 } from '../support/events.js';
import { charge, devCommand, startExample, useDev } from './support.js';

const dev = useDev();
const ARROWS = { north: 'ArrowUp', east: 'ArrowRight', south: 'ArrowDown', west: 'ArrowLeft' };

async function startPage(...args: string[]) {
  const running = startExample('arena/main.ts', ...args);
  const [, url] = await running.waitFor(/Arena: (\S+)\n/);
  return { ...running, url };
}

const text = (page: Page, selector: string) => page.locator(selector).innerText();
const settled = (page: Page) => page.locator('#game[aria-busy="false"]').waitFor();
const logOn = (page: Page) => page.locator('#log tr').allInnerTexts();

async function press(page: Page, key: string) {
  await page.keyboard.press(key);
  await settled(page);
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
    await page.getByRole('button', { name: 'Resign' }).click();
    await settled(page);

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

    const [, , , ...args] = (await text(page, '#command')).split(' ');
    expect(await startExample('arena/verify.ts', ...args).finished).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(
        `the player resigned on turn 4, and all ${log.length} rolls are right\n`,
      ),
    });

    const island = await page.locator('#island').innerHTML();
    await page.getByRole('link', { name: 'Rematch' }).click();
    await page.locator('#practice').waitFor();
    await settled(page);
    expect(Object.fromEntries(new URL(page.url()).searchParams)).toEqual({ seed, client: word });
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
    const crook = account();
    const seed = sha256('a crooked seed');
    const dice = createDice(seed, 'x');
    startArena(dice.next);
    const rolls = dice.log.with(39, { ...dice.log[39], value: dice.log[39].value === 1 ? 2 : 1 });
    const replyTo = ({ word, move }: Record<string, unknown>) =>
      word ? { rolls } : move ? { rolls: [], seed } : { commitment: commitSeed(seed) };
    await dev.relay.watch(
      { kinds: [OPENING, STEP], '#p': [crook.pubkey] },
      (event) => answer(dev.relay, crook.secretKey, event, replyTo(contentOf(event))),
      () => {},
    );
    const { relayUrl } = dev.backend;
    const page = await openPage('about:blank');
    await page.route('**/config.json', (route) => route.fulfill({ json: { relayUrl, house: crook.pubkey } }));
    await page.goto((await startPage('--relay', relayUrl)).url);
    await page.getByLabel('Your word').fill('x');
    await press(page, 'Enter');
    await page.getByRole('button', { name: 'Resign' }).click();
    await settled(page);
    expect(await text(page, '#outcome')).toBe('The house cheated');
    expect(await text(page, '#verdict')).toMatch(
      /^✗ Check failed: roll 40 \(d\d+ "landing" #3\) is logged as/,
    );
  });

  it('says what is wrong with a bad link or a lost relay', async () => {
    const { relayUrl, stop } = await devCommand('--session-kinds', '4100,4101');
    const { url } = await startPage('--relay', relayUrl);
    const page = await openPage(`${url}?seed=1234&client=x`);
    await settled(page);
    expect(await text(page, '#problem')).toContain("the link's seed is not 64 hex characters");

    await page.goto(`${url}?seed=${sha256('a seed')}&client=x`);
    await settled(page);
    await stop();
    await press(page, 'Space');
    expect(await text(page, '#problem')).toContain(`the connection to ${relayUrl} is lost`);
  });
});
