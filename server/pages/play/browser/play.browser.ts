// The script of the page on which a person plays the opponent. The address's fragment names the game in sight.

import { bytesToHex, randomBytes } from '@noble/hashes/utils.js';
import type { Game } from '../../../../client/game/api.js';
import { browserPlatform } from '../../../../client/game/browser/platform.js';
import { createClientOn } from '../../../../client/game/client.js';
import { keySigner } from '../../../../client/network/connection/signing.js';
import { Failure, messageOf } from '../../../../shared/failure.js';
import { isHex64 } from '../../../../shared/hex.js';
import { element, find } from '../../browser/dom.js';
import { BROWSER_SANDBOX } from '../../browser/sandbox-host.js';
import { recall, remember } from '../../browser/storage.js';
import { sentence } from '../../wording.js';
import { Lobby, type LobbyData } from './lobby.js';
import { PlayTable } from './table.js';

const KEY_NAME = 'dev player';

/** The browser's own key, so that a bot on one of the test accounts cannot move for the person. */
function secretKey(): string {
  const kept = recall(KEY_NAME);
  const key = isHex64(kept) ? kept : bytesToHex(randomBytes(32));
  remember(KEY_NAME, key);
  return key;
}

async function start(root: HTMLElement): Promise<void> {
  const offer: LobbyData = JSON.parse(root.dataset.offer ?? '');
  const relay = location.origin.replace(/^http/, 'ws');
  const client = await createClientOn(browserPlatform(BROWSER_SANDBOX), {
    relay,
    signer: keySigner(secretKey()),
  });
  const enter = ({ id }: Game): void => location.assign(`#${id}`);
  const lobby = new Lobby(client, offer, enter);
  let table: PlayTable | undefined;
  let visits = 0;

  async function route(): Promise<void> {
    const { hash } = location;
    // The link that skips to the content leaves the game where it is.
    if (hash === '#main' && root.querySelector('.game-board')) return;
    const visit = ++visits;
    let problem = '';
    table?.close();
    try {
      if (isHex64(hash.slice(1))) {
        const game = await client.openGame(hash.slice(1));
        if (visit !== visits) return;
        if (!game.seat) throw new Failure('usage', 'this browser is not one of its players');
        table = new PlayTable(client, game, game.seat, { onRematch: enter, onLost: route });
        return root.replaceChildren(table.board.element);
      }
    } catch (error) {
      problem = `That game cannot be opened: ${messageOf(error)}.`;
    }
    if (visit !== visits) return;
    root.replaceChildren(lobby.element);
    await lobby.load();
    if (problem) lobby.say(problem);
  }

  addEventListener('hashchange', route);
  await route();
  client.watchGames((game) => lobby.list(game));
}

const root = find('#play');
start(root).catch((error: unknown) =>
  root.replaceChildren(element('p', 'notice bad', sentence(messageOf(error)))),
);
