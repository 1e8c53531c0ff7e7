import { join } from 'node:path';
import { expect, it } from 'vitest';
import { plainUrl, testDev } from '../dev/support.js';
import { movesOn, PHONE } from '../server/pages/game/support.js';
import { playMove, press, sees, square } from '../server/pages/play/support.js';
import { describeInBrowser } from '../support/browser.js';
import { PROJECT_ROOT, rulekeep, startCommand } from '../support/command.js';
import { scratchDirectory } from '../support/scratch.js';

const HOME = join(PROJECT_ROOT, 'examples/connect-four');

async function build() {
  const module = join(scratchDirectory(), 'connectfour.wasm');
  expect(await startCommand(['build', join(HOME, 'rules.ts'), module]).finished).toMatchObject({ code: 0 });
  return module;
}

describeInBrowser('Connect Four', (openPage) => {
  it('passes its vectors, and is played by a click, a key or a premove anywhere in a column', async () => {
    const module = await build();
    const inspected = await rulekeep(['inspect', module, '--vectors', join(HOME, 'vectors.json')]);
    expect(inspected).toMatchObject({ code: 0, stdout: expect.stringContaining('8 of 8') });

    const dev = await testDev({ modules: [module], opponent: { moves: ['d', 'a'], afterwards: 'silence' } });
    const page = await openPage(plainUrl(dev, '/dev/play'), PHONE);
    await press(page, 'Play');
    await sees(page, 'Your move');
    await square(page, 'd5').hover();
    await page.locator('[data-square=d1].aimed').waitFor();
    expect(await page.getByLabel('Legal moves').isVisible()).toBe(false);
    await playMove(page, 0, 'd5');
    await page.locator('[data-square=d2].last').waitFor();
    await playMove(page, 2, 'e1');
    await page.locator('[data-square=e2].target').waitFor();
    await square(page, 'e6').focus();
    await page.keyboard.press('ArrowRight');
    await page.keyboard.press('Enter');
    await page.locator('[data-square=f1].last').waitFor();
    await square(page, 'c6').click();
    await sees(page, 'Your premove');
    dev.scriptOpponent({ moves: ['d', 'a', 'a'] });
    await sees(page, 'You win');
    expect(await movesOn(page)).toEqual(['d', 'd', 'e', 'a', 'f', 'a', 'c']);
  });
});
