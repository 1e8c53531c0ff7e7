// Copies the plies and conclusions of games, so that no conclusion is ever held without the moves before it.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { eventId, type NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { isCovered, parentOf } from '../../shared/receipt/selection.js';
import type { FoundedSession } from '../../shared/session/events.js';
import type { GameSession } from '../../shared/session/session.js';
import { seatOf } from '../../shared/session/tags.js';
import { withheldGameIn } from '../../shared/session/withheld.js';
import { isAboutEvents } from '../second-hand/take.js';
import { type Found, IDS_PER_PAUSE, readIds, readLacking, type Take } from '../source/read.js';
import type { Excuse, Source } from '../source/source.js';
import { holdsAny } from '../store/store.js';

export const PLAY_KINDS: number[] = [Kind.ply, Kind.conclusion];

/** The session with that id, if it is a game. */
export type FindGame = (id: string) => Promise<GameSession | undefined>;

interface Portion {
  source: Source;
  findGame: FindGame;
  /** What both sides hold. */
  seen: Set<string>;
}

/**
 * Gives the sessions that could not be copied whole. Unless only a conclusion is at fault, they get none. `seen` gets the
 * events that both sides now hold.
 */
export async function copyPlay(
  source: Source,
  sessions: string[],
  findGame: FindGame,
  seen: Set<string>,
): Promise<Set<string>> {
  return new Set(await findIncomplete({ source, findGame, seen }, sessions));
}

/** Copies the earlier sessions of the games' foundings, and gives the games that lack none. `seen` is as above. */
export async function copyRivals(
  source: Source,
  games: readonly FoundedSession[],
  seen: Set<string>,
): Promise<FoundedSession[]> {
  const incomplete = new Set<string | undefined>();
  const take: Take = async (events) => {
    const rivals = events.filter((event) => games.some((game) => isCovered(event, game)));
    const options = { areTimedPlay: true, origin: [source.address] };
    for (const { id } of await source.keep('sessionEvents', rivals, options)) seen.add(id);
    // A false copy beside its true event hides nothing.
    for (const rival of rivals)
      if (!(await holdsAny(source.store, rival.id, eventId(rival)))) incomplete.add(parentOf(rival));
  };
  const filter = { kinds: [Kind.gameSession], '#e': [...new Set(games.map(({ founding }) => founding.id))] };
  const { held, lacking } = await readLacking(source, 'sessionEvents', filter, take, { takesPortions: true });
  for (const id of held) seen.add(id);
  if (lacking.some((names) => !names.some((id) => seen.has(id)))) return [];
  return games.filter(({ founding }) => !incomplete.has(founding.id));
}

/** Copies events that name a wanted session, and gives the ids of those that it took or that no game needs. */
export async function keepWantedPlay(
  source: Source,
  events: NostrEvent[],
  findGame: FindGame,
): Promise<Set<string>> {
  const settled = new Set<string>();
  const needed: NostrEvent[] = [];
  const excuse: Excuse = async (event, refusal) => {
    const game = await findGame(parentOf(event) ?? '');
    // A receipt covers all that a player has sent, well formed or not.
    if (game && seatOf(game.players, event.pubkey)) {
      needed.push(event);
      return undefined;
    }
    settled.add(event.id);
    return `it is no move or conclusion of a game, and was not kept (${refusal})`;
  };
  const kept = await source.keep('sessionEvents', events, { excuse });
  // Or a loser could keep a game out of every archive, with one move that only a laxer relay takes.
  kept.push(...(await source.keep('sessionEvents', needed, { areTimedPlay: true })));
  for (const { id } of kept) settled.add(id);
  return settled;
}

/** Damage may hide which game an event belongs to. Halving finds that game, and lets the others through. */
async function findIncomplete(portion: Portion, ids: string[]): Promise<string[]> {
  let reason = 'its moves: some could not be copied, so the game is held back';
  try {
    if (await copyWhole(portion, ids)) return [];
  } catch (error) {
    if (!isAboutEvents(error)) throw error;
    const withheld = withheldGameIn(error.message);
    if (withheld && ids.length === 1 && withheld === ids[0]) {
      portion.source.ledger.withheld.add(withheld);
      return ids;
    }
    reason = `its moves: ${error.message}`;
  }
  if (ids.length === 1) {
    portion.source.ledger.lacks({ item: 'sessionEvents', state: 'missing', id: ids[0], reason });
    return ids;
  }
  const middle = ids.length >> 1;
  const first = await findIncomplete(portion, ids.slice(0, middle));
  return [...first, ...(await findIncomplete(portion, ids.slice(middle)))];
}

/** One reading finds both kinds, so a conclusion that it finds is not newer than its list of plies. */
async function copyWhole({ source, findGame, seen }: Portion, ids: string[]): Promise<boolean> {
  const sessions = new Set<string | undefined>(ids);
  const filter = { kinds: PLAY_KINDS, '#e': ids };
  const conclusions = new Set<string>();
  /** For each event that was not copied, the ids under which a true copy may yet come. */
  const lacking: string[][] = [];
  const take = async (events: NostrEvent[], mayConclude: boolean): Promise<void> => {
    const now: NostrEvent[] = [];
    for (const event of events) {
      const hash = eventId(event);
      // An event that only mentions a session is no part of it, and is left where it is.
      if (hash === event.id && !sessions.has(parentOf(event))) continue;
      if (hash === event.id && event.kind === Kind.conclusion && !mayConclude) conclusions.add(hash);
      else now.push(event);
    }
    const settled = await keepWantedPlay(source, now, findGame);
    for (const event of now) if (!settled.has(event.id)) lacking.push([event.id, eventId(event)]);
    for (const id of settled) seen.add(id);
  };
  const isWhole = async (found: Found, expected?: ReadonlySet<string>): Promise<boolean> => {
    for (const names of [...lacking, ...found.lacking]) {
      if (!names.some((id) => expected?.has(id)) && !(await holdsAny(source.store, ...names))) return false;
    }
    return true;
  };

  const played = await readLacking(source, 'sessionEvents', filter, (events) => take(events, false), {
    takesPortions: true,
  });
  for (const id of played.held) {
    source.ledger.got('sessionEvents', id, 'held');
    if (seen.add(id).size % IDS_PER_PAUSE === 0) await nextTurn();
  }
  if (!(await isWhole(played, conclusions))) return false;
  return isWhole(await readIds(source, filter, conclusions, (events) => take(events, true)));
}
