import type { Page } from 'playwright-core';
import { expect, it } from 'vitest';
import { describeInBrowser } from '../../../support/browser.js';
import { sha256, sign } from '../../../support/events.js';
import { PLAYERS, signedGame } from '../../../support/game.js';
import { description, kernelModule } from '../../../support/modules.js';
import { catalogueServer, PUBLISHER } from '../support.js';

const MARKUP = `"'><img id=injected src=x onerror=alert(1)></title></code><script id=injected>&amp;`;
const LONG = 'W'.repeat(600);
const PHONE = { viewport: { width: 320, height: 640 } };

/** A server on which every text that a stranger or the operator can write is markup, or far too wide. */
async function hostileServer() {
  const server = await catalogueServer({ identity: { name: MARKUP, description: MARKUP, contact: MARKUP } });
  const module = kernelModule({
    response: description({ kernel: MARKUP, variants: { [MARKUP + LONG]: {} } }),
  });
  const urls = [
    'javascript:alert(1)',
    ' javascript:alert(1)//http://',
    'data:text/html,x',
    '//evil.example',
    'https://bank.example@evil.example/',
    `HTTPS://good.example/${MARKUP}${LONG}`,
  ];
  const rules = await server.publish(module, 'tiny', {
    content: `${MARKUP}\n${LONG}\n${MARKUP}`,
    created_at: 2 ** 48 - 1,
    tags: [
      ...urls.map((url) => ['url', url]),
      ['source', 'JavaScript:alert(1)', `\u202e${MARKUP}`],
      ['spec', sha256(''), 'file:///etc/passwd'],
    ],
  });
  await server.publish(module, 'w'.repeat(32), { content: 'W'.repeat(120), abi: '<img/id=injected>$(x)' });
  const game = signedGame({
    rules: rules.id,
    moves: [MARKUP, 'W'.repeat(256)],
    timingRelay: `wss://x.example/${LONG}`,
  });
  const profiles = [PUBLISHER, PLAYERS.first].map((who) =>
    sign(who, { kind: 0, content: JSON.stringify({ name: MARKUP }) }),
  );
  await server.keep([
    ...game.events,
    ...profiles,
    sign(PLAYERS.second, { kind: 3422, tags: [['game', MARKUP]] }),
  ]);
  const paths = [
    '/',
    `/?q=${encodeURIComponent(MARKUP)}`,
    '/games',
    `/games?player=${encodeURIComponent(MARKUP.slice(0, 20))}`,
    `/players/${PLAYERS.first.pubkey}`,
    `/games/${game.session.id}`,
    '/status',
    '/rules/x',
    `/rules/${rules.id}`,
  ];
  return { ...server, paths };
}

/** The lowest contrast, by the formula of WCAG 2, between any text on the page and its background. */
function lowestContrast(page: Page) {
  return page.evaluate(() => {
    const luminance = (colour: string) =>
      [0.2126, 0.7152, 0.0722].reduce((sum, weight, index) => {
        const value = Number(colour.match(/[\d.]+/g)?.[index]) / 255;
        return sum + weight * (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
      }, 0.05);
    const background = (element: Element): string => {
      const colour = getComputedStyle(element).backgroundColor;
      return colour === 'rgba(0, 0, 0, 0)' && element.parentElement
        ? background(element.parentElement)
        : colour;
    };
    const ratios = [...document.body.querySelectorAll('*')]
      .filter((element) => [...element.childNodes].some((node) => node instanceof Text && node.data.trim()))
      .map((element) => luminance(getComputedStyle(element).color) / luminance(background(element)));
    return Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
  });
}

describeInBrowser('the pages in a browser', (openPage) => {
  it('show hostile text as text, within the width of a phone and within their own policy', async () => {
    const { httpUrl, paths } = await hostileServer();
    const page = await openPage(`${httpUrl}/healthz`, PHONE);
    const violations: string[] = [];
    page.on('console', (line) => /Security Policy|Trusted/.test(line.text()) && violations.push(line.text()));
    for (const path of paths) {
      await page.goto(httpUrl + path);
      if (/(games|rules)\/[0-9a-f]{64}$/.test(path)) {
        await page.locator('#check').click();
        await page.locator('#outcome .notice, #outcome[data-tone=bad]').waitFor();
      }
      expect(await page.locator('#injected').count(), path).toBe(0);
      expect(await page.evaluate(() => document.documentElement.scrollWidth), path).toBe(
        PHONE.viewport.width,
      );
    }
    expect(violations).toEqual([]);
    expect(await page.locator('h1').textContent()).toBe(MARKUP);
    expect(await page.locator('#checks li').last().textContent()).toContain(`variants: ${MARKUP}`);
    expect(await page.locator('main').textContent()).not.toContain('\u202e');
    const origins = await page
      .locator('a')
      .evaluateAll((links: HTMLAnchorElement[]) => links.map(({ origin }) => origin));
    expect(new Set(origins)).toEqual(new Set([httpUrl, 'https://good.example']));
  });

  it('give each menu room for its choice on a phone', async () => {
    const server = await catalogueServer();
    await server.publishExample();
    const page = await openPage(`${server.httpUrl}/?publisher=${PUBLISHER.pubkey}`, PHONE);
    const shortfalls = await page.locator('select').evaluateAll((menus: HTMLElement[]) =>
      menus.map((menu) => {
        const width = menu.offsetWidth;
        menu.style.flex = 'none';
        return Math.max(0, menu.offsetWidth - width);
      }),
    );
    expect(shortfalls).toEqual([0, 0]);
  });

  it('lead from a name beside the board to its player, and drop a wrong module there too', async () => {
    const server = await catalogueServer({ only: 'relay' });
    const { events, session } = signedGame({ rules: (await server.publishExample()).id });
    await server.keep(events);
    const page = await openPage(`${server.httpUrl}/games/${session.id}`);
    await page.locator('#check').click();
    const chooser = page.locator('#own-module input');
    await chooser.waitFor();
    await chooser.setInputFiles({ name: 'm.wasm', mimeType: '', buffer: Buffer.from('wrong') });
    await page.locator('#checks').getByText('your file has another digest').waitFor();
    expect(await chooser.inputValue()).toBe('');
    await page.locator('.player.second a').click();
    await page.waitForURL(`${server.httpUrl}/players/${PLAYERS.second.pubkey}`);
  });

  it('would not run markup or an uploaded script that got past the escaping', async () => {
    const server = await catalogueServer();
    const script = Buffer.from('document.title = "ran"');
    await server.publish(script, 'tiny');
    const page = await openPage(server.httpUrl);
    await page.route(`${server.httpUrl}/games`, async (route) => {
      const response = await route.fetch();
      const scripts = `<script>${script}</script><script src="/${sha256(script)}.js"></script>`;
      await route.fulfill({
        response,
        body: (await response.text()).replace('</main>', `${scripts}</main>`),
      });
    });
    await page.goto(`${server.httpUrl}/games`);
    expect([await page.locator('main script').count(), await page.title()]).toEqual([2, 'Games · rulekeep']);
    await expect(page.evaluate('document.body.innerHTML = "<b>"')).rejects.toThrow('TrustedHTML');
  });

  it('can be searched, verified and copied from with the keyboard alone', async () => {
    const server = await catalogueServer();
    await server.publish(kernelModule(), 'tiny');
    const { id } = await server.publishExample();
    const page = await openPage(server.httpUrl, { permissions: ['clipboard-read', 'clipboard-write'] });
    const tabTo = async (selector: string) => {
      const focused = page.locator(`${selector}:focus-visible`);
      for (let presses = 0; presses < 30 && !(await focused.count()); presses++)
        await page.keyboard.press('Tab');
      expect(await focused.evaluate((element) => getComputedStyle(element).outlineStyle)).toBe('solid');
    };
    await tabTo('.skip');
    await page.keyboard.press('Enter');
    await page.keyboard.press('Tab');
    await page.keyboard.type('noughts\n');
    await page.waitForURL(/\?q=noughts/);
    await tabTo('.entry a');
    await page.keyboard.press('Enter');
    await page.waitForURL(`**/rules/${id}`);
    await tabTo('#check');
    await page.keyboard.press('Enter');
    expect(await page.locator('#outcome p').textContent()).toMatch(/^Verified/);
    await page.keyboard.press('Tab');
    await page.keyboard.press('Space');
    await page.getByRole('button', { name: 'Copied' }).waitFor();
    expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(
      `rulekeep verify ${id} --relay ${server.relayUrl}`,
    );
  });

  it('follow the light or dark setting, and stay legible in both', async () => {
    const server = await catalogueServer();
    const { id } = await server.publishExample();
    await server.publish(kernelModule(), 'tiny');
    await server.withhold('blob', sha256(kernelModule()));
    const game = signedGame({ rules: id });
    await server.keep(game.events);
    const page = await openPage(server.httpUrl);
    for (const path of ['/', `/rules/${id}`, '/status', `/games/${game.session.id}`]) {
      await page.goto(server.httpUrl + path);
      if (path.startsWith('/games/')) {
        await page.locator('#check').click();
        await page.locator('[data-state=judged]').waitFor();
      }
      const papers = new Set<string>();
      for (const colorScheme of ['light', 'dark'] as const) {
        await page.emulateMedia({ colorScheme });
        papers.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
        expect(await lowestContrast(page), `${path}, ${colorScheme}`).toBeGreaterThanOrEqual(4.5);
      }
      expect(papers.size).toBe(2);
    }
  });
});
