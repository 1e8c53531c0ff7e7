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
const FRAME = '["EVENT"';
/** The end of a part of the text, if it takes the next part to tell whether a frame begins there. */
const HALF_A_FRAME = /(\[[A-Z"]{0,7}|")$/;

/**
 * Values laid out in any way, alone or in arrays, told apart by their brackets. A value that is never closed ends where
 * a line begins the next one, so that it does not take the rest of the file with it.
 */
class BracketSplitter implements Splitter {
  line = 1;
  private readonly pending = new PendingText();
  private heldBack = '';
  /** The line on which the value being read began, and that line's indentation. */
  private began: number | undefined;
  private beganIndent = 0;
  private indent = 0;
  private isLineBlank = true;
  private depth = 0;
  /** The lists that are open, and the line on which the last began. */
  private lists = 0;
  private listBegan = 0;
  private inString = false;
  private escaped = false;
  private isFrame = false;
  /** The last character that was not blank. */
  private previous = '';
  /** Just after a `[` outside any value, which opens a frame if its name follows and otherwise a list. */
  private undecided = false;

  feed(part: string): Piece[] {
    const text = this.heldBack + part;
    this.heldBack = HALF_A_FRAME.exec(text.slice(-FRAME.length))?.[0] ?? '';
    return this.split(text.slice(0, text.length - this.heldBack.length));
  }

  end(): Piece[] {
    const pieces = this.split(this.heldBack);
    const line = this.began ?? this.line;
    if (this.depth > 0)
      return [...pieces, { line, problem: 'what begins here is never closed; the file may be cut short' }];
    this.pending.moveTo(pieces, line);
    if (this.lists > 0)
      pieces.push({ line, problem: 'the array is never closed; the file may be cut short' });
    return pieces;
  }

  private split(text: string): Piece[] {
    const pieces: Piece[] = [];
    let from = 0;
    for (let at = 0; at < text.length; at++) {
      const char = text[at] as string;
      const isBlank = BLANK.includes(char);
      if (this.undecided && !isBlank) this.decide(text.slice(at, at + 2));
      if (this.began !== undefined && this.isLineBlank && this.beginsNextValue(text, at)) {
        pieces.push({ line: this.began, problem: 'what begins here is never closed' });
        if (this.listBegan === this.began) this.lists = 0;
        this.dropValue();
      }
      if (this.began === undefined && this.begins(char)) from = at;
      if (this.began !== undefined && this.ends(char)) {
        this.pending.add(text.slice(from, char === ',' ? at : at + 1));
        this.pending.moveTo(pieces, this.began);
        this.began = undefined;
      }
      this.pass(char, isBlank);
    }
    if (this.began !== undefined) this.pending.add(text.slice(from));
    return pieces;
  }

  private pass(char: string, isBlank: boolean): void {
    if (char === '\n') {
      this.line++;
      this.indent = 0;
      this.isLineBlank = true;
    } else if (!isBlank) {
      this.isLineBlank = false;
      this.previous = char;
    } else if (this.isLineBlank) {
      this.indent++;
    }
  }

  /** An event holds no frame and no object. A member that is unknown to us may hold one, further indented. */
  private beginsNextValue(text: string, at: number): boolean {
    const isIndented = this.indent > this.beganIndent;
    if (text[at] !== '{') return !isIndented && text.startsWith(FRAME, at);
    if (this.depth === 1 && this.previous === ',') return !this.isFrame;
    return !(isIndented && ':,['.includes(this.previous));
  }

  private dropValue(): void {
    this.began = undefined;
    this.depth = 0;
    this.pending.clear();
  }

  private decide(next: string): void {
    this.undecided = false;
    if (/"[A-Z]/.test(next)) return;
    this.lists++;
    this.listBegan = this.began ?? this.line;
    this.dropValue();
  }

  private begins(char: string): boolean {
    if (char === ']' && this.lists > 0) this.lists--;
    if (char === ']' || char === ',' || BLANK.includes(char)) return false;
    this.began = this.line;
    this.beganIndent = this.indent;
    this.isFrame = char === '[';
    this.undecided = this.isFrame;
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
    if (char === ']' && this.lists > 0) this.lists--;
    return char === ',' || char === '\n' || char === ']';
  }
}

/** An array of values, or a value that is spread over lines. */
const BRACKETED = /^\s*(\[\s*[{[\]]|[{[][ \t]*\n\s*")/;
/** The same, told by later lines, for when the first is damaged: an indented member, or a comma between two lines. */
const BRACKETED_FURTHER_ON = /\n[ \t]+"\w+": |\}\]?,\n[ \t]*[{[]/;

/** The splitter for a file that begins so. */
export function splitterFor(beginning: string): Splitter {
  const isBracketed = BRACKETED.test(beginning) || BRACKETED_FURTHER_ON.test(beginning.slice(0, 4096));
  return isBracketed ? new BracketSplitter() : new LineSplitter();
}
