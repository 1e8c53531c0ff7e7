// Reads a move's squares from its text or its effect, for the server's pages and the browser's scripts alike.

import { parseJson } from '../../../shared/json.js';
import type { Seat } from '../../../shared/module/abi.js';
import { printable } from '../../../shared/printable.js';
import type { Diagram } from './diagram.js';

/** A move with no `from` puts a new piece on the board. */
export interface Squares {
  from?: string;
  to: string;
  /** The name of the piece that is dropped, or chosen in a promotion. */
  piece?: string;
}

function isSquare(value: unknown): value is string {
  return typeof value === 'string' && /^[a-z][1-9]\d?$/.test(value);
}

/** Reads Sanki's `["e2","e4",null]` and the example game's `b2`. */
export function squaresOf(move: string): Squares | undefined {
  if (isSquare(move)) return { to: move };
  const parts = parseJson(move);
  if (!Array.isArray(parts) || parts.length !== 3) return undefined;
  const [from, to, piece] = parts as unknown[];
  if (!isSquare(to) || (from !== null && !isSquare(from))) return undefined;
  if (piece !== null && typeof piece !== 'string') return undefined;
  return { from: from ?? undefined, to, piece: piece ?? undefined };
}

/**
 * Where a move of `seat` was made, going by what it changed. Flips and captures beside that square do not count.
 * Of several squares that would fit, only one that is the move's name is taken.
 */
export function squaresBetween(
  before: Diagram,
  after: Diagram,
  seat: Seat,
  move: string,
): Squares | undefined {
  const [was, is] = [before.pieces, after.pieces];
  const changed = [...new Set([...was.keys(), ...is.keys()])].filter(
    (square) =>
      was.get(square)?.seat !== is.get(square)?.seat || was.get(square)?.name !== is.get(square)?.name,
  );
  const filled = changed.filter((square) => !was.has(square));
  const taken = changed.filter((square) => is.get(square)?.seat === seat);
  const ends = [filled, taken, changed].find((squares) => squares.length > 0) ?? [];
  const to = ends.length === 1 ? ends[0] : changed.find((square) => square === move);
  if (to === undefined) return undefined;
  const left = changed.filter((square) => square !== to && was.get(square)?.seat === seat && !is.has(square));
  // A move that is named for its square needs no other.
  return left.length === 1 && move !== to ? { from: left[0], to } : { to };
}

/** A move without its position, such as one that does not count. */
export function plainMove(move: string): string {
  const squares = squaresOf(move);
  if (!squares) return printable(move);
  const { from, to, piece } = squares;
  const name = piece === undefined ? '' : printable(piece, 24);
  if (from === undefined) return name ? `${name}*${to}` : to;
  return `${from}–${to}${name ? `=${name}` : ''}`;
}
