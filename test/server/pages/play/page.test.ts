import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { describe, expect, it } from 'vitest';
import { readExampleModule } from '../../../../client/rules/example-game.js';
import { plainUrl, testDev } from '../../../dev/support.js';
import { describeInBrowser } from '../../../support/browser.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { movesOn, PHONE, piecesOn, verdictOn } from '../game/support.js';
import { playMove, press, sees, square } from './support.js';

/** Waits until the player's move number `step` can be made. */
async function turn(page: Page, step: number) {
  await page
    .locator(`.move-list li:nth-child(${step - 1}) .second, .move-list:empty`)
    .first()
    .waitFor({ state: 'attached' });
  await page.locator('.movable, .target').first().waitFor();
}

async function keys(page: Page, ...names: string[]) {
  for (const name of names) await page.keyboard.press(name);
}

const sanki = (...moves: string[]) => moves.map((move) => JSON.stringify([...move.split(' '), null]));

describeInBrowser('the page on which a person plays', (openPage) => {
  it('plays a whole game through dropped connections, a reload and a wrong clock, then rematches', async () => {
    const dev = await testDev({ opponent: { moves: ['a2', 'b2'], afterwards: 'silence' } });
    const page = await openPage(plainUrl(dev, '/healthz'));
    await page.addInitScript('{ const now = Date.now; Date.now = () => now() - 3_600_000; }');
    await page.goto(plainUrl(dev, '/dev/play'));
    await press(page, 'Play');
    await turn(page, 1);
    dev.faults.add({ type: 'drop', on: 'publish', filter: { kinds: [3423] }, times: 1 });
    await square(page, 'a3').click();
    await turn(page, 2);
    expect(dev.faults.list()).toEqual([]);

    await page.reload();
    await turn(page, 2);
    expect(await piecesOn(page)).toEqual(['a2 nought', 'a3 cross']);
    dev.disconnect();
    await square(page, 'b1').focus();
    await keys(page, 'ArrowUp', 'ArrowUp', 'Enter');
    await turn(page, 3);
    dev.disconnect();
    await square(page, 'c3').dblclick();
    await sees(page, 'You win with a lineConcluded');
    const record = await page.getByRole('link', { name: 'Check this game' }).getAttribute('href');

    dev.scriptOpponent({ moves: ['b2'], draws: 'offer' });
    await press(page, 'Rematch');
    await press(page, 'Accept the draw');
    await sees(page, 'Draw by agreementConcluded');
    expect(await movesOn(page)).toEqual(['b2']);

    await page.goto(plainUrl(dev, record ?? ''));
    await expect
      .poll(() => verdictOn(page), { timeout: 30_000 })
      .toMatch(/^good: .*irst player wins with a line.*conclusion agrees/);
    expect(await movesOn(page)).toEqual(['a3', 'a2', 'b3', 'b2', 'c3']);
    expect(await page.locator('#uncounted li').count()).toBe(0);
  });

  it('lists moves that it cannot draw, offers a draw, asks before resigning and claims a timeout', async () => {
    // The example game, with its squares in capitals and a position that is no grid.
    let module = Buffer.from(await readExampleModule()).toString('latin1');
    const wide = (text: string) => Buffer.from(text, 'utf16le').toString('latin1');
    module = module.replace(wide('.../.../...'), wide('---/---/---'));
    const oneLetterString = '\x02\0\0\0\x02\0\0\0';
    module = module.replace(`${oneLetterString}.`, `${oneLetterString}-`);
    for (const name of ['a1', 'a2', 'a3', 'b1', 'b2', 'b3', 'c1', 'c2', 'c3'])
      module = module.replace(wide(name), wide(name.toUpperCase()));
    const file = join(scratchDirectory(), 'other.wasm');
    writeFileSync(file, module, 'latin1');
    const dev = await testDev({ modules: [file], opponent: { moves: ['A1'], afterwards: 'silence' } });
    const page = await openPage(plainUrl(dev, '/dev/play'), PHONE);
    const play = async (move: string) => {
      await page.getByLabel('Legal moves').selectOption(move);
      await press(page, 'Play');
    };
    await press(page, 'Play');
    await press(page, 'Offer a draw');
    await play('B2');
    await page.getByRole('button', { name: 'B2, offering a draw' }).waitFor();
    await play('C3');
    await sees(page, 'You play first');
    await page.getByRole('button', { name: 'Resign' }).dblclick();
    await sees(page, 'Your opponent’s moveYou play first');
    dev.clock.advance(1000);
    await sees(page, 'You win on timeConcluded');

    await page.getByRole('link', { name: 'New game' }).click();
    await press(page, 'Play');
    await press(page, 'Resign');
    await press(page, 'Yes, resign');
    await sees(page, 'You lose by resignationConcluded');
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(PHONE.viewport.width);
    await dev.reset();
    await page.getByText('That game cannot be opened').waitFor();
  });

  it('says why it cannot go on, and goes on once it can', async () => {
    const dev = await testDev({ opponent: { moves: ['a2'], afterwards: 'silence' } });
    const page = await openPage(plainUrl(dev, '/healthz'));
    const refusal = { type: 'refuse', on: 'query', reason: 'blocked: not today' };
    for (const [fault, words] of [
      [refusal, 'not today'],
      [{ type: 'blob-missing' }, 'The module was not found'],
    ]) {
      dev.faults.add(fault);
      await page.goto(plainUrl(dev, '/dev/play'));
      await page.locator('.lobby .fault', { hasText: words }).waitFor();
      dev.faults.clear();
    }
    await press(page, 'Play');
    await turn(page, 1);
    await square(page, 'b2').click();
    await turn(page, 2);

    dev.faults.add(refusal);
    await page.reload();
    await page.getByText('not today').first().waitFor();
    dev.faults.clear();
    await press(page, 'Try again');
    await turn(page, 2);

    const time = dev.clock.now();
    dev.clock.set(time - 300);
    await sees(page, 'The server’s clock is 5 min behind');
    await press(page, 'Resign');
    await sees(page, 'Give up this game?');
    await press(page, 'Play on');
    dev.clock.set(time);
    await page.locator('#standing .fault').waitFor({ state: 'hidden' });
  });

  it('keeps its address and the focus, resigns behind a move on its way, and takes up a game that dev has reverted', async () => {
    const dev = await testDev({ opponent: { moves: ['a2'], afterwards: 'silence' } });
    const page = await openPage(plainUrl(dev, '/dev/play'));
    const focusIsIn = (selector: string) =>
      page.evaluate((one) => !!document.activeElement?.closest(one), selector);
    await press(page, 'Play');
    await turn(page, 1);
    expect(await focusIsIn('.game-board')).toBe(true);
    const address = page.url();
    await page.locator('.skip').press('Enter');
    expect([page.url(), await focusIsIn('#main')]).toEqual([address, true]);
    await square(page, 'b2').click();
    await turn(page, 2);
    await press(page, 'Previous move');
    await sees(page, 'This is an earlier position');
    await press(page, 'Back to the game');

    const snapshot = await dev.snapshot();
    dev.faults.add({ type: 'delay', on: 'publish', ms: 2500, filter: { kinds: [3423] }, times: 1 });
    await square(page, 'c3').click();
    await sees(page, 'Sending your move');
    const mayLeave = () => page.evaluate("dispatchEvent(new Event('beforeunload', { cancelable: true }))");
    expect(await mayLeave()).toBe(false);
    await press(page, 'Resign');
    await press(page, 'Yes, resign');
    await sees(page, 'You lose by resignationConcluded');
    expect([await movesOn(page), await focusIsIn('.play-controls')]).toEqual([['b2', 'a2', 'c3'], true]);
    expect(await mayLeave()).toBe(true);

    // By then the client has stopped following the game.
    await page.waitForTimeout(4000);
    await dev.revert(snapshot);
    await sees(page, 'Your moveYou play first');
    expect(await movesOn(page)).toEqual(['b2', 'a2']);
  });

  describe.skipIf(!process.env.SANKI_WASM)('with the real Sanki module', () => {
    it('promotes by mouse and keyboard, and drops by touch', async () => {
      const opponent = { moves: sanki('a7 a5', 'h7 h6', 'h6 h5', 'h5 h4') };
      const dev = await testDev({ modules: [process.env.SANKI_WASM ?? ''], opponent });
      const page = await openPage(plainUrl(dev, '/dev/play'), { hasTouch: true });
      await press(page, 'Play');
      for (const [index, move] of ['b2 b4', 'b4 a5', 'a5 a6', 'a6 b7', 'b7 a8'].entries()) {
        const [from, to] = move.split(' ');
        await turn(page, index + 1);
        await square(page, from).dragTo(square(page, to));
      }
      await page.getByRole('dialog').waitFor();
      await keys(page, 'ArrowRight', 'Enter');
      await turn(page, 6);
      expect(await movesOn(page)).toContain('bxa8=R');

      dev.scriptOpponent({ moves: sanki('d7 d5', 'd5 e4', 'h7 h6') });
      await page.goBack();
      await page.getByRole('group', { name: 'You play' }).getByLabel('ogi').check();
      await press(page, 'Play');
      for (const [index, move] of ['e2 e4', 'b1 c3', 'c3 e4'].entries()) {
        await turn(page, index + 1);
        for (const name of move.split(' ')) await square(page, name).tap();
      }
      await turn(page, 4);
      await page.getByRole('button', { name: '1 fu in hand' }).tap();
      await square(page, 'e5').tap();
      await turn(page, 5);
      expect((await movesOn(page)).slice(0, 7)).toEqual(['Fe4', 'd5', 'Nc3', 'dxe4', 'Nxe4', 'h6', 'F*e5']);
    });

    it('takes the choice of a promotion away when the game ends', async () => {
      const opponent = { moves: sanki('a7 a5', 'h7 h6', 'h6 h5', 'h5 h4') };
      const dev = await testDev({ modules: [process.env.SANKI_WASM ?? ''], opponent });
      const page = await openPage(plainUrl(dev, '/dev/play'));
      await press(page, 'Play');
      for (const [index, move] of ['b2 b4', 'b4 a5', 'a5 a6', 'a6 b7', 'b7 a8'].entries())
        await playMove(page, 2 * index, move);
      await page.getByRole('dialog').waitFor();
      dev.clock.advance(1000);
      await sees(page, 'You lose on time');
      expect(await page.getByRole('dialog').count()).toBe(0);
    });
  });
});
