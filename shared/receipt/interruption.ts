// Whether the times in which a game's timer was away bear on its verdict, or on a claim.

import type { Seat } from '../module/abi.js';
import { counted, utcText } from '../printable.js';
import { turnAfter } from '../session/drafts.js';
import type { CheckedConclusion, Replay } from '../session/replay.js';
import { SEATS } from '../session/tags.js';
import { type Gap, joined, type Span, within } from './gaps.js';

/** A loss on time is interrupted if the timer was away for more than this share of one of those stretches. */
const MAX_AWAY_SHARE = 1 / 10;
/** The loser's whole time, their last minute, and the moment in which a last move is sent. */
const LAST_SECONDS: readonly number[] = [Number.POSITIVE_INFINITY, 60, 2];

const lengthOf = (spans: readonly Span[]): number => spans.reduce((sum, { from, to }) => sum + to - from, 0);

/** A move that came after the flag fell is in the chain, and shows no will to play on. */
function timelyMoves({ moves, decided }: Replay): Replay['moves'] {
  const late = decided?.by === 'clock' ? moves.findIndex(({ at }) => at >= decided.at) : -1;
  return late < 0 ? moves : moves.slice(0, late);
}

/** A break by `time` that a seat has not played on from, and so may have cost them a move or a result. */
function breakAgainst(
  seat: Seat,
  time: number,
  acts: readonly { seat: Seat; at: number }[],
  gaps: readonly Gap[],
): Gap | undefined {
  const hasActedSince = ({ to }: Gap): boolean =>
    acts.some((act) => act.seat === seat && to <= act.at && act.at <= time);
  return gaps.find((gap) => gap.kind === 'break' && gap.from <= time && !hasActedSince(gap));
}

function breakText({ from, to }: Gap, seat: Seat): string {
  return `the timer broke off from ${utcText(from)} to ${utcText(to)}, so moves may be missing, and the ${seat} player has not played on since`;
}

/** When the clock of the seat that ran out was running, latest first. */
function lostTurns(replay: Replay, flagAt: number): Span[] {
  const moves = timelyMoves(replay);
  const loser = turnAfter(moves.length).seat;
  const turns: Span[] = [];
  let from = replay.session.start;
  for (const { seat, at } of [...moves, { seat: loser, at: flagAt }]) {
    const to = Math.max(from, at);
    if (seat === loser) turns.unshift({ from, to });
    from = to;
  }
  return turns;
}

function lastSecondsOf(turns: readonly Span[], seconds: number): Span[] {
  let left = seconds;
  return turns.map(({ from, to }) => {
    const taken = Math.min(to - from, left);
    left -= taken;
    return { from: to - taken, to };
  });
}

function timeTaken(replay: Replay, flagAt: number, gaps: readonly Gap[]): string | undefined {
  const absences = joined(
    gaps.map((gap) => ({ ...gap, kind: 'pause' })),
    Number.POSITIVE_INFINITY,
  );
  const turns = lostTurns(replay, flagAt);
  for (const seconds of LAST_SECONDS) {
    const running = lastSecondsOf(turns, seconds);
    const [away, all] = [lengthOf(running.flatMap((turn) => within(absences, turn))), lengthOf(running)];
    if (away > all * MAX_AWAY_SHARE)
      return `the timer was away for ${counted(away)} s of the last ${counted(all)} s on the clock that ran out`;
  }
  return undefined;
}

/** Why the verdict cannot stand, if it cannot. */
export function interruptionOfVerdict(replay: Replay, gaps: readonly Gap[]): string | undefined {
  const { verdict, decided, conclusions } = replay;
  if (!verdict || !decided) return undefined;
  const closing = conclusions.find(({ canonical }) => canonical);
  const moves = timelyMoves(replay);
  const acts = closing && decided.by === 'conclusion' ? [...moves, closing] : moves;
  // An offer of a draw can still be taken once the flag has fallen, and that answer may be what is missing.
  const isOffered = decided.by === 'clock' && moves.at(-1)?.draw;
  const endedAt = (replay.moves[moves.length] ?? closing)?.at ?? 0;
  const finalAt = isOffered ? Math.max(decided.at, endedAt) : decided.at;
  for (const seat of SEATS) {
    const gap = verdict.result[seat] <= 50 && breakAgainst(seat, finalAt, acts, gaps);
    if (gap) return breakText(gap, seat);
  }
  return decided.by === 'clock' ? timeTaken(replay, decided.at, gaps) : undefined;
}

/** Why a claim that the module denies may be true of moves that were lost, if it may. */
export function interruptionOfClaim(
  replay: Replay,
  { seat, at }: CheckedConclusion,
  gaps: readonly Gap[],
): string | undefined {
  const gap = breakAgainst(seat, Math.min(at, replay.decided?.at ?? at), timelyMoves(replay), gaps);
  return gap && breakText(gap, seat);
}
