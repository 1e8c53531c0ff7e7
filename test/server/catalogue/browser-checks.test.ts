import { npubEncode } from 'nostr-tools/nip19';
import type { Page } from 'playwright-core';
import { describe, expect, it, vi } from 'vitest';
import { describeInBrowser } from '../../support/browser.js';
import { account, ruleSystem, sha256, sign } from '../../support/events.js';
import { GAME_START, PLAYERS, signedGame, variations, verdictOf } from '../../support/game.js';
import {
  importingModule,
  kernelModule,
  loopingModule,
  lyingModule,
  readSankiModule,
} from '../../support/modules.js';
import { catalogueServer, lyingServer, PUBLISHER } from './support.js';

// One test loads up to nine pages, which a crowded machine is slow to do.
vi.setConfig({ testTimeout: 180_000 });

async function outcomeOf(page: Page) {
  const outcome = await page.locator('#outcome p').textContent();
  return { outcome, last: await page.locator('#checks li:last-child .detail').textContent() };
}

async function check(page: Page) {
  await page.locator('#check').click();
  return outcomeOf(page);
}

const result = (outcome: string, last: string) => ({
  outcome: expect.stringContaining(outcome),
  last: expect.stringContaining(last),
});

describeInBrowser('verifying a Rule System in the browser', (openPage) => {
  it('tells verified, non-conforming and unverified apart', async () => {
    const server = await catalogueServer();
    const cases = [
      [await server.publishExample(), result('Verified.', 'describes the game tictactoe')],
      [await server.publish(lyingModule(), 'tiny'), result('Non-conforming.', 'its game is "another"')],
      [await server.publish(importingModule(), 'tiny'), result('Non-conforming.', 'import')],
      [
        await server.publish(kernelModule(), 'tiny', { abi: 'other/1' }),
        result('Not verified.', 'cannot run other/1'),
      ],
    ] as const;
    const page = await openPage(server.httpUrl);
    for (const [{ id }, expected] of cases) {
      await page.goto(`${server.httpUrl}/rules/${id}`);
      expect(await check(page)).toEqual(expected);
    }
  });

  it('stops a module that never answers, while the page stays alive', async () => {
    const server = await catalogueServer();
    const { id } = await server.publish(loopingModule(), 'tiny');
    const page = await openPage(`${server.httpUrl}/rules/${id}`);
    const [worker] = await Promise.all([page.waitForEvent('worker'), page.locator('#check').click()]);
    const ended = new Promise((resolve) => worker.once('close', resolve));
    expect(await page.locator('#checks .running strong').textContent()).toBe('Module runs');
    expect(await outcomeOf(page)).toEqual(result('Not verified.', 'stopped after 10000 ms'));
    await ended;
  });

  it('gives the worker no network', async () => {
    const server = await catalogueServer();
    const page = await openPage(`${server.httpUrl}/healthz`);
    const [worker] = await Promise.all([
      page.waitForEvent('worker'),
      page.evaluate("void (window.kept = new Worker('/assets/sandbox.js', { type: 'module' }))"),
    ]);
    const ask = "fetch('/healthz').then(() => 'reached', () => 'refused')";
    expect([await page.evaluate(ask), await worker.evaluate(ask)]).toEqual(['reached', 'refused']);
  });

  it("takes the reader's own file where the server has no module, and checks its digest", async () => {
    const server = await catalogueServer({ only: 'relay' });
    const { id } = await server.publish(kernelModule(), 'tiny');
    const page = await openPage(`${server.httpUrl}/rules/${id}`);
    expect(await check(page)).toEqual(result('Not verified.', 'does not hold it'));
    const choose = async (bytes: Uint8Array) => {
      await page.setInputFiles('#own-module input', {
        name: 'm.wasm',
        mimeType: '',
        buffer: Buffer.from(bytes),
      });
      return outcomeOf(page);
    };
    expect(await choose(lyingModule())).toEqual(result('Not verified.', 'your file has another digest'));
    expect(await choose(kernelModule())).toEqual(result('Verified.', 'describes the game tiny'));
  });

  it('believes nothing that a lying server says', async () => {
    const server = await catalogueServer();
    const event = await server.publish(kernelModule(), 'tiny', { content: 'True label' });
    const other = ruleSystem(account(), { tags: event.tags.slice(0, 3) });
    const path = `/rules/${event.id}`;
    const json = `${path}/event.json`;
    const lies: [string, (truth: string) => string | Uint8Array, string][] = [
      [json, () => JSON.stringify(other), `no event with the id ${event.id}`],
      [json, () => JSON.stringify({ ...other, id: event.id }), 'the id is not the hash'],
      [json, () => JSON.stringify({ ...event, sig: other.sig }), 'the signature does not verify'],
      [json, () => '{"id":', 'not an event'],
      [`/${sha256(kernelModule())}`, () => kernelModule({ fields: '(func)' }), 'another digest'],
      [
        path,
        (page) => page.replaceAll(npubEncode(PUBLISHER.pubkey), npubEncode(other.pubkey)),
        'misstates the publisher',
      ],
      [path, (page) => page.replaceAll('True label', 'False label'), 'misstates the label'],
      [path, (page) => page.replaceAll(sha256(kernelModule()), sha256('other')), 'misstates the digest'],
    ];
    let current: (typeof lies)[number] | undefined;
    const liar = await lyingServer(server.httpUrl, (asked, body) =>
      asked === current?.[0] ? current[1](String(body)) : undefined,
    );
    const page = await openPage(liar + path);
    expect(await check(page)).toEqual(result('Verified.', 'tiny'));
    for (current of lies) {
      await page.reload();
      expect(await check(page)).toEqual(result('Not verified.', current[2]));
    }
  });
});

describeInBrowser('replaying a game in the browser', (openPage) => {
  it("gives the module's verdict, whatever the players claim", async () => {
    const server = await catalogueServer();
    const { id: rules } = await server.publishExample();
    const honest = signedGame({ rules });
    const illegal = honest.ply({ seat: 'second', step: 3, move: '<b>z9', createdAt: GAME_START + 6 });
    const disputed = signedGame({ rules, start: GAME_START + 100, verdict: verdictOf('line', 0) });
    const unfinished = signedGame({ rules, start: GAME_START + 200, moves: ['b2'], verdict: null });
    const padded = variations(illegal, 270, () => ({ content: 'x'.repeat(15_500) }));
    await server.keep([...honest.events, illegal, ...padded, ...disputed.events, ...unfinished.events]);

    const page = await openPage(`${server.httpUrl}/games/${honest.session.id}`);
    const agreed = 'First player wins, 100–0 (line). The published conclusion agrees.';
    expect(await check(page)).toEqual(result(agreed, '5 moves played, 1 passed over'));
    expect(await page.locator('#moves td:nth-child(3)').allTextContents()).toEqual([
      ...honest.plies.map(({ content }) => content),
      '<b>z9 does not count',
    ]);
    await page.goto(`${server.httpUrl}/games/${disputed.session.id}`);
    expect((await check(page)).outcome).toMatch(
      /^First player wins.*“Second player wins, 0–100 \(line\)” is false/,
    );
    await page.goto(`${server.httpUrl}/games/${unfinished.session.id}`);
    expect(await check(page)).toEqual(result('No verdict yet.', '1 move played'));
  });

  it('gives the verdict, with a note, under a Rule System without work', async () => {
    const server = await catalogueServer();
    const mined = await server.publishExample();
    const rules = sign(PUBLISHER, { ...mined, tags: [...mined.tags.slice(0, -1), ['nonce', '0', '0']] });
    const game = signedGame({ rules: rules.id });
    await server.keep([rules, ...game.events]);
    const page = await openPage(`${server.httpUrl}/games/${game.session.id}`);
    expect(await check(page)).toEqual(result('First player wins', '5 moves played'));
    expect(await page.locator('#checks').textContent()).toContain('lacks the 10 bits of work');
  });

  it('gives no verdict from a lying server', async () => {
    const server = await catalogueServer();
    const rules = await server.publishExample('True rules');
    const game = signedGame({ rules: rules.id });
    const other = signedGame({ rules: rules.id, start: GAME_START + 100 });
    await server.keep(game.events);
    const path = `/games/${game.session.id}`;
    const lines = `${path}/events.jsonl`;
    const lies: [string, (truth: string) => string, string][] = [
      [lines, (truth) => truth.replace('"c3"', '"c1"'), 'a false copy'],
      [lines, (truth) => truth.replace(game.plies[0]?.sig ?? '', rules.sig), 'the signature does not verify'],
      [lines, (truth) => truth.replace('"kind":3423', '"kind":3431'), 'the record is damaged'],
      [lines, (truth) => truth.replace('True rules', 'False rules'), 'a false copy'],
      [
        lines,
        () => [rules, ...other.events].map((event) => JSON.stringify(event)).join('\n'),
        'was not found',
      ],
      [
        path,
        (page) => page.replace(npubEncode(PLAYERS.first.pubkey), 'npub1famous'),
        'misstates the first player',
      ],
    ];
    let current: (typeof lies)[number] | undefined;
    const liar = await lyingServer(server.httpUrl, (asked, body) =>
      asked === current?.[0] ? current[1](String(body)) : undefined,
    );
    const page = await openPage(liar + path);
    for (current of lies) {
      await page.reload();
      expect(await check(page)).toEqual(result('Not replayed.', current[2]));
    }
  });

  describe.skipIf(!process.env.SANKI_WASM)('with the real Sanki module', () => {
    it("finds the fool's mate", async () => {
      const server = await catalogueServer();
      const { id: rules } = await server.publish(readSankiModule(), 'sanki');
      const { events, session } = signedGame({
        rules,
        game: 'sanki',
        variant: 'chess',
        position: '-rnbqk^bn-r/+p+p+p+p+p+p+p+p/8/8/8/8/+P+P+P+P+P+P+P+P/-RNBQK^BN-R / W/w',
        moves: ['f2 f3', 'e7 e5', 'g2 g4', 'd8 h4'].map((move) => JSON.stringify([...move.split(' '), null])),
        verdict: verdictOf('checkmate', 0),
      });
      await server.keep(events);
      const page = await openPage(`${server.httpUrl}/games/${session.id}`);
      expect(await check(page)).toEqual(
        result('0–100 (checkmate). The published conclusion agrees', '4 moves'),
      );
    });
  });
});
