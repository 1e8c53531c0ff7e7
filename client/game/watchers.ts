// Tells a player of their challenges and games, both stored and new.

import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { gatherTerms, NoGame, playFilter } from '../../shared/session/events.js';
import type { GameSession } from '../../shared/session/session.js';
import { marked, seatOf } from '../../shared/session/tags.js';
import type { Challenge, Game } from './api.js';
import { type Context, isTimedHere, playerOf } from './context.js';
import { readChallenge } from './founding.js';

/** More moves than a game gives one player, for a bound on what increments add to a clock. */
const MAX_STEPS = 1_000;

/** Each takes a subscription, of which a stranger's flood must leave the games enough. */
const MAX_TAKEN_AT_ONCE = 8;

/** Hands `take` the matches a few at a time, and the newest first, so that no flood keeps a later one waiting. */
function watchEach(
  context: Context,
  kind: number,
  since: number,
  take: (event: NostrEvent, isWatched: () => boolean) => Promise<unknown>,
): () => void {
  const { connection } = context;
  const { link } = connection;
  const report = (error: unknown): void => context.inBackground(() => Promise.reject(error));
  let isStopped = false;
  const isWatched = (): boolean => !isStopped && !link.isClosed;
  // An event comes only once, so what fails for want of a connection is tried again.
  const handle = (event: NostrEvent): Promise<unknown> =>
    link.persist(async () => isWatched() && take(event, isWatched)).catch(report);
  const waiting: NostrEvent[] = [];
  let takers = 0;
  const takeWaiting = async (): Promise<void> => {
    for (let event = waiting.pop(); event; event = waiting.pop()) await handle(event);
    takers--;
  };
  const onEvent = (event: NostrEvent): void => {
    waiting.push(event);
    if (takers === MAX_TAKEN_AT_ONCE) return;
    takers++;
    // Once all that is stored has been pushed.
    queueMicrotask(takeWaiting);
  };
  let refusal: string | undefined;
  const onRefusal = (failure: Error): void => {
    if (refusal !== failure.message) report(failure);
    refusal = failure.message;
  };
  const stop = connection.subscribe(
    { kinds: [kind], '#p': [playerOf(context).pubkey], since: Math.max(0, since) },
    // Anybody can name a player, and so fill one second.
    { onEvent, onError: report, onGap: report, onRefusal },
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
  return (
    ids.length > 0 &&
    ids.length <= 2 &&
    (await connection.query({ ids, authors: [pubkey], limit: 1 })).length > 0
  );
}

/** Spares replaying a player's whole history. Whether the claim is true or not, a clock has run out since. */
async function isLongOver({ connection }: Context, session: GameSession): Promise<boolean> {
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
      if (!(await hasAskedFor(context, event))) return;
      const { session, timingKey } = await gatherTerms(event, (id) => context.connection.find(id));
      const isOwn =
        seatOf(session.players, playerOf(context).pubkey) && isTimedHere(context, session, timingKey);
      if (!isOwn || (await isLongOver(context, session))) return;
      const game = await context.gameOf(event);
      if (game.view.status === 'concluded') return;
      if (!told.has(game) && isWatched()) context.inBackground(() => onGame(game));
      told.add(game);
    } catch (error) {
      // An opponent may publish a session that does not conform.
      if (!(error instanceof NoGame)) throw error;
    }
  });
}
