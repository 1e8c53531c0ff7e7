import { readFileSync, writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { replay } from '../../../../games/replay/replay.js';
import { describeInBrowser } from '../../../support/browser.js';
import { sign } from '../../../support/events.js';
import { launchFirefox } from '../../../support/firefox.js';
import { PLAYERS, verdictOf } from '../../../support/game.js';
import { mockHttp } from '../../../support/mock-http.js';
import { lyingModule } from '../../../support/modules.js';
import { describeSlow, findProgram } from '../../../support/requirements.js';
import {
  bundleOf,
  exampleGame,
  exampleModule,
  exampleRules,
  receiptFor,
  rulesFor,
  TIMER,
  timedGame,
} from './support.js';

const FIREFOX = findProgram('firefox-esr', 'firefox');
const MARKUP = '</script><img src=x onerror=alert(1)><!--';

/** Runs in the page: the tone and the words of the verdict, once the checks have ended. */
const VERDICT = `(async () => {
  for (;;) {
    const box = document.querySelector('#outcome:not([data-tone=running]), #game > .notice');
    if (box) return box.dataset.tone + ': ' + box.textContent;
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
})()`;

function suite(openUrl: (url: string) => Promise<{ evaluate(expression: string): Promise<unknown> }>) {
  const open = (path: string) => openUrl(pathToFileURL(path).href);

  it("shows the game and its verdict, keeps players' text as text, and can reach nothing", async () => {
    const rules = rulesFor(exampleModule, undefined, MARKUP);
    const game = exampleGame({ rules: rules.id, timingRelay: `wss://${MARKUP}` });
    const illegal = game.ply({ seat: 'first', step: 1, move: MARKUP, createdAt: game.session.created_at });
    const page = await open(await bundleOf(game, [rules, illegal, ...game.events]));
    expect(await page.evaluate(VERDICT)).toMatch(/^warn: Unverified: first player wins.*100–0.*no receipt/);
    expect(await page.evaluate(`document.querySelectorAll('.square .piece').length`)).toBe(5);
    expect(await page.evaluate(`document.querySelector('#game').textContent`)).toContain(MARKUP);
    expect(await page.evaluate(`document.querySelectorAll('img').length`)).toBe(0);

    const server = await mockHttp((_, response) => response.end());
    const refused = `new Promise((resolve) => {
      addEventListener('securitypolicyviolation', (event) => resolve(event.effectiveDirective));
      fetch('${server.url}', { mode: 'no-cors' }).then(() => resolve('fetched'), () => {});
    })`;
    expect(await page.evaluate(refused)).toBe('connect-src');
    expect(server.requests).toHaveLength(0);
  });

  it('takes no key that the players have not named, and holds the game against the key that the reader names', async () => {
    const game = exampleGame();
    const withKey = async (page, key: string) => {
      await page.evaluate(`(() => {
        const field = document.querySelector('#witness');
        field.value = '${key}';
        field.form.requestSubmit();
      })()`);
      return page.evaluate(VERDICT);
    };
    const page = await open(await bundleOf(game, [exampleRules, ...game.events, receiptFor(game)]));
    expect(await page.evaluate(VERDICT)).toMatch(/^warn: Unverified.*Nobody whom you trust vouches/);
    expect(await withKey(page, TIMER.pubkey)).toMatch(/^good: .*vouches as timer/);
    expect(await withKey(page, PLAYERS.first.pubkey)).toMatch(/^warn: Unverified/);

    const cut = await open(
      await bundleOf(game, [exampleRules, ...game.events.toSpliced(6, 1), receiptFor(game)]),
    );
    expect(await cut.evaluate(VERDICT)).toMatch(/^warn: Unverified.*does not match them/);
    expect(await withKey(cut, TIMER.pubkey)).toMatch(/^bad: Unverified: it fails/);
  });

  it('is not green for a loser who cuts the game short and claims a win on time', async () => {
    const game = timedGame();
    const claim = game.conclude('second', verdictOf('timeout', 0), game.session.created_at + 1000);
    const events = [exampleRules, game.challenge, game.session, ...game.plies.slice(0, 4), claim];
    const page = await open(await bundleOf(game, events));
    expect(await page.evaluate(VERDICT)).toMatch(/^warn: Unverified: second player wins on time/);
  });

  it('is green with no key typed, checks again after a browser has saved it, and keeps no verdict from then', async () => {
    const path = await bundleOf(timedGame());
    const page = await open(path);
    const verdict = await page.evaluate(VERDICT);
    expect(verdict).toMatch(/^good: First player wins/);
    const saved = `<!DOCTYPE html>\n${await page.evaluate('document.documentElement.outerHTML')}`;
    writeFileSync(path, `\ufeff${saved.replace('First player wins', 'Stale').replaceAll('\n', '\r\n')}`);
    expect((await replay({ file: path })).outcome).toBe('confirmed');
    const again = await open(path);
    await expect.poll(() => again.evaluate(VERDICT), { timeout: 30_000 }).toBe(verdict);

    writeFileSync(path, saved.replace('BEGIN MODULE-----\n', '$&AAAA'));
    const damaged = await open(path);
    await expect.poll(() => damaged.evaluate(VERDICT), { timeout: 30_000 }).toContain('cannot be unpacked');
  });

  it('shows the names that the players have signed, as text, in place of what it states', async () => {
    const game = timedGame();
    const named = (seat, name) => sign(PLAYERS[seat], { kind: 0, content: JSON.stringify({ name }) });
    const forged = { ...named('second', 'Bo'), content: '{"name":"Famous"}' };
    const page = await open(
      await bundleOf(game, undefined, undefined, [named('first', '<img src=x>'), forged]),
    );
    expect(await page.evaluate(VERDICT)).toMatch(/^good/);
    expect(await page.evaluate(`document.querySelector('h1').textContent`)).toMatch(
      /^<img src=x> against npub1/,
    );
    expect(await page.evaluate(`document.querySelector('#game').textContent`)).not.toMatch(
      /Unchecked|Famous/,
    );
  });

  it('marks a false conclusion, but only on evidence', async () => {
    const game = timedGame({ verdict: verdictOf('line', 0) });
    const claims = `document.querySelector('#claims').textContent`;
    const page = await open(await bundleOf(game));
    expect(await page.evaluate(VERDICT)).toMatch(
      /^good: First player wins.*despite a false claim by the second/,
    );
    expect(await page.evaluate(claims)).toContain('False: ');
    const bare = await open(await bundleOf(game, [exampleRules, ...game.events]));
    expect(await bare.evaluate(VERDICT)).not.toMatch(/false/i);
    expect(await bare.evaluate(claims)).toContain('Not judged: ');
  });

  it('gives no verdict from another module, or from data that is damaged', async () => {
    const path = await bundleOf(exampleGame(), undefined, lyingModule());
    expect(await (await open(path)).evaluate(VERDICT)).toMatch(/^warn: Not replayed/);
    writeFileSync(path, readFileSync(path, 'utf8').replace('BEGIN MODULE-----\n', '$&AAAA'));
    expect(await (await open(path)).evaluate(VERDICT)).toContain('MODULE block cannot be unpacked');
  });
}

describeInBrowser('a bundle on a disk, in Chromium', (openPage) => suite(openPage));

describeSlow('firefox', FIREFOX, 'a bundle on a disk, in Firefox', () => {
  let firefox: Awaited<ReturnType<typeof launchFirefox>>;
  beforeAll(async () => {
    firefox = await launchFirefox(FIREFOX as string);
  }, 120_000);
  afterAll(() => firefox?.close());
  suite((url) => firefox.open(url));
});
