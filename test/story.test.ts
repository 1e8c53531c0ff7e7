// What the product is for: a game can still be checked when its relay and the first copy of it are long gone.

import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, it } from 'vitest';
import { EXAMPLE_GAME } from '../client/rules/example-game.js';
import { readEventFile } from '../games/files/event-file.js';
import type { NostrEvent } from '../shared/nostr/event.js';
import { ask, play, RECEIPT, selfOf } from './relay/receipts/support.js';
import { bundleOf, exampleModule, rulesFor } from './server/pages/bundle/support.js';
import { describeInBrowser, type OpenPage } from './support/browser.js';
import { rulekeep } from './support/command.js';
import { account, mine, sign } from './support/events.js';
import { type GameOptions, PLAYERS, signedGame, verdictOf } from './support/game.js';
import { readSankiModule } from './support/modules.js';
import { scratchDirectory } from './support/scratch.js';
import { testClock, testServer } from './support/server.js';

const START = 1_700_000_000;

interface Telling extends GameOptions {
  game: string;
  module: Uint8Array;
  loser: 'first' | 'second';
  /** Legal as the loser's first move, and not the one that was played. */
  otherMove: string;
  maxBytes: number;
}

async function playAndCopyTwice({ module, ...options }: Telling, openPage: OpenPage) {
  const time = testClock(START);
  const first = await testServer({ clock: time.clock });
  const key = await selfOf(first);
  const rules = rulesFor(module, options.game);
  const game = signedGame({
    ...options,
    rules: rules.id,
    timingRelay: first.relayUrl,
    timingKey: key,
    start: START,
  });
  const peer = await first.connect();
  await first.backend.stores.blobs.put(module);
  // A receipt covers these too, so every copy must carry them.
  const junk = [
    mine(PLAYERS.second, {
      kind: 3423,
      created_at: START,
      tags: [['e', game.session.id, '', 'game_session']],
    }),
    sign(PLAYERS.second, { ...game.session, content: 'a rival' }),
  ];
  await play(peer, time, [rules, ...junk, ...game.events.slice(0, -2)]);
  time.seconds += 10;
  const [earlyReceipt] = await ask(peer, game);
  // The players took their time over the end.
  const last = game.plies.length - 1;
  const seat = options.loser === 'first' ? 'second' : 'first';
  const move = game.plies[last]?.content ?? '';
  const winning = game.ply({ seat, step: (last >> 1) + 1, move, createdAt: time.seconds });
  await play(peer, time, [
    winning,
    game.conclude(seat, options.verdict ?? verdictOf('line', 100), time.seconds + 1),
  ]);
  time.seconds += 60;

  const [secondData, thirdData] = [scratchDirectory(), scratchDirectory()];
  expect(await rulekeep(['mirror', first.relayUrl, '--data', secondData, '--sessions'])).toMatchObject({
    code: 0,
  });
  const second = await testServer({ data: secondData });
  const secondKey = await selfOf(second);
  const copying = ['mirror', second.relayUrl, '--data', thirdData, '--sessions', '--witness', key];
  expect(await rulekeep(copying)).toMatchObject({ code: 0 });

  await Promise.all([first.close(), second.close()]);
  for (const data of [first.data, secondData]) rmSync(data, { recursive: true });
  const third = await testServer({ data: thirdData });
  const origins = await fetch(`${third.httpUrl}/origins?sessions=${game.session.id}`);
  expect(await origins.json()).toEqual({ [game.session.id]: [first.relayUrl, second.relayUrl] });
  const file = join(scratchDirectory(), 'game.html');
  expect(await rulekeep(['bundle', game.session.id, '--relay', third.relayUrl, '--out', file])).toMatchObject(
    { code: 0 },
  );
  const page = await openPage(`${third.httpUrl}/games/${game.session.id}`);
  await page.locator('#check').click();
  await page.locator('#receipts li').first().waitFor();
  expect(new Set(await page.locator('#receipts strong').allTextContents())).toEqual(
    new Set(['The key that both players named, as timer', 'An unknown key, as witness']),
  );
  expect(await page.locator('#outcome').getAttribute('data-tone')).toBe('good');
  await third.close();
  return { file, game, secondKey, winning, earlyReceipt: earlyReceipt as NostrEvent };
}

async function tell(telling: Telling, openPage: OpenPage) {
  const { file, game, secondKey, winning, earlyReceipt } = await playAndCopyTwice(telling, openPage);
  const byCommand = async (path: string, witness?: string) => {
    const { code, stdout, stderr } = await rulekeep([
      'replay',
      '--file',
      path,
      ...(witness ? ['--witness', witness] : []),
    ]);
    return `${code}: ${stdout}${stderr}`;
  };
  const page = await openPage('about:blank', { offline: true });
  const inBrowser = async (path: string, witness = '') => {
    await page.goto(pathToFileURL(path).href);
    const outcome = page.locator('#outcome:not([data-tone=running])');
    await outcome.waitFor();
    await page.fill('#witness', witness);
    await page.press('#witness', 'Enter');
    return `${await outcome.getAttribute('data-tone')}: ${await outcome.textContent()}`;
  };

  expect(statSync(file).size).toBeLessThan(telling.maxBytes);
  expect(await byCommand(file)).toMatch(/^0: .*vouches as timer.*with its conclusion/s);
  expect(await inBrowser(file)).toMatch(/^good: .*wins.*vouches as timer/);
  expect(await inBrowser(file, secondKey)).toMatch(/^good: .*wins.*vouches as witness/);

  const events: NostrEvent[] = [];
  for await (const entry of readEventFile(file)) if ('event' in entry) events.push(entry.event);
  const { loser, otherMove } = telling;
  const backdated = game.ply({
    seat: loser,
    step: 1,
    move: otherMove,
    createdAt: START + Number(loser === 'second'),
  });
  const early = events.filter(({ kind, created_at }) => kind !== RECEIPT && created_at < winning.created_at);
  const timeout = game.conclude(loser, verdictOf('timeout', loser === 'first' ? 100 : 0), START + 1000);
  const signedAgain = events.map((event) =>
    event.kind === RECEIPT ? sign(account('forger'), event) : event,
  );
  const forgeries: [NostrEvent[], RegExp, string][] = [
    [events.filter(({ id }) => id !== winning.id), /do not match the receipt/, 'bad'],
    [[...events, backdated], /do not match the receipt/, 'bad'],
    [[...early, earlyReceipt, timeout], /not for its conclusion/, 'warn'],
    [signedAgain, /whom you trust vouches/, 'warn'],
  ];
  for (const [forged, words, tone] of forgeries) {
    const path = await bundleOf(game, forged, telling.module);
    const [said, shown] = await Promise.all([byCommand(path), inBrowser(path)]);
    expect(said).toMatch(new RegExp(`^3: .*${words.source}`, 's'));
    expect(shown).toMatch(new RegExp(`^${tone}: Unverified.*${words.source}`));
  }
}

describeInBrowser('a copy of a copy, in one file', (openPage) => {
  it('proves the result, and shows up a dropped move, a backdated one, an early receipt and another key', () =>
    tell(
      { game: EXAMPLE_GAME, module: exampleModule, loser: 'second', otherMove: 'c3', maxBytes: 300_000 },
      openPage,
    ));

  it.skipIf(!process.env.SANKI_WASM)('does so for a game of the real Sanki module', () =>
    tell(
      {
        game: 'sanki',
        module: readSankiModule(),
        variant: 'chess',
        position: '-rnbqk^bn-r/+p+p+p+p+p+p+p+p/8/8/8/8/+P+P+P+P+P+P+P+P/-RNBQK^BN-R / W/w',
        moves: ['["f2","f3",null]', '["e7","e5",null]', '["g2","g4",null]', '["d8","h4",null]'],
        verdict: verdictOf('checkmate', 0),
        loser: 'first',
        otherMove: '["e2","e4",null]',
        maxBytes: 600_000,
      },
      openPage,
    ),
  );
});
