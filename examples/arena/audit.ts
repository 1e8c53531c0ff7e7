// Follows a match's events on the relay, and finds out whether either side cheated.

import type { Connection, Filter, NostrEvent } from 'rulekeep/client';
import { commitSeed } from 'rulekeep/play';
import { contentOf, isHex64, OPENING } from '../support/events.js';
import { checkMatch, logOf, type Match } from './match.js';
import { answersTo, GAME, isWord, withTurn } from './protocol.js';
import { isMove, MAX_TURNS, type Move, type Outcome } from './rules.js';

type Side = 'house' | 'player';

export type Finding =
  | { status: 'verified'; outcome: Outcome; turns: number; rolls: number }
  | { status: 'cheated'; by: Side; message: string }
  | { status: 'unfinished'; waitingFor: Side; since: number };

/** `rematch` says that the player named the seed, so the result shows nothing about luck. */
export type Audit = Finding & { house: string; player: string; rematch: boolean };

export interface Opening {
  event: NostrEvent;
  house: string;
  /** Named by the player, for a rematch. */
  seed?: string;
}

/** The next link of a chain, and what is known before it. */
export interface Due {
  side: Side;
  previous: NostrEvent;
  filter: Filter;
  commitment?: string;
  /** Absent until the player has given a word. */
  match?: Match;
}

/** Gives the events that match `due.filter`. With none, the chain ends there. */
type Answers = (due: Due) => Promise<NostrEvent[]>;

interface Chain {
  match?: Match;
  /** Why the chain stops short of a revealed seed. */
  end?: Finding;
}

/** The house takes an event only as the answer to its first `e` tag, and could not be blamed for another. */
function judgeAnswers(side: Side, previous: NostrEvent, [event, second]: NostrEvent[]): NostrEvent | Finding {
  if (!event) return { status: 'unfinished', waitingFor: side, since: previous.created_at };
  if (second) return { status: 'cheated', by: side, message: `two answers to event ${previous.id}` };
  const answersOne = event.tags.filter(([name]) => name === 'e').length === 1;
  return answersOne ? event : malformed(side, event, 'the answer to one event');
}

function malformed(by: Side, event: NostrEvent, due: string): Finding {
  return { status: 'cheated', by, message: `event ${event.id} is not ${due}` };
}

/** Asks for one link at a time, so that no flood of other events can hide a link or a fork. */
async function readChain({ event: opening, house, seed }: Opening, answers: Answers): Promise<Chain> {
  let last = opening;
  async function next(side: Side, known?: Pick<Due, 'commitment' | 'match'>): Promise<NostrEvent | Finding> {
    const filter = { ...answersTo(last, side === 'house' ? house : opening.pubkey), limit: 2 };
    const link = judgeAnswers(side, last, await answers({ side, previous: last, filter, ...known }));
    if (!('status' in link)) last = link;
    return link;
  }

  const committed = await next('house');
  if ('status' in committed) return { end: committed };
  const { commitment } = contentOf(committed);
  if (!isHex64(commitment) || (seed !== undefined && commitment !== commitSeed(seed))) {
    return { end: malformed('house', committed, 'the commitment that was asked for') };
  }
  const worded = await next('player', { commitment });
  if ('status' in worded) return { end: worded };
  const { word } = contentOf(worded);
  if (!isWord(word)) return { end: malformed('player', worded, 'a word') };

  let match: Match = { commitment, word, turns: [] };
  let move: Move | undefined;
  for (;;) {
    const rolled = await next('house', { commitment, match });
    if ('status' in rolled) return { match, end: rolled };
    match = withTurn(match, move, rolled);
    if (match.seed !== undefined || match.turns.length > MAX_TURNS) return { match };
    const moved = await next('player', { commitment, match });
    if ('status' in moved) return { match, end: moved };
    const claimed = contentOf(moved).move;
    if (!isMove(claimed)) return { match, end: malformed('player', moved, 'a move') };
    move = claimed;
  }
}

/** A fault in the rolls lies earlier in the chain than whatever ended it, so it comes first. */
function judge({ match, end }: Chain): Finding {
  if (match && match.turns.length > 0) {
    const { arena, fault } = checkMatch(match);
    if (fault) return { status: 'cheated', by: 'house', message: fault.message };
    if (arena.outcome) {
      return { status: 'verified', outcome: arena.outcome, turns: arena.turn, rolls: logOf(match).length };
    }
  }
  if (!end) throw new Error('the chain ended though the match did not');
  return end;
}

/** `found` is the relay's answer to a query for `id`. */
export function openingIn([event]: NostrEvent[], id: string): Opening {
  const house = event?.tags.find(([name]) => name === 'p')?.[1];
  const { game, seed } = event ? contentOf(event) : {};
  if (event?.kind !== OPENING || game !== GAME || !isHex64(house) || !(seed === undefined || isHex64(seed))) {
    throw new Error(`the relay has no arena match with the id ${id}`);
  }
  return { event, house, seed };
}

/** The player and a third party both run this, so the page accuses only where the command does. */
export async function followMatch(
  opening: Opening,
  answers: Answers,
): Promise<{ finding: Finding; match?: Match }> {
  const chain = await readChain(opening, answers);
  return { finding: judge(chain), match: chain.match };
}

/** Judges a match from its id and the relay alone, by playing it again. */
export async function audit(relay: Connection, id: string): Promise<Audit> {
  const opening = openingIn(await relay.query({ ids: [id] }), id);
  const { finding } = await followMatch(opening, ({ filter }) => relay.query(filter));
  return {
    ...finding,
    house: opening.house,
    player: opening.event.pubkey,
    rematch: opening.seed !== undefined,
  };
}

export function describeAudit(result: Audit): string {
  if (result.status === 'cheated') return `Failed: the ${result.by} broke the rules: ${result.message}`;
  if (result.status === 'unfinished') {
    const since = new Date(result.since * 1000).toISOString();
    return `Unfinished: the ${result.waitingFor} has not answered since ${since}`;
  }
  const ending = result.outcome === 'drawn' ? 'drawn' : `the player ${result.outcome}`;
  const note = result.rematch ? ' (a rematch: the player knew the seed)' : '';
  return `Verified: ${ending} on turn ${result.turns}, and all ${result.rolls} rolls are right${note}`;
}
