// Reads strict JSON, one value or member at a time.

import { arenaTop, rewindArena } from './arena';
import { hasFailed, malformed } from './fault';
import { END, JsonText } from './json-text';

const MAX_DEPTH = 8;
/** Above every range that a request allows, and far from overflow. */
const HUGE: i64 = 1 << 50;

function isDigit(byte: i32): bool {
  return byte >= 0x30 && byte <= 0x39;
}

/** Reads strict JSON straight into the caller's types, so that a request of 32 MiB needs no tree. */
export class Json extends JsonText {
  /** Passes white space, and gives the byte after it. */
  ahead(): i32 {
    let byte = this.peek();
    while (byte === 0x20 || byte === 0x09 || byte === 0x0a || byte === 0x0d) {
      this.at++;
      byte = this.peek();
    }
    return byte;
  }

  accept(token: string): bool {
    this.ahead();
    const start = this.at;
    for (let index = 0; index < token.length; index++) {
      if (this.next() === token.charCodeAt(index)) continue;
      this.at = start;
      return false;
    }
    return true;
  }

  expect(token: string): void {
    if (!this.accept(token)) malformed(`expected ${token}`);
  }

  expectEnd(): void {
    if (this.ahead() !== END) malformed('bytes follow the request');
  }

  /** Whether a list or an object has another item, `index` being the number read so far. */
  hasItem(index: i32, open: string = '[', close: string = ']'): bool {
    if (index === 0) this.expect(open);
    if (this.accept(close)) return false;
    if (index > 0) this.expect(',');
    return !hasFailed();
  }

  string(): string {
    if (!this.accept('"')) malformed('expected a string');
    return this.restOfString();
  }

  boolean(): bool {
    if (this.accept('true')) return true;
    this.expect('false');
    return false;
  }

  /** A fraction or an exponent is left unread, and fails as the next token. */
  integer(): i64 {
    const isNegative = this.accept('-');
    const first = this.peek();
    let digits = 0;
    let value: i64 = 0;
    for (; isDigit(this.peek()); digits++) value = min(value * 10 + this.next() - 0x30, HUGE);
    if (digits === 0 || (first === 0x30 && (digits > 1 || isNegative))) malformed('expected an integer');
    return isNegative ? -value : value;
  }

  /** Reads a member's name and its colon. Gives the name's index in `names`, or -1. */
  memberName(names: string[]): i32 {
    const top = arenaTop();
    const index = names.indexOf(this.string());
    if (!hasFailed()) rewindArena(top);
    this.expect(':');
    return index;
  }

  skipValue(depth: i32): void {
    const byte = this.ahead();
    const isObject = byte === 0x7b;
    if (isObject || byte === 0x5b) this.skipItems(depth + 1, isObject);
    else if (this.accept('"')) this.decode(0);
    else if (!this.accept('true') && !this.accept('false') && !this.accept('null')) this.integer();
  }

  private skipItems(depth: i32, isObject: bool): void {
    if (depth > MAX_DEPTH) malformed('nested too deeply');
    for (let index = 0; this.hasItem(index, isObject ? '{' : '[', isObject ? '}' : ']'); index++) {
      if (isObject) this.memberName(NO_NAMES);
      this.skipValue(depth);
    }
  }
}

const NO_NAMES: string[] = [];

/** Walks an object that must have each of `names` once, in any order, and nothing else. */
export class Members {
  name: string = '';
  private seen: i32 = 0;

  constructor(
    private json: Json,
    private names: string[],
  ) {}

  /** Moves to the value of the next member, which the caller must read. */
  next(): bool {
    const count = popcnt(this.seen);
    if (!this.json.hasItem(count, '{', '}')) {
      if (count < this.names.length) malformed(`the member ${this.names[ctz(~this.seen)]} is missing`);
      return false;
    }
    const index = this.json.memberName(this.names);
    if (index < 0) malformed('an unknown member');
    else if (this.seen & (1 << index)) malformed('a duplicate member');
    if (hasFailed()) return false;
    this.seen |= 1 << index;
    this.name = this.names[index];
    return true;
  }
}
