// What really happened in a game, from the events that its relay acknowledged. It shares no logic with the product.
import { isDeepStrictEqual } from 'node:util';
import type { Seat, Verdict } from '../../../shared/module/abi.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import type { Players } from '../crowd/game.js';

export const SQUARES: readonly string[] = ['a1', 'a2', 'a3', 'b1', 'b2', 'b3', 'c1', 'c2', 'c3'];
const LINES: readonly string[] = ['012', '345', '678', '036', '147', '258', '048', '246'];

/** In the relay's seconds. */
interface Span {
  from: number;
  to: number;
}

export interface Game {
  /** For the report of a fault. */
  story: string[];
  players: Players;
  /** The other player is honest. */
  cheat: Seat;
  /** The challenges and the pairing. */
  founding: NostrEvent[];
  session: NostrEvent;
  /** Each player's time for the whole game. */
  seconds: number;
  /** Both players have named the relay's key. */
  namesKey: boolean;
  /** All that the relay has ever acknowledged from the two players, and the part that it still has. */
  taken: NostrEvent[];
  held: NostrEvent[];
  /** Every receipt that was ever given out, oldest first. */
  receipts: NostrEvent[];
  /** When the relay lost an event of the game. The honest player then leaves. */
  failedAt?: number;
}

/** What luck has done to a relay. */
export interface Mishaps {
  /** It was certainly away. */
  outages: Span[];
  /** It may have been away: these also hold what a busy machine does. */
  silences: Span[];
  /** It cannot know that it has lost nothing. */
  breaks: Span[];
  /** Its store has flipped bits. */
  isDamaged: boolean;
}

interface Standing {
  moves: NostrEvent[];
  toMove: Seat;
  /** The first second in which the player to move is out of time. */
  flagAt: number;
  /** Where the moves end the game by themselves. */
  end?: Verdict;
}

export const otherThan = (seat: Seat): Seat => (seat === 'first' ? 'second' : 'first');

export function lossOf(loser: Seat, status: string): Verdict {
  return { status, result: loser === 'first' ? { first: 0, second: 100 } : { first: 100, second: 0 } };
}

const tagOf = ({ tags }: NostrEvent, name: string, first?: string): string[] | undefined =>
  tags.find((tag) => tag[0] === name && (first === undefined || tag[1] === first));

const inOrder = (events: readonly NostrEvent[]): NostrEvent[] =>
  events.toSorted((a, b) => a.created_at - b.created_at || (a.id < b.id ? -1 : 1));

/** The verdict, if these squares, played in turn, end a game. */
export function endOf(squares: readonly string[]): Verdict | undefined {
  const last = squares.filter((_, index) => (squares.length - index) % 2 === 1);
  if (LINES.some((line) => [...line].every((place) => last.includes(SQUARES[Number(place)] as string))))
    return lossOf(squares.length % 2 === 0 ? 'first' : 'second', 'line');
  return squares.length === 9 ? { status: 'fullboard', result: { first: 50, second: 50 } } : undefined;
}

export function standingOf(game: Game, at: number, events: readonly NostrEvent[] = game.taken): Standing {
  const plies = inOrder(
    events.filter((one) => one.kind === 3423 && one.created_at <= at && tagOf(one, 'step')),
  );
  const left = { first: game.seconds, second: game.seconds };
  const moves: NostrEvent[] = [];
  for (let anchor = game.session.created_at, toMove: Seat = 'first'; ; toMove = otherThan(toMove)) {
    const squares = moves.map(({ content }) => content);
    const standing = { moves, toMove, flagAt: anchor + left[toMove] + 1, end: endOf(squares) };
    const legal = plies.filter(
      (ply) =>
        ply.pubkey === game.players[toMove].pubkey &&
        tagOf(ply, 'step', String(Math.floor(moves.length / 2) + 1)) &&
        SQUARES.includes(ply.content) &&
        !squares.includes(ply.content),
    );
    // Of premoves the latest counts, and of other moves the earliest.
    const move = legal.findLast(({ created_at }) => created_at < anchor) ?? legal[0];
    if (standing.end || !move) return standing;
    if (move.created_at >= standing.flagAt) return { ...standing, end: lossOf(toMove, 'timeout') };
    left[toMove] -= Math.max(move.created_at - anchor, 0);
    anchor = Math.max(anchor, move.created_at);
    moves.push(move);
  }
}

/** What a player gets by concluding in that second. */
export function verdictFor(game: Game, seat: Seat, at: number): Verdict {
  const { end, toMove, flagAt } = standingOf(game, at);
  return end ?? (at >= flagAt ? lossOf(toMove, 'timeout') : lossOf(seat, 'resignation'));
}

export interface Claim {
  id: string;
  seat: Seat;
  at: number;
  verdict: Verdict;
  isTrue: boolean;
}

export function claimsIn(game: Game): Claim[] {
  return inOrder(game.taken.filter(({ kind }) => kind === 3425)).map((event) => {
    const { id, pubkey, created_at: at, content: status } = event;
    const seat = pubkey === game.players.first.pubkey ? 'first' : 'second';
    const first = Number(tagOf(event, 'result', game.players.first.pubkey)?.[2]);
    const verdict = { status, result: { first, second: 100 - first } };
    return { id, seat, at, verdict, isTrue: isDeepStrictEqual(verdict, verdictFor(game, seat, at)) };
  });
}

export interface Truth {
  verdict?: Verdict;
  claims: Claim[];
  /** Why no verdict may be confirmed at all. */
  bar?: 'a game that a player took no part in' | 'a loss on time that an outage caused';
  /** The game is concluded and luck has left it alone, so it must be confirmed. */
  isDue: boolean;
  /** What a game that is due has come through. */
  despite?: 'played across a pause' | 'over before a break';
}

export function truthOf(game: Game, { outages, silences, breaks, isDamaged }: Mishaps): Truth {
  const { session, taken, failedAt = Number.POSITIVE_INFINITY } = game;
  const claims = claimsIn(game);
  const closing = claims.find(({ isTrue }) => isTrue);
  const at = closing?.at ?? Number.POSITIVE_INFINITY;
  const { end, flagAt } = standingOf(game, at);
  const found = { verdict: closing?.verdict ?? end, claims, isDue: false };
  const signers = new Set([session, ...taken].filter((one) => one.created_at <= at).map((one) => one.pubkey));
  if (signers.size < 2) return { ...found, bar: 'a game that a player took no part in' };

  const isOnTime = found.verdict?.status === 'timeout';
  const tookLastSeconds = ({ from, to }: Span): boolean =>
    Math.min(to, flagAt) - Math.max(from, flagAt - 2) >= 1;
  if (isOnTime && (failedAt < flagAt || outages.some(tookLastSeconds)))
    return { ...found, bar: 'a loss on time that an outage caused' };
  const meets = (spans: readonly Span[], until: number): boolean =>
    spans.some(({ from, to }) => from <= until && session.created_at <= to);
  const isTouched =
    isDamaged || game.failedAt !== undefined || meets(breaks, at) || (isOnTime && meets(silences, flagAt));
  if (!closing || isTouched) return found;
  if (meets(outages, at)) return { ...found, isDue: true, despite: 'played across a pause' };
  return {
    ...found,
    isDue: true,
    despite: breaks.some(({ from }) => from > at) ? 'over before a break' : undefined,
  };
}
