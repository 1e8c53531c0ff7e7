// Splits a stream of text into JSON values, so that a file of any size is parsed one value at a time.

/** The text of one JSON value, or what is wrong there. `line` counts from 1 and is where it begins. */
export type Piece = { line: number; text: string } | { line: number; problem: string };

/** Splits text, whose lines end in LF, into the values that it holds, without parsing them. */
export interface Splitter {
  /** The line that the next character belongs to. */
  readonly line: number;
  feed(text: string): Piece[];
  end(): Piece[];
}

/** Counted in UTF-16 units, of which a text never has more than it has bytes. */
export const MAX_PIECE_LENGTH = 4 * 1024 * 1024;

/** Text that arrives in parts. Past the limit it is counted, but no longer held. */
class PendingText {
  private text = '';
  private length = 0;

  add(part: string): void {
    this.length += part.length;
    this.text = this.length > MAX_PIECE_LENGTH ? '' : this.text + part;
  }

  moveTo(pieces: Piece[], line: number): void {
    // `trim` also drops the BOM of a file that was appended to another.
    const text = this.text.trim();
    if (this.length > MAX_PIECE_LENGTH) pieces.push({ line, problem: 'it is longer than 4 MiB' });
    else if (text !== '') pieces.push({ line, text });
    this.clear();
  }

  clear(): void {
    this.text = '';
    this.length = 0;
  }
}

/** One value on each line, so that a broken line never takes its neighbours with it. */
class LineSplitter implements Splitter {
  line = 1;
  private readonly pending = new PendingText();

  feed(text: string): Piece[] {
    const pieces: Piece[] = [];
    let from = 0;
    for (let at = text.indexOf('\n'); at !== -1; at = text.indexOf('\n', from)) {
      this.pending.add(text.slice(from, at));
      this.pending.moveTo(pieces, this.line++);
      from = at + 1;
    }
    this.pending.add(text.slice(from));
    return pieces;
  }

  end(): Piece[] {
    const pieces: Piece[] = [];
    this.pending.moveTo(pieces, this.line);
    return pieces;
  }
}

const BLANK = ' \t\n\uFEFF';

/** Values laid out in any way, alone or in arrays, told apart by their brackets. */
class BracketSplitter implements Splitter {
  line = 1;
  private readonly pending = new PendingText();
  /** The line on which the value being read began. */
  private began: number | undefined;
  private depth = 0;
  private inList = false;
  private inString = false;
  private escaped = false;
  /** Just after an outermost `[`, which opens a frame if a string follows and otherwise a list. */
  private undecided = false;

  feed(text: string): Piece[] {
    const pieces: Piece[] = [];
    let from = 0;
    for (let at = 0; at < text.length; at++) {
      const char = text[at] as string;
      if (this.undecided && !BLANK.includes(char)) this.decide(char);
      if (this.began === undefined && this.begins(char)) from = at;
      if (this.began !== undefined && this.ends(char)) {
        this.pending.add(text.slice(from, char === ',' ? at : at + 1));
        this.pending.moveTo(pieces, this.began);
        this.began = undefined;
      }
      if (char === '\n') this.line++;
    }
    if (this.began !== undefined) this.pending.add(text.slice(from));
    return pieces;
  }

  end(): Piece[] {
    const line = this.began ?? this.line;
    if (this.depth > 0)
      return [{ line, problem: 'what begins here is never closed; the file may be cut short' }];
    const pieces: Piece[] = [];
    this.pending.moveTo(pieces, line);
    if (this.inList) pieces.push({ line, problem: 'the array is never closed; the file may be cut short' });
    return pieces;
  }

  private decide(char: string): void {
    this.undecided = false;
    if (char === '"') return;
    this.inList = true;
    this.began = undefined;
    this.depth = 0;
    this.pending.clear();
  }

  private begins(char: string): boolean {
    if (char === ']') this.inList = false;
    if (char === ']' || char === ',' || BLANK.includes(char)) return false;
    this.began = this.line;
    this.undecided = char === '[' && !this.inList;
    return true;
  }

  private ends(char: string): boolean {
    // No JSON string holds a line end, so a lost quote harms one line only.
    if (this.inString && char !== '\n') {
      if (char === '"' && !this.escaped) this.inString = false;
      this.escaped = char === '\\' && !this.escaped;
      return false;
    }
    this.inString = char === '"';
    this.escaped = false;
    if (char === '{' || char === '[') this.depth++;
    if (this.depth > 0) return (char === '}' || char === ']') && --this.depth === 0;
    if (char === ']') this.inList = false;
    return char === ',' || char === '\n' || char === ']';
  }
}

/** An array of values, or a value that is spread over lines. */
const BRACKETED = /^\s*(\[\s*[{[\]]|[{[][ \t]*\n\s*")/;

/** The splitter for a file that begins so. */
export function splitterFor(beginning: string): Splitter {
  return BRACKETED.test(beginning) ? new BracketSplitter() : new LineSplitter();
}
