import type { Page } from 'playwright-core';
import { expect, it, onTestFinished } from 'vitest';
import { keySigner } from '../../../../client/game/node.js';
import { EXAMPLE_MOVES } from '../../../../client/rules/example-game.js';
import { ELO_DEFAULTS, startClub } from '../../../../games/club/club.js';
import { draftClubOffer } from '../../../../shared/club/offer.js';
import { silentLogger } from '../../../../shared/logger.js';
import { draftPairing } from '../../../../shared/session/drafts.js';
import { clientOn } from '../../../client/game/support.js';
import { describeInBrowser } from '../../../support/browser.js';
import { account, mine, now, sha256, sign } from '../../../support/events.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { testClock } from '../../../support/server.js';
import { gameServer, PHONE } from '../game/support.js';
import { playMove, press, sees, setName } from './support.js';

const CLUB = account('club');
const soon = <T>(read: () => T | Promise<T>) => expect.poll(read, { timeout: 90_000 });
const says = (page: Page, words: string) => page.getByText(words).first().waitFor();

describeInBrowser('the pool on the play page', (openPage) => {
  it('brings two strangers to a rated game with one click each', async () => {
    const server = await gameServer({ club: CLUB.pubkey });
    const club = await startClub({
      ...ELO_DEFAULTS,
      relay: server.relayUrl,
      signer: keySigner(CLUB.secretKey),
      pubkey: CLUB.pubkey,
      rules: [{ id: server.rules.id, relays: [] }],
      directory: scratchDirectory(),
      logger: silentLogger,
    });
    onTestFinished(club.close);
    const ada = await openPage(`${server.httpUrl}/play`);
    await says(ada, 'Nobody else just now.');
    await setName(ada, 'Ada');
    await ada.getByLabel('Classical').check();
    await press(ada, 'Play anyone');
    const bo = await openPage(`${server.httpUrl}/play`, PHONE);
    await bo
      .locator('.pool li', { hasText: /Ada.*30:00/ })
      .getByRole('button')
      .click();

    const turns = [ada, bo].map((page) => page.locator('#standing', { hasText: /Your (opponent’s )?move/ }));
    await Promise.all(turns.map((turn) => turn.waitFor({ timeout: 90_000 })));
    const seated = (await turns[0].textContent())?.includes('Your move') ? [ada, bo] : [bo, ada];
    for (const [at, move] of EXAMPLE_MOVES.entries()) await playMove(seated[at % 2], at, move);
    await sees(seated[0], 'You win');
    await soon(async () => (await server.get('/games')).text).toMatch(
      / 1516.* 1484First player wins.*Confirmed/,
    );
    await ada.reload();
    await soon(async () => (await ada.locator('.who .rating').allTextContents()).sort()).toEqual([
      '1484',
      '1516',
    ]);

    const certificate = ['c3', []] as const;
    const puzzle = { rules: server.rules.id, position: 'xx./oo./...', certificate, moves: 1 };
    const composer = await clientOn(server);
    const { id } = await composer.compose({ ...puzzle, objective: 'mate', validator: CLUB.pubkey });
    await soon(() => composer.connection.query({ kinds: [3441], '#e': [id] })).toMatchObject([
      { content: 'valid' },
    ]);
  });

  it('goes on waiting when it is paired with a page that has left, and has signed for no game', async () => {
    const server = await gameServer({ club: CLUB.pubkey });
    const socket = await server.connect();
    const ada = await openPage(`${server.httpUrl}/play`);
    await press(ada, 'Play anyone');
    await soon(() => socket.query({ kinds: [3418] })).not.toEqual([]);
    const [first] = await socket.query({ kinds: [3418] });
    const tags = first.tags.filter(([name]) => name !== 'nonce' && name !== 'accept_until');
    tags.push(['accept_until', `${now() + 600}`]);
    const second = mine(account('gone'), { ...first, tags, created_at: now() + 3 });
    await socket.publishAll([second]);
    const terms = { variants: { first: 'classic', second: 'classic' }, createdAt: now() + 3 };
    await socket.publishAll([
      sign(CLUB, draftPairing({ first, second }, { ...terms, foundUntil: now() + 120 })),
    ]);
    await says(ada, 'You have an opponent');
    await says(ada, 'Waiting for an opponent');
    const signed = () => socket.query({ authors: [first.pubkey] });
    await soon(async () => (await signed()).length).toBeGreaterThan(1);
    expect(new Set((await signed()).map(({ kind }) => kind))).toEqual(new Set([3418]));

    await socket.publishAll([sign(CLUB, draftClubOffer([sha256('other rules')]))]);
    await ada.goto(`${server.httpUrl}/play`);
    await ada.getByRole('button', { name: 'Make a link' }).waitFor();
    expect(await ada.getByText('Anyone', { exact: true }).isVisible()).toBe(false);
  });

  it('signs nothing for a pairing that comes after the player has stopped waiting', async () => {
    const time = testClock();
    const server = await gameServer({ club: CLUB.pubkey, clock: time.clock });
    const socket = await server.connect();
    const ada = await openPage(`${server.httpUrl}/play`);
    await press(ada, 'Play anyone');
    await soon(() => socket.query({ kinds: [3418] })).not.toEqual([]);
    await ada.getByRole('link', { name: 'Stop waiting' }).click();
    await says(ada, 'A new game');

    const other = await clientOn(server, { clock: time.clock });
    const entering = other.enterPool({
      rules: server.rules.id,
      matchmaker: CLUB.pubkey,
      timeControl: [[600, 5]],
    });
    await soon(() => socket.query({ kinds: [3418], authors: [other.pubkey] })).toHaveLength(1);
    const entries = await socket.query({ kinds: [3418] });
    const [first, second] = [false, true].map((is) =>
      entries.find(({ pubkey }) => (pubkey === other.pubkey) === is),
    );
    const terms = { variants: { first: 'classic', second: 'classic' }, createdAt: time.seconds + 1 };
    await socket.publishAll([
      sign(CLUB, draftPairing({ first, second }, { ...terms, foundUntil: time.seconds + 120 })),
    ]);
    const game = await entering;
    await ada.getByRole('link', { name: 'Your move' }).waitFor();
    expect(ada.url()).not.toContain(game.id);

    // To look at it later makes no loss of it either.
    await ada.goto('about:blank');
    time.seconds += 3600;
    await ada.goto(`${server.httpUrl}/play#${game.id}`);
    await says(ada, 'You made no move in this game');
    const signed = await socket.query({ authors: [first.pubkey] });
    expect(new Set(signed.map(({ kind }) => kind))).toEqual(new Set([3418]));
  });
});
