// A game that two clients play on a real server is confirmed from its saved file alone, once that server is gone.

import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, it, onTestFinished } from 'vitest';
import { createClient, type Game, keySigner } from '../client/game/node.js';
import { EXAMPLE_MOVES, readExampleModule } from '../client/rules/example-game.js';
import { publish } from '../publisher/publish/publish.js';
import { verdictOn } from './server/pages/game/support.js';
import { describeInBrowser, type OpenPage } from './support/browser.js';
import { rulekeep, serveCommand } from './support/command.js';
import { account } from './support/events.js';
import { PLAYERS } from './support/game.js';
import { readSankiModule } from './support/modules.js';
import { scratchDirectory } from './support/scratch.js';

async function playAndSave(module: Uint8Array, moves: readonly string[], variant?: string) {
  const [data, publisher] = [scratchDirectory(), account('publisher')];
  const server = await serveCommand(['--data', data, '--publisher', publisher.pubkey]);
  const relay = server.relayUrl;
  const { id: rules } = await publish({ module, relays: [relay], key: publisher.secretKey, bits: 10 });
  const [first, second] = await Promise.all(
    Object.values(PLAYERS).map(({ secretKey }) => createClient({ relay, signer: keySigner(secretKey) })),
  );
  onTestFinished(async () => void (await Promise.all([first.close(), second.close()])));
  const games = await Promise.all([
    first.challenge({
      rules,
      opponent: PLAYERS.second.pubkey,
      seat: 'first',
      variant,
      opponentVariant: variant,
    }),
    new Promise<Game>((resolve) => second.watchChallenges((challenge) => resolve(second.accept(challenge)))),
  ]);
  await Promise.all(games.map((game) => game.play((view) => moves[view.moves.length])));
  await Promise.all([first.close(), second.close()]);

  const [made, downloaded] = ['made.html', 'downloaded.html'].map((name) => join(scratchDirectory(), name));
  expect(await rulekeep(['bundle', games[0].id, '--relay', relay, '--out', made])).toMatchObject({ code: 0 });
  writeFileSync(downloaded, await (await fetch(`${server.httpUrl}/games/${games[0].id}/game.html`)).text());
  await server.stop();
  rmSync(data, { recursive: true });
  return [made, downloaded];
}

async function expectConfirmed(files: string[], openPage: OpenPage, verdict: string, title: string) {
  for (const file of files) {
    const { code, stdout } = await rulekeep(['replay', '--file', file]);
    expect([code, stdout]).toEqual([
      0,
      expect.stringMatching(`Timed by +npub1[^]*Confirmed: .*\nVerdict +${verdict}`),
    ]);
    const page = await openPage(pathToFileURL(file).href, { offline: true });
    expect(await verdictOn(page)).toMatch(`good: ${title} | Confirmed`);
  }
}

describeInBrowser('a saved game, with no key typed', (openPage) => {
  it('is confirmed by the command, and opens green', async () => {
    const files = await playAndSave(await readExampleModule(), EXAMPLE_MOVES);
    await expectConfirmed(files, openPage, 'line, first 100', 'First player wins with a line');
  });

  it.skipIf(!process.env.SANKI_WASM)('is so for the real Sanki module', async () => {
    const moves = ['e2 e4', 'e7 e5', 'f1 c4', 'b8 c6', 'd1 h5', 'g8 f6', 'h5 f7'];
    const plies = moves.map((move) => JSON.stringify([...move.split(' '), null]));
    const files = await playAndSave(readSankiModule(), plies, 'chess');
    await expectConfirmed(files, openPage, 'checkmate, first 100', 'First player wins by checkmate');
  });
});
