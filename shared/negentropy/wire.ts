// The messages of Negentropy version 1, as the appendix of NIP-77 defines them.

export const NEGENTROPY_VERSION = 0x61;
export const ID_BYTES = 32;
export const FINGERPRINT_BYTES = 16;
/** A 64-bit number takes no more. */
const MAX_VARINT_BYTES = 10;
const MODES = ['skip', 'fingerprint', 'ids'] as const;

/** A place in the order by time, then id. The bytes that the prefix leaves out are zero. */
export interface Bound {
  time: number;
  prefix: Uint8Array;
}

/** Runs from the end of the range before it up to `end`, which is excluded. */
export interface Range {
  end: Bound;
  mode: (typeof MODES)[number];
  /** Nothing, a fingerprint, or ids one after the other. */
  payload: Uint8Array;
}

export const NO_BYTES: Uint8Array = new Uint8Array(0);
export const END_OF_TIME: Bound = { time: Number.POSITIVE_INFINITY, prefix: NO_BYTES };

/** The other side broke the protocol. The message never quotes what it sent. */
export class MalformedMessage extends Error {
  override readonly name: string = 'MalformedMessage';
}

export function compareBounds(a: Bound, b: Bound): number {
  if (a.time !== b.time) return a.time < b.time ? -1 : 1;
  for (let at = 0; at < Math.max(a.prefix.length, b.prefix.length); at++) {
    const difference = (a.prefix[at] ?? 0) - (b.prefix[at] ?? 0);
    if (difference !== 0) return difference;
  }
  return 0;
}

// Arithmetic and not shifts, which would cut a time to 32 bits.
export function varint(value: number): number[] {
  const digits = [value % 128];
  for (let rest = Math.floor(value / 128); rest > 0; rest = Math.floor(rest / 128)) {
    digits.unshift(128 + (rest % 128));
  }
  return digits;
}

/** The ranges behind the version byte, one at a time. Throws `MalformedMessage` on reaching a fault. */
export function* decodeRanges(message: Uint8Array): Generator<Range> {
  let at = 1;
  const readBytes = (length: number): Uint8Array => {
    if (length > message.length - at) throw new MalformedMessage('the message ends inside a range');
    at += length;
    return message.subarray(at - length, at);
  };
  const readVarint = (): number => {
    for (let value = 0, length = 0; length < MAX_VARINT_BYTES; length++) {
      const digit = message[at++];
      if (digit === undefined) throw new MalformedMessage('the message ends inside a number');
      value = value * 128 + (digit % 128);
      if (digit < 128) return value;
    }
    throw new MalformedMessage('a number is longer than 64 bits');
  };

  let previous: Bound = { time: 0, prefix: NO_BYTES };
  while (at < message.length) {
    const step = readVarint();
    const prefixBytes = readVarint();
    if (prefixBytes > ID_BYTES) throw new MalformedMessage('a bound is longer than an id');
    const end = {
      time: step === 0 ? END_OF_TIME.time : previous.time + step - 1,
      prefix: readBytes(prefixBytes),
    };
    if (compareBounds(end, previous) < 0) throw new MalformedMessage('the ranges are out of order');
    const mode = MODES[readVarint()];
    if (mode === undefined) throw new MalformedMessage('a range has an unknown mode');
    const payloadBytes = mode === 'skip' ? 0 : mode === 'ids' ? readVarint() * ID_BYTES : FINGERPRINT_BYTES;
    yield { end, mode, payload: readBytes(payloadBytes) };
    previous = end;
  }
}

/** Writes ranges in order. Skipped ranges are joined, and left out at the end. */
export class MessageWriter {
  length: number = 1;
  private readonly parts: ArrayLike<number>[] = [[NEGENTROPY_VERSION]];
  private time: number = 0;
  private skippedTo: Bound | undefined;

  add(range: Range): void {
    if (range.mode !== 'skip') {
      if (this.skippedTo) this.write({ end: this.skippedTo, mode: 'skip', payload: NO_BYTES });
      this.write(range);
    }
    this.skippedTo = range.mode === 'skip' ? range.end : undefined;
  }

  bytes(): Uint8Array {
    const message = new Uint8Array(this.length);
    let at = 0;
    for (const part of this.parts) {
      message.set(part, at);
      at += part.length;
    }
    return message;
  }

  private write({ end, mode, payload }: Range): void {
    const step = end.time === END_OF_TIME.time ? 0 : end.time - this.time + 1;
    const count = mode === 'ids' ? varint(payload.length / ID_BYTES) : [];
    const head = [...varint(step), end.prefix.length, ...end.prefix, MODES.indexOf(mode), ...count];
    this.parts.push(head, payload);
    this.length += head.length + payload.length;
    this.time = end.time;
  }
}
