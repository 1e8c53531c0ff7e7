// Reads the bytes and strings of a request, for the JSON reader.

import { hasFailed, malformed } from './fault';

export const END: i32 = -1;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const LETTER_U = 0x75;
const ESCAPES = '"\\/bfnrt';
const ESCAPED = '"\\/\b\f\n\r\t';

/** The bytes of a request, and the strings in them. After a fault it reads as if at its end. */
export class JsonText {
  constructor(
    public at: usize,
    public end: usize,
  ) {}

  peek(): i32 {
    return this.at < this.end && !hasFailed() ? <i32>load<u8>(this.at) : END;
  }

  next(): i32 {
    const byte = this.peek();
    if (byte !== END) this.at++;
    return byte;
  }

  /** Reads from after the opening quote, twice: to measure, then to fill. */
  restOfString(): string {
    const start = this.at;
    const units = this.decode(0);
    if (hasFailed()) return '';
    const text = __new((<usize>units) << 1, idof<string>());
    this.at = start;
    this.decode(text);
    return changetype<string>(text);
  }

  /** Checks a string up to its closing quote, and counts its UTF-16 units. Stores them unless `out` is 0. */
  decode(out: usize): i32 {
    let units = 0;
    while (!hasFailed() && this.peek() !== QUOTE) {
      let point = this.codePoint();
      if (point > 0xffff) {
        if (out) store<u16>(out + ((<usize>units) << 1), 0xd7c0 + (point >> 10));
        units++;
        point = 0xdc00 | (point & 0x3ff);
      }
      if (out) store<u16>(out + ((<usize>units) << 1), point);
      units++;
    }
    this.next();
    return units;
  }

  private codePoint(): i32 {
    const byte = this.next();
    if (byte < 0x20) malformed('a string is unterminated or holds a control character');
    if (byte === BACKSLASH) return this.escape();
    return byte < 0x80 ? byte : this.multibyte(byte);
  }

  private multibyte(lead: i32): i32 {
    const following = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
    let isValid = lead >= 0xc0 && lead < 0xf8;
    let point = lead & (0x3f >> following);
    for (let index = 0; index < following; index++) {
      const byte = this.next();
      if ((byte & 0xc0) !== 0x80) isValid = false;
      point = (point << 6) | (byte & 0x3f);
    }
    const lowest = following === 3 ? 0x10000 : following === 2 ? 0x800 : 0x80;
    if (!isValid || point < lowest || point > 0x10ffff || point >> 11 === 0x1b) malformed('not UTF-8');
    return point;
  }

  private escape(): i32 {
    const letter = this.next();
    if (letter === LETTER_U) return this.unicodeEscape();
    for (let index = 0; index < ESCAPES.length; index++) {
      if (ESCAPES.charCodeAt(index) === letter) return ESCAPED.charCodeAt(index);
    }
    malformed('an unknown escape');
    return 0;
  }

  private unicodeEscape(): i32 {
    const high = this.hexUnit();
    if (high >> 11 !== 0x1b) return high;
    const low = this.next() === BACKSLASH && this.next() === LETTER_U ? this.hexUnit() : 0;
    if (high >> 10 !== 0x36 || low >> 10 !== 0x37) malformed('an unpaired surrogate');
    return 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff);
  }

  private hexUnit(): i32 {
    let unit = 0;
    for (let index = 0; index < 4; index++) {
      const byte = this.next();
      const lower = byte | 0x20;
      if (byte >= 0x30 && byte <= 0x39) unit = unit * 16 + byte - 0x30;
      else if (lower >= 0x61 && lower <= 0x66) unit = unit * 16 + lower - 0x57;
      else malformed('an escape needs four hex digits');
    }
    return unit;
  }
}
