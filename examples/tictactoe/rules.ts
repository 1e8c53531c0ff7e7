// The rules of the game, at first those of tic-tac-toe. Clocks, premoves and resigning come from rulekeep.
import { Seat, Verdict } from 'rulekeep/kernel';

export const GAME = 'tictactoe';
export const VARIANT = 'classic';
/** Ranks 3, 2 and 1, each from file a to c. The first player is x. */
export const INITIAL_POSITION = '.../.../...';
/** The most moves that one player can make. */
export const MAX_STEP = 5;

/** A move is the name of a square. Bit n of a player's marks stands for SQUARES[n]. */
const SQUARES: string[] = ['a3', 'b3', 'c3', 'a2', 'b2', 'c2', 'a1', 'b1', 'c1'];
const LINES: i32[] = [0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124];
const FULL = 0o777;

function hasLine(marks: i32): bool {
  for (let index = 0; index < LINES.length; index++) {
    if ((marks & LINES[index]) === LINES[index]) return true;
  }
  return false;
}

export class Position {
  constructor(
    private crosses: i32,
    private noughts: i32,
  ) {}

  /** Null unless the text is a position that play can reach. */
  static parse(text: string): Position | null {
    if (text.length !== INITIAL_POSITION.length) return null;
    const position = new Position(0, 0);
    for (let square = 0; square < SQUARES.length; square++) {
      const mark = text.charAt(square + square / 3);
      if (mark === 'x') position.crosses |= 1 << square;
      if (mark === 'o') position.noughts |= 1 << square;
    }
    const lead = popcnt(position.crosses) - popcnt(position.noughts);
    if (position.toString() !== text || lead < 0 || lead > 1) return null;
    return hasLine(lead === 0 ? position.crosses : position.noughts) ? null : position;
  }

  toString(): string {
    let text = '';
    for (let square = 0; square < SQUARES.length; square++) {
      if (square > 0 && square % 3 === 0) text += '/';
      text += this.crosses & (1 << square) ? 'x' : this.noughts & (1 << square) ? 'o' : '.';
    }
    return text;
  }

  toMove(): Seat {
    return popcnt(this.crosses) === popcnt(this.noughts) ? Seat.First : Seat.Second;
  }

  /** Null while the game goes on. */
  outcome(): Verdict | null {
    if (hasLine(this.crosses) || hasLine(this.noughts)) return Verdict.loss('line', this.toMove());
    return (this.crosses | this.noughts) === FULL ? Verdict.draw('fullboard') : null;
  }

  /** Null if the move is not legal. */
  after(move: string): Position | null {
    const square = SQUARES.indexOf(move);
    if (square < 0 || (this.crosses | this.noughts) & (1 << square) || this.outcome()) return null;
    if (this.toMove() === Seat.First) return new Position(this.crosses | (1 << square), this.noughts);
    return new Position(this.crosses, this.noughts | (1 << square));
  }

  legalMoves(): string[] {
    const moves = new Array<string>();
    for (let square = 0; square < SQUARES.length; square++) {
      if (this.after(SQUARES[square])) moves.push(SQUARES[square]);
    }
    return moves;
  }
}
