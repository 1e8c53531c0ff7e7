import { npubEncode } from 'nostr-tools/nip19';
import { describe, expect, it } from 'vitest';
import { describeInBrowser } from '../../../support/browser.js';
import { sign } from '../../../support/events.js';
import { GAME_START, PLAYERS, signedGame, variations, verdictOf } from '../../../support/game.js';
import { readSankiModule } from '../../../support/modules.js';
import { testClock } from '../../../support/server.js';
import { lyingServer, PUBLISHER } from '../support.js';
import { gameServer, movesOn, PHONE, piecesOn, savedBy, verdictOn } from './support.js';

// These games name another timing relay and have no receipt, so none is green.
const AGREED = 'warn: Unverified: first player wins with a line | By the events at hand, 100–0.';

describeInBrowser("a game's page in a browser", (openPage) => {
  it('draws the game unasked, steps through it by keys, slider and list, and links to a move', async () => {
    const server = await gameServer();
    const game = signedGame({ rules: server.rules.id });
    const illegal = game.ply({ seat: 'second', step: 3, move: '<b>z9', createdAt: GAME_START + 6 });
    await server.keep([
      ...game.events,
      illegal,
      ...variations(illegal, 270, () => ({ content: 'x'.repeat(15_500) })),
    ]);
    const page = await openPage(`${server.pageOf(game)}#2`);
    expect(await verdictOn(page)).toContain(AGREED);
    expect(await movesOn(page)).toEqual(['b2', 'b1', 'a1', 'a2', 'c3']);
    expect(await page.locator('#uncounted li').allTextContents()).toEqual([
      '<b>z9, the second player’s move 3, at 0:06: illegal, or too late',
    ]);
    expect(await piecesOn(page)).toEqual(['b1 nought', 'b2 cross']);

    await page.keyboard.press('ArrowRight');
    expect(await piecesOn(page)).toEqual(['a1 cross', 'b1 nought', 'b2 cross']);
    expect(await page.getByRole('timer').allTextContents()).toEqual(['5:02', '5:04']);
    await page.waitForURL('**#3');
    await page.keyboard.press('Home');
    expect(await piecesOn(page)).toEqual([]);
    await page.keyboard.press('End');
    await page.waitForURL(server.pageOf(game));
    await page.getByRole('slider').fill('1');
    expect(await piecesOn(page)).toEqual(['b2 cross']);
    await page.getByRole('button', { name: 'cross on c3' }).click();
    expect(await page.locator('.score').allTextContents()).toEqual(['Lost', 'Won']);
    expect(await page.locator('#moves').isVisible()).toBe(false);
  });

  it('says on the first screen of a phone which move a link leads to', async () => {
    const server = await gameServer();
    const game = signedGame({ rules: server.rules.id });
    await server.keep(game.events);
    const page = await openPage(`${server.pageOf(game)}#3`, PHONE);
    await verdictOn(page);
    const earlier = page.locator('#earlier');
    expect(await earlier.locator('> *').allInnerTexts()).toEqual(['Move 3 of 5', '2. cross on a1']);
    expect(await earlier.boundingBox()).toEqual(await page.locator('#outcome').boundingBox());
    await page.keyboard.press('End');
    expect(await earlier.isVisible()).toBe(false);
  });

  it('shows the time for each move, and does not play a move that came after the flag fell', async () => {
    const server = await gameServer();
    const moves = ['b2', 'b1', 'a1', 'a2'];
    const game = signedGame({ rules: server.rules.id, timeControl: [[0, 600, 1]], moves, verdict: null });
    const late = game.ply({ seat: 'first', step: 3, move: 'c3', createdAt: GAME_START + 605 });
    await server.keep([...game.events, late]);
    const page = await openPage(server.pageOf(game));
    expect(await verdictOn(page)).toMatch(/second player wins on time(?!.*can show only)/);
    expect(await movesOn(page)).toEqual(moves);
    expect(await page.locator('#uncounted li').textContent()).toMatch(/^c3.*: the time had run out$/);
    expect(await page.getByRole('timer').allTextContents()).toEqual(['10:00', '0:00']);
    await page.keyboard.press('Home');
    expect(await page.locator('.player-clock:not(.low)').allTextContents()).toEqual(['10:00', '10:00']);
  });

  it('marks each claim, and puts the result on the first screen of a phone', async () => {
    const server = await gameServer(testClock(GAME_START + 1000));
    const rules = server.rules.id;
    const game = signedGame({ rules, timingRelay: server.relayUrl, verdict: verdictOf('line', 0) });
    const claims = [
      game.conclude('second', verdictOf('agreement', 50), GAME_START + 7),
      game.conclude('first', verdictOf('line', 100), GAME_START + 8),
    ];
    const abandoned = signedGame({ rules, start: GAME_START + 100, moves: ['b2'], verdict: null });
    await server.keep([...game.events, ...claims, ...abandoned.events]);
    const page = await openPage(server.pageOf(game), PHONE);
    expect(await verdictOn(page)).toMatch(
      /^good: First player wins with a line .*despite 2 false claims by the second player/,
    );
    expect(await page.locator('#claims strong').allTextContents()).toEqual([
      'False: Second player wins, 0–100 (line)',
      'False: Draw, 50–50 (agreement)',
      'True: First player wins, 100–0 (line)',
    ]);
    const box = await page.locator('#outcome').boundingBox();
    expect(box && box.y + box.height).toBeLessThan(PHONE.viewport.height / 2);

    await page.goto(server.pageOf(abandoned));
    expect(await verdictOn(page)).toMatch(
      /^warn: Unverified: abandoned.*either player concludes now, the first player wins on time/,
    );
    expect(await page.getByRole('timer').allTextContents()).toEqual(['0:00', '5:02']);
  });

  it('marks a resignation that the winning move overtook, and calls nobody a liar', async () => {
    const server = await gameServer(testClock(GAME_START + 1000));
    const game = signedGame({ rules: server.rules.id, timingRelay: server.relayUrl });
    await server.keep([
      ...game.events,
      game.conclude('second', verdictOf('resignation', 100), GAME_START + 5),
    ]);
    const page = await openPage(server.pageOf(game));
    expect(await verdictOn(page)).toMatch(/^good: First player wins with a line(?!.*false claim)/);
    expect(await page.locator('#claims strong').allTextContents()).toEqual([
      'Overtaken: First player wins, 100–0 (resignation)',
      'True: First player wins, 100–0 (line)',
    ]);
  });

  it('marks no win on time as true for a player who had resigned', async () => {
    const server = await gameServer(testClock(GAME_START + 1000));
    const [rules, verdict] = [server.rules.id, verdictOf('resignation', 100)];
    const game = signedGame({ rules, timingRelay: server.relayUrl, moves: ['b2', 'b1'], verdict });
    await server.keep([
      ...game.events,
      game.conclude('first', verdict, GAME_START + 10),
      game.conclude('second', verdictOf('timeout', 0), GAME_START + 500),
    ]);
    const page = await openPage(server.pageOf(game));
    expect(await verdictOn(page)).toMatch(/^good: First player wins/);
    expect(await page.locator('#claims strong').allTextContents()).toEqual([
      'True: First player wins, 100–0 (resignation)',
      'True: First player wins, 100–0 (resignation)',
      'Too late: Second player wins, 0–100 (timeout)',
    ]);
  });

  it("runs a stranger's module only after a click, and remembers the reader's leave", async () => {
    const server = await gameServer({ publishers: ['any'] });
    const rules = sign(PUBLISHER, {
      ...server.rules,
      tags: [...server.rules.tags.slice(0, -1), ['nonce', '0', '0']],
    });
    const game = signedGame({ rules: rules.id });
    await server.keep([rules, ...game.events]);
    const page = await openPage(server.pageOf(game));
    expect(await verdictOn(page)).toMatch(/^none: Not replayed yet/);
    expect(await page.locator('#checks strong').allTextContents()).toEqual([
      'Events and signatures',
      'Rule System',
    ]);
    expect(await page.locator('#claims strong').textContent()).toMatch(/^Not checked/);
    await page.locator('#check').click();
    expect(await verdictOn(page)).toContain(AGREED);
    expect(await page.locator('#checks').textContent()).toContain('lacks the 10 bits of work');
    await page.reload();
    expect(await verdictOn(page)).toContain(AGREED);
  });

  it('shows the players, moves and claims without script', async () => {
    const server = await gameServer();
    const game = signedGame({ rules: server.rules.id, moves: ['["e2","e4",null]'] });
    await server.keep(game.events);
    const page = await openPage(server.pageOf(game), { javaScriptEnabled: false });
    const text = await page.locator('main').innerText();
    for (const part of [npubEncode(PLAYERS.second.pubkey), 'e2–e4', 'Only a replay tells which are true']) {
      expect(text).toContain(part);
    }
  });

  it('gives no verdict from a lying server, and shows the keys that signed', async () => {
    const server = await gameServer();
    const { rules } = server;
    const game = signedGame({ rules: rules.id });
    const other = signedGame({ rules: rules.id, start: GAME_START + 100 });
    await server.keep(game.events);
    const path = `/games/${game.session.id}`;
    const first = npubEncode(PLAYERS.first.pubkey);
    let lie = (truth: string) => truth;
    const liar = await lyingServer(server.httpUrl, (asked, body) => {
      if (asked === path) return String(body).replace(first, 'npub1famous');
      return asked === `${path}/events.jsonl` ? lie(String(body)) : undefined;
    });
    const page = await openPage(liar + path);
    expect(await verdictOn(page)).toContain(AGREED);
    expect((await page.locator('main').innerText()).match(RegExp(`${first}|famous`, 'g'))).toEqual([first]);

    const lies: [typeof lie, string][] = [
      [(truth) => truth.replace('"c3"', '"c1"'), 'a false copy'],
      [(truth) => truth.replace(game.plies[0]?.sig ?? '', rules.sig), 'the signature does not verify'],
      [(truth) => truth.replace('"kind":3423', '"kind":3431'), 'The record is damaged'],
      [(truth) => truth.replace('True rules', 'False rules'), 'a false copy'],
      [() => [rules, ...other.events].map((event) => JSON.stringify(event)).join('\n'), 'was not found'],
    ];
    for (const [next, reason] of lies) {
      lie = next;
      await page.reload();
      expect(await verdictOn(page)).toMatch(RegExp(`^warn: Not replayed.*${reason}`));
    }
  });

  describe.skipIf(!process.env.SANKI_WASM)('with the real Sanki module', () => {
    it("draws the fool's mate", async () => {
      const server = await gameServer();
      const { id: rules } = await server.publish(readSankiModule(), 'sanki');
      const game = signedGame({
        rules,
        game: 'sanki',
        variant: 'chess',
        position: '-rnbqk^bn-r/+p+p+p+p+p+p+p+p/8/8/8/8/+P+P+P+P+P+P+P+P/-RNBQK^BN-R / W/w',
        moves: ['f2 f3', 'e7 e5', 'g2 g4', 'd8 h4'].map((move) => JSON.stringify([...move.split(' '), null])),
        verdict: verdictOf('checkmate', 0),
      });
      await server.keep(game.events);
      const page = await openPage(server.pageOf(game));
      expect(await verdictOn(page)).toMatch(/^warn: Unverified: second player wins by checkmate/);
      expect(await movesOn(page)).toEqual(['f3', 'e5', 'g4', 'Qh4#']);
      expect(await piecesOn(page)).toContain('h4 queen');
      expect(await page.locator('.checked').getAttribute('data-square')).toBe('e1');
      expect(await savedBy(page, 'Save as PGN')).toMatch(
        /Confirmed "no"]\n\n1. f3 e5 2. g4 Qh4# {.*} 0-1\n/s,
      );
      expect(await savedBy(page, 'Save as text')).toMatch(/2. second +\+4 s {2}Qh4#\n\nSecond player wins/);
    });
  });
});
