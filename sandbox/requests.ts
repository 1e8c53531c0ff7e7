// How the thread of a bounded process gets requests and answers them. It reads and writes the pipes itself: Node's
// messages would copy a large request five times, all within the bound, and wake a second thread for each reply.

import { readSync, writeFileSync } from 'node:fs';

/** What the process writes to standard output before it kills itself for its memory. */
export const OVER_BOUND = 'over its bound';

/** Each reply is a line of JSON on this pipe. */
export const REPLIES_FD = 4;

const HEADER_BYTES = 5;

export function headerOf(kind: number, length: number): Buffer {
  const header = Buffer.alloc(HEADER_BYTES, kind);
  header.writeUInt32LE(length, 1);
  return header;
}

function readInto(bytes: Buffer): Buffer {
  for (let offset = 0; offset < bytes.length; ) {
    const count = readSync(0, bytes, offset, bytes.length - offset, null);
    if (count === 0) throw new Error('its input ended');
    offset += count;
  }
  return bytes;
}

/** Answers one request at a time, for as long as the process lives. The next request overwrites `bytes`. */
export async function answerRequests(answer: (kind: number, bytes: Uint8Array) => unknown): Promise<never> {
  let room = Buffer.alloc(0);
  for (;;) {
    const header = readInto(Buffer.alloc(HEADER_BYTES));
    const length = header.readUInt32LE(1);
    // Pages take memory only once they are written, so room to spare is free.
    if (length > room.length) room = Buffer.allocUnsafeSlow(2 * length);
    const reply = await answer(header.readUInt8(0), readInto(room.subarray(0, length)));
    writeFileSync(REPLIES_FD, `${JSON.stringify(reply)}\n`);
  }
}
