// Takes the games' events that a subscription brings between two passes.

import { storedEvents } from '../../relay/store/queries.js';
import { isHex64 } from '../../shared/hex.js';
import { type NostrEvent, tagValues } from '../../shared/nostr/event.js';
import { Kind, SESSION_KINDS } from '../../shared/nostr/kinds.js';
import { readReceipt } from '../../shared/receipt/format.js';
import { parentOf } from '../../shared/receipt/selection.js';
import { guardOfHeldGames, timedBySource } from '../games/authority.js';
import { FOUNDING_KINDS, type GameCopier } from '../games/games.js';
import { keepWantedPlay, PLAY_KINDS } from '../games/play.js';
import { copyProfiles } from '../games/related.js';
import { inPortions } from '../selection.js';
import { readLacking } from '../source/read.js';

/** A move of a session that is not held comes with that session. */
export async function takeLiveGames(games: GameCopier, events: readonly NostrEvent[]): Promise<void> {
  const { source, elsewhere } = games;
  const { log } = source.store;
  const ofKind = (...kinds: number[]): NostrEvent[] => events.filter(({ kind }) => kinds.includes(kind));
  await games.takeNew(ofKind(...FOUNDING_KINDS));
  await games.takeNew(ofKind(Kind.gameSession));
  // An archive stores a game's receipts last, so they and not its session say when to take it.
  elsewhere.waiting.length = 0;

  const [isTimed, mayChange] = [timedBySource(source), guardOfHeldGames(source)];
  const sessions = new Set<string | undefined>();
  const ids = ofKind(...PLAY_KINDS).flatMap((event) => parentOf(event) ?? []);
  for await (const session of storedEvents(log, { ids, kinds: [Kind.gameSession] })) {
    if (games.isWanted(session) && (await isTimed(session)) && (await mayChange(session)))
      sessions.add(session.id);
  }
  const played = (kind: number): NostrEvent[] =>
    ofKind(kind).filter((event) => sessions.has(parentOf(event)));
  await keepWantedPlay(source, played(Kind.ply), games.findGame);

  // A move may have come damaged, so a conclusion is taken only with a new reading of its whole game.
  const concluded = played(Kind.conclusion).flatMap((event) => parentOf(event) ?? []);
  // Receipts, ratings and events of further kinds name their games, among other things.
  const named = events
    .filter(({ kind }) => kind !== Kind.profile && !SESSION_KINDS.includes(kind))
    .flatMap((event) => tagValues(event, 'e').filter(isHex64).slice(0, 8));
  for (const ids of inPortions(new Set([...concluded, ...named])))
    await games.updateHeld({ kinds: [Kind.gameSession], ids });
  const keys = await elsewhere.keys();
  const vouchedFor = events.flatMap(
    (event) => (keys.includes(event.pubkey) && readReceipt(event)?.session) || [],
  );
  for (const ids of inPortions(new Set(vouchedFor)))
    await readLacking(source, 'sessionEvents', { kinds: [Kind.gameSession], ids }, games.takeNew);
  await elsewhere.copyWaiting();

  // Anyone can name a key in a session, but only its owner can move.
  const players = new Set<string>();
  for (const key of new Set(ofKind(Kind.profile).map(({ pubkey }) => pubkey))) {
    for await (const _ of storedEvents(log, { kinds: [Kind.ply], authors: [key], limit: 1 }))
      players.add(key);
  }
  await copyProfiles(source, players);
}
