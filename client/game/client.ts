// One player, or a spectator, on one relay.

import { draftComposition } from '../../shared/club/composition.js';
import { Failure } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { parseEventReference, parsePublicKey } from '../../shared/nostr/identifiers.js';
import { demandTimingRelay, gatherTerms, nonConforming } from '../../shared/session/events.js';
import type { Signer } from '../network/connection/api.js';
import { RelayConnection } from '../network/connection/connection.js';
import type { Client, ClientOptions, Game } from './api.js';
import { type Context, type Player, playerOf } from './context.js';
import { challenge, enterPool, found, rematch } from './founding.js';
import { PlayedGame } from './game.js';
import { LiveGame } from './live-game.js';
import type { Platform } from './platform.js';
import { RulesLoader } from './rules.js';
import { playableSession } from './sessions.js';
import { watchChallenges, watchGames } from './watchers.js';

const LOOKBACK_SECONDS = 30 * 86_400;

async function playerWith(signer: Signer): Promise<Player> {
  if (typeof signer?.getPublicKey !== 'function' || typeof signer.signEvent !== 'function') {
    throw new Failure(
      'usage',
      'a signer has getPublicKey and signEvent; keySigner makes one from a secret key',
    );
  }
  return { signer, pubkey: parsePublicKey(await signer.getPublicKey()) };
}

export async function createClientOn(platform: Platform, options: ClientOptions): Promise<Client> {
  const player = options?.signer === undefined ? undefined : await playerWith(options.signer);
  const connection = await RelayConnection.open(options, platform);
  const { onError = console.error } = options;
  /** By the id of their founding. */
  const games = new Map<string, { live: LiveGame; game: Game }>();
  const loader = new RulesLoader(platform, connection, (id) =>
    [...games.values()].some(({ live }) => live.rules.id === id),
  );

  async function gameOf(event: NostrEvent, hints?: string[]): Promise<Game> {
    const origins: NostrEvent[] = [];
    const founded = await gatherTerms(event, async (id) => {
      const found = await connection.find(id);
      if (found) origins.push(found);
      return found;
    });
    const { founding, session } = founded;
    demandTimingRelay(session);
    const rules = await loader.load(session.rules, hints);
    if (connection.link.isClosed) throw new Failure('usage', 'the client is closed');
    if (session.game !== rules.game || !playableSession(event, founding, rules)) {
      throw nonConforming(
        'session',
        session.id,
        'its game or its initial position is not that of its Rule System',
      );
    }
    let open = games.get(founding.id);
    if (!open) {
      const live = new LiveGame(context, founded, origins, rules, () => games.delete(founding.id));
      open = { live, game: new PlayedGame(context, live) };
      games.set(founding.id, open);
    }
    await open.live.until(() => true);
    await open.live.catchUp();
    return open.game;
  }

  const context: Context = {
    platform,
    connection,
    player,
    // Its clock runs whether or not it could be read.
    gameOf: (event) => connection.link.persist(() => gameOf(event)),
    loadRules: async (reference) => {
      const { id, relays } = parseEventReference(String(reference));
      return loader.load(id, relays);
    },
    rematch: (game, wait) => rematch(context, game, wait),
    // What fails because the client was closed is no news.
    inBackground: (work) =>
      void (async () => work())().catch((error) => connection.link.isClosed || onError(error)),
  };
  connection.link.listen({
    onClosed: () => {
      for (const { live } of games.values()) live.close(new Failure('usage', 'the client is closed'));
    },
  });
  return {
    pubkey: player?.pubkey ?? null,
    connection,
    loadRules: context.loadRules,
    challenge: (terms) => challenge(context, terms),
    enterPool: (terms) => enterPool(context, terms),
    watchChallenges: (onChallenge, { since = connection.now() - LOOKBACK_SECONDS } = {}) =>
      watchChallenges(context, onChallenge, since),
    accept: async ({ event }, { variant } = {}) => found(context, event, variant),
    openGame: async (reference) => {
      const { id, relays } = parseEventReference(String(reference));
      const event = await connection.find(id);
      if (!event) throw connection.link.failure(`the session ${id} was not found`);
      return gameOf(event, relays);
    },
    watchGames: (onGame, { since = connection.now() - LOOKBACK_SECONDS } = {}) =>
      watchGames(context, onGame, since),
    compose: async (puzzle) => {
      const { id: rules, game } = await context.loadRules(puzzle.rules);
      const validator = puzzle.validator && parsePublicKey(puzzle.validator);
      const draft = draftComposition(game, { ...puzzle, rules, validator });
      return connection.publish(draft, playerOf(context).signer);
    },
    close: async () => {
      connection.close();
      await loader.close();
    },
  };
}
