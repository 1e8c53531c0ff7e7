import type { Page } from 'playwright-core';
import { afterEach, expect, it } from 'vitest';
import { audit } from '../../examples/arena/audit.js';
import { STEP } from '../../examples/support/events.js';
import { describeInBrowser, type OpenPage } from '../support/browser.js';
import { logOn, press, resign, settled, startPage, text } from './arena-browser.js';
import { useDev } from './support.js';

const dev = useDev();
afterEach(() => dev.backend.faults.clear());

const idOn = (page: Page) => text(page, '#match-id');
const turnOn = async (page: Page) => Number(/^Turn (\d+)/.exec(await text(page, '#story'))?.[1] ?? 0);

async function land(page: Page, url: string) {
  await page.goto(url);
  await settled(page);
  await press(page, 'Enter');
}

async function startMatch(openPage: OpenPage) {
  const { url } = await startPage('--relay', dev.backend.relayUrl);
  const page = await openPage('about:blank');
  await land(page, url);
  const { house, player } = await audit(dev.relay, await idOn(page));
  return { page, url, sides: { house, player } };
}

/** The audit also fails a side that a retry has led to answer twice. */
async function expectToEndWhole(page: Page, turns: number) {
  await resign(page);
  expect(await text(page, '#verdict')).toMatch(/^✓ Verified/);
  expect(await audit(dev.relay, await idOn(page))).toMatchObject({ status: 'verified', turns: turns + 1 });
}

describeInBrowser('a match in the arena', (openPage) => {
  it('goes on after a reload, after Back, and in a second tab', async () => {
    const { page } = await startMatch(openPage);
    await press(page, 'Space');
    const seen = async () => [await idOn(page), await logOn(page), await page.locator('#island').innerHTML()];
    const before = await seen();
    await page.reload();
    await settled(page);
    expect(await seen()).toEqual(before);

    await page.getByRole('link', { name: 'New match' }).click();
    await page.getByLabel('Your word').waitFor();
    const commitment = await text(page, '#commitment');
    await page.reload();
    await settled(page);
    expect(await text(page, '#commitment')).toBe(commitment);
    await page.goBack();
    await settled(page);
    expect(await seen()).toEqual(before);

    const tab = await page.context().newPage();
    await tab.goto(page.url());
    await settled(tab);
    await press(tab, 'Space');
    // The first tab is a turn behind, so its move is not sent.
    await press(page, 'Space');
    expect(await turnOn(page)).toBe(2);
    await expectToEndWhole(page, 2);
  });

  it('goes on after a reload with a move under way', async () => {
    const { page, sides } = await startMatch(openPage);
    dev.backend.faults.add({ type: 'withhold-ok', filter: { authors: [sides.player] }, times: 1 });
    await page.keyboard.press('Space');
    await expect.poll(() => dev.backend.faults.list(), { timeout: 10_000 }).toEqual([]);
    await page.reload();
    await settled(page);
    expect(await turnOn(page)).toBe(1);
    await expectToEndWhole(page, 1);
  });

  it('goes on when either side is cut off or refused, and says why it waits', async () => {
    const { page, sides } = await startMatch(openPage);
    const { faults } = dev.backend;
    let turns = 0;
    for (const author of [sides.player, sides.house]) {
      const once = { filter: { kinds: [STEP], authors: [author] }, times: 1 };
      for (const fault of [
        { type: 'drop', on: 'publish' },
        { type: 'drop', on: 'answer' },
        { type: 'refuse', reason: 'blocked: not now' },
      ] as const) {
        faults.add({ ...fault, ...once });
        await page.keyboard.press('Space');
        if (fault.type === 'refuse') {
          await page
            .getByText(author === sides.player ? /^Trying again: .*not now/ : 'Waiting for the house…')
            .waitFor();
        }
        await settled(page);
        expect([await turnOn(page), faults.list()]).toEqual([++turns, []]);
      }
    }

    // Each new connection is cut at its first request.
    faults.add({ type: 'drop', on: 'query' });
    dev.backend.disconnect();
    await page.keyboard.press('Space');
    await page.getByText('The connection to the relay is lost').waitFor();
    faults.clear();
    await settled(page);
    await expectToEndWhole(page, turns + 1);
  });

  it('is played with a browser clock that is seconds or an hour wrong', async () => {
    const { url } = await startPage('--relay', dev.backend.relayUrl);
    const page = await openPage('about:blank');
    for (const seconds of [-3, 8, -3600, 3600]) {
      await page.clock.setSystemTime(Date.now() + seconds * 1000);
      await land(page, url);
      expect(((await page.evaluate(() => Date.now())) - Date.now()) / 1000 / seconds).toBeGreaterThan(0.5);
      // And it is put right in the middle of the match.
      await page.clock.setSystemTime(Date.now());
      await expectToEndWhole(page, 0);
    }
  });
});
