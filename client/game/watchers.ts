// Tells a player of their challenges and games, both stored and new.

import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { gatherTerms, NoGame, playFilter } from '../../shared/session/events.js';
import { marked } from '../../shared/session/tags.js';
import type { Challenge, Game } from './api.js';
import { type Context, isTimedHere, playerOf } from './context.js';
import { readChallenge } from './founding.js';
import { PATIENCE_MS } from './relay/socket.js';

/** More moves than a game gives one player, for a bound on what increments add to a clock. */
const MAX_STEPS = 1_000;

/** Hands `take` the stored matches newest first and one at a time, and each new one at once. */
function watchEach(
  context: Context,
  kind: number,
  since: number,
  take: (event: NostrEvent, isWatched: () => boolean) => Promise<unknown>,
): () => void {
  const { connection } = context;
  const { socket } = connection;
  const report = (error: unknown): void => context.inBackground(() => Promise.reject(error));
  let isStopped = false;
  const isWatched = (): boolean => !isStopped && !socket.isClosed;
  // An event comes only once, so what fails for want of a connection is tried again.
  const handle = async (event: NostrEvent): Promise<void> => {
    while (isWatched()) {
      try {
        if (socket.isOnline) return void (await take(event, isWatched));
        await socket.waitFor(PATIENCE_MS, (onOnline) => ({ onOnline }));
      } catch (error) {
        if (socket.isOnline) return report(error);
      }
    }
  };
  let backlog: NostrEvent[] | undefined = [];
  const stop = connection.subscribe(
    { kinds: [kind], '#p': [playerOf(context).pubkey], since: Math.max(0, since) },
    {
      onEvent: (event) => (backlog ? backlog.push(event) : handle(event)),
      onSync: async () => {
        const stored = backlog?.reverse() ?? [];
        backlog = undefined;
        for (const event of stored) await handle(event);
      },
      onError: report,
    },
  );
  return () => {
    isStopped = true;
    stop();
  };
}

export function watchChallenges(
  context: Context,
  onChallenge: (challenge: Challenge) => unknown,
  since: number,
): () => void {
  const authors = [playerOf(context).pubkey];
  return watchEach(context, Kind.directChallenge, since, async (event, isWatched) => {
    const open = readChallenge(context, event);
    if (!open) return;
    const answers = await context.connection.query({
      kinds: [Kind.gameSession],
      authors,
      '#e': [event.id],
      limit: 1,
    });
    if (answers.length === 0 && isWatched()) context.inBackground(() => onChallenge(open));
  });
}

/** Anybody can publish a session that names a player, so only one that the player asked for is theirs. */
async function hasAskedFor(context: Context, session: NostrEvent): Promise<boolean> {
  const { connection } = context;
  const { pubkey } = playerOf(context);
  if (session.pubkey === pubkey) return true;
  const [pairingId] = marked(session, 'e', 'pairing');
  const pairing = pairingId ? await connection.find(pairingId) : undefined;
  const ids = pairing ? marked(pairing, 'e', 'open_challenge') : marked(session, 'e', 'direct_challenge');
  return ids.length > 0 && (await connection.query({ ids, authors: [pubkey], limit: 1 })).length > 0;
}

/** Spares replaying a player's whole history. Whether the claim is true or not, a clock has run out since. */
async function isLongOver({ connection }: Context, event: NostrEvent): Promise<boolean> {
  const { session } = await gatherTerms(event, (id) => connection.find(id));
  const bank = session.timeControl.reduce(
    (sum, [duration, increment]) => sum + duration + (increment ?? 0) * MAX_STEPS,
    0,
  );
  const since = connection.now() - bank;
  if (since <= session.start) return false;
  const filter = { ...playFilter(session), limit: 1 };
  const [claims, recent] = await Promise.all([
    connection.query({ ...filter, kinds: [Kind.conclusion] }),
    connection.query({ ...filter, since }),
  ]);
  return claims.length > 0 && recent.length === 0;
}

export function watchGames(context: Context, onGame: (game: Game) => unknown, since: number): () => void {
  const told = new WeakSet<Game>();
  return watchEach(context, Kind.gameSession, since, async (event, isWatched) => {
    try {
      if (!(await hasAskedFor(context, event)) || (await isLongOver(context, event))) return;
      const game = await context.gameOf(event);
      if (!game.seat || !isTimedHere(context, game.session) || game.view.status === 'concluded') return;
      if (!told.has(game) && isWatched()) context.inBackground(() => onGame(game));
      told.add(game);
    } catch (error) {
      // An opponent may publish a session that does not conform.
      if (!(error instanceof NoGame)) throw error;
    }
  });
}
