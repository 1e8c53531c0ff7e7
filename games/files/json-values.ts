// Reads JSON values from text that comes in parts, so that a file of any size is held one value at a time.

import { Tokenizer, TokenParser, TokenType } from '@streamparser/json';
import { messageOf } from '../../shared/failure.js';
import { parseJson } from '../../shared/json.js';
import { counted, printable } from '../../shared/printable.js';

/** `line` counts from 1, and is where the value begins. `value` is undefined for a line that is not JSON. */
export type TakeValue = (value: unknown, line: number, length: number) => void;

/** Takes text whose lines end in LF. */
interface ValueReader {
  /** The line that the next character belongs to. */
  readonly line: number;
  write(text: string): void;
  end(): void;
}

/** Says why a reader cannot go on from its `line`. */
export class UnreadableJson extends Error {}

/** Comparing and writing JSON take a frame of the stack for each level. */
export const MAX_DEPTH = 64;
/** Three bytes of text, `{},`, take 64 of memory. So what is held is counted in names and values. */
const MAX_HELD_VALUES = 4_000_000;

/** One value on each line, so that a broken line never takes its neighbours with it. */
export class LineReader implements ValueReader {
  line = 1;
  private unfinished = '';

  /** A line over `maxLength` is not parsed. */
  constructor(
    private readonly take: TakeValue,
    private readonly maxLength: number,
  ) {}

  write(text: string): void {
    const lines = text.split('\n');
    lines[0] = this.unfinished + lines[0];
    this.unfinished = lines.pop() ?? '';
    for (const line of lines) {
      // `trim` also drops the byte order mark of a file that was appended to another.
      const json = line.trim();
      if (json) this.take(json.length > this.maxLength ? undefined : parseJson(json), this.line, json.length);
      this.line++;
    }
  }

  end(): void {
    this.write('\n');
  }
}

/** The library counts no lines. Each bracket and line end is a piece of its own, so that its place is known. */
const PIECES = /[^\n[\]{}]+|./gs;
/** The library's errors are told apart only by their words. */
const UNEXPECTED = /^Unexpected (?:\w+ \()?(.*?)(?: at chunk|\) in state)/s;

/**
 * Values laid out in any way, in a row or in lists. An array that begins with a string, such as `["EVENT", …]`, is
 * one value and no list. It throws `UnreadableJson` at the first fault.
 *
 * The library only finds where a value ends. `JSON.parse` reads it, since the library drops U+FEFF from strings.
 */
export class DocumentReader implements ValueReader {
  line = 1;
  private column = 0;
  private depth = 0;
  private held = 0;
  private previous?: TokenType;
  /** The text from the last bracket that could begin a value, how much of it has been read, and that bracket's line. */
  private text = '';
  private length = 0;
  private began = 1;
  /** The depth at which the value that is being read ends. */
  private endDepth?: number;
  private readonly tokenizer = new Tokenizer({ stringBufferSize: 64 * 1024 });
  private readonly grammar = new TokenParser({ separator: '', paths: [], keepStack: false });

  /** `keepsAll` says that `take` holds on to every value. */
  constructor(
    private readonly take: TakeValue,
    private readonly keepsAll: boolean = false,
  ) {
    this.tokenizer.onToken = (found) => {
      this.grammar.write(found);
      this.follow(found.token, found.value);
      this.previous = found.token;
    };
  }

  write(text: string): void {
    this.text += text;
    try {
      for (const [piece] of text.matchAll(PIECES)) {
        this.length += piece.length;
        this.tokenizer.write(Buffer.from(piece));
        if (piece === '\n') [this.line, this.column] = [this.line + 1, 0];
        else this.column += piece.length;
      }
    } catch (error) {
      const [, found] = UNEXPECTED.exec(messageOf(error)) ?? [];
      if (found === undefined) throw error;
      const place = this.column > 0 ? ` after column ${this.column}` : '';
      throw new UnreadableJson(`it is not valid JSON${place} (unexpected ${printable(found, 40)})`);
    }
  }

  end(): void {
    // Blank space ends a number.
    this.write(' ');
    try {
      this.tokenizer.end();
      this.grammar.end();
    } catch {
      throw new UnreadableJson('the JSON is never closed, so the file may be cut short');
    }
  }

  private follow(token: TokenType, value: unknown): void {
    if (token === TokenType.COMMA || token === TokenType.COLON) return;
    const opens = token === TokenType.LEFT_BRACE || token === TokenType.LEFT_BRACKET;
    const closes = token === TokenType.RIGHT_BRACE || token === TokenType.RIGHT_BRACKET;
    if (this.endDepth === undefined) {
      if (!this.keepsAll) this.held = 0;
      if (opens) [this.text, this.length, this.began] = [this.text.slice(this.length - 1), 1, this.line];
      if (token === TokenType.LEFT_BRACE) this.endDepth = this.depth;
      else if (token === TokenType.STRING && this.previous === TokenType.LEFT_BRACKET)
        this.endDepth = this.depth - 1;
      else if (!opens && !closes) this.take(value, this.line, 0);
    }
    if (opens && ++this.depth > MAX_DEPTH)
      throw new UnreadableJson(`it is nested over ${MAX_DEPTH} levels deep`);
    if (!closes && ++this.held > MAX_HELD_VALUES)
      throw new UnreadableJson(`it holds over ${counted(MAX_HELD_VALUES)} names and values`);
    if (closes && --this.depth === this.endDepth) {
      this.endDepth = undefined;
      this.take(JSON.parse(this.text.slice(0, this.length)), this.began, this.length);
    }
  }
}
