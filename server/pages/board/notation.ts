// Writes a move for people, from the module's positions before and after it.

import type { Seat } from '../../../shared/module/abi.js';
import type { BoardPiece, Diagram } from './diagram.js';
import { plainMove, type Squares, squaresBetween, squaresOf } from './moves.js';

export interface WrittenMove {
  /** As in `Nxe5+`. */
  short: string;
  /** As in `knight f3 takes pawn on e5, check`. */
  words: string;
  squares?: Squares;
}

export interface MoveContext {
  before: Diagram | undefined;
  after: Diagram | undefined;
  /** The legal moves before it, which tell whether a twin could have gone to the same square. */
  legal: readonly string[];
  /** The module's, after the move. */
  status: string;
  seat: Seat;
}

function isTwin(a: BoardPiece | undefined, b: BoardPiece): boolean {
  return a?.letter === b.letter && a.seat === b.seat;
}

/** As much of the square that it left as tells the piece from its twins. */
function origin(
  from: string,
  to: string,
  piece: BoardPiece,
  before: Diagram,
  legal: readonly string[],
): string {
  const twins = legal.flatMap((move) => {
    const other = squaresOf(move);
    return other?.to === to &&
      other.from &&
      other.from !== from &&
      isTwin(before.pieces.get(other.from), piece)
      ? [other.from]
      : [];
  });
  if (twins.length === 0) return '';
  if (twins.every((twin) => twin[0] !== from[0])) return from.charAt(0);
  return twins.every((twin) => twin.slice(1) !== from.slice(1)) ? from.slice(1) : from;
}

function boardMove(
  { from, to }: Squares,
  before: Diagram,
  after: Diagram,
  legal: readonly string[],
): [short: string, words: string] | undefined {
  const arrived = after.pieces.get(to);
  if (!arrived) return undefined;
  if (from === undefined) {
    return after.kind === 'grid'
      ? [to, `${arrived.name} on ${to}`]
      : [`${arrived.letter}*${to}`, `${arrived.name} dropped on ${to}`];
  }
  const piece = before.pieces.get(from);
  if (!piece) return undefined;
  const gone = [...before.pieces].filter(
    ([square, was]) => square !== from && !isTwin(after.pieces.get(square), was),
  );
  if (piece.isRoyal && gone.some(([, { seat }]) => seat === piece.seat)) {
    return to > from ? ['O-O', 'castles short'] : ['O-O-O', 'castles long'];
  }
  const [takenOn, taken] = gone.find(([, { seat }]) => seat !== piece.seat) ?? [];
  const mover =
    piece.name === 'pawn'
      ? from.slice(0, taken ? 1 : 0)
      : piece.letter + origin(from, to, piece, before, legal);
  const short = `${mover}${taken ? 'x' : ''}${to}`;
  const way = taken ? `takes ${taken.name} on ${takenOn}` : `to ${to}`;
  const words = `${piece.name} ${from} ${way}${taken && takenOn !== to ? ` en passant, to ${to}` : ''}`;
  if (arrived.letter === piece.letter) return [short, words];
  return [`${short}=${arrived.letter}`, `${words}, promoted to ${arrived.name}`];
}

/** In the short algebraic notation of chess, with each variant's own letters, and `*` for a drop. */
export function writeMove(move: string, { before, after, legal, status, seat }: MoveContext): WrittenMove {
  const squares = squaresOf(move);
  if (before && after && (!squares || (squares.to === move && after.kind === 'grid'))) {
    const found = squaresBetween(before, after, seat, move);
    const piece = found && after.pieces.get(found.to);
    const words = piece && `${piece.name} ${found.from ? `${found.from} to` : 'on'} ${found.to}`;
    return { short: plainMove(move), words: words ?? plainMove(move), squares: found };
  }
  const written = squares && before && after && boardMove(squares, before, after, legal);
  if (!written) return { short: plainMove(move), words: plainMove(move) };
  const isCheck = [...after.pieces.values()].some(({ isInCheck }) => isInCheck);
  const [sign, word] = status === 'checkmate' ? ['#', ', checkmate'] : isCheck ? ['+', ', check'] : ['', ''];
  return { short: written[0] + sign, words: written[1] + word, squares };
}
