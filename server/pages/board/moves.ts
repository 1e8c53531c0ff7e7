// Reads a move's text, for the server's pages and the browser's scripts alike.

import { parseJson } from '../../../shared/json.js';
import { printable } from '../../../shared/printable.js';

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

/** A move without its position, such as one that does not count. */
export function plainMove(move: string): string {
  const squares = squaresOf(move);
  if (!squares) return printable(move);
  const { from, to, piece } = squares;
  const name = piece === undefined ? '' : printable(piece, 24);
  if (from === undefined) return name ? `${name}*${to}` : to;
  return `${from}–${to}${name ? `=${name}` : ''}`;
}
