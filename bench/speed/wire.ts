// A WebSocket client that does the least it can, so that the relay is what gets measured.

import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { request as plainRequest } from 'node:http';
import { request as tlsRequest } from 'node:https';
import type { Socket } from 'node:net';

const FINAL = 0x80;
const TEXT = 1;
const PING = 9;
const PONG = 10;
/** Not zero, which would spare a server the unmasking. */
const MASK: Buffer = Buffer.from([0x37, 0xfa, 0x21, 0x3d]);
const SILENCE_MS = 60_000;

/** A client's frame, to be made before the clock starts. */
export function frame(payload: string | Buffer, opcode: number = TEXT): Buffer {
  const bytes = Buffer.from(payload);
  for (let index = 0; index < bytes.length; index++)
    bytes[index] = (bytes[index] as number) ^ (MASK[index & 3] as number);
  const head = Buffer.alloc(bytes.length < 126 ? 2 : bytes.length < 65_536 ? 4 : 10);
  head[0] = FINAL | opcode;
  head[1] = 0x80 | (head.length === 2 ? bytes.length : head.length === 4 ? 126 : 127);
  if (head.length === 4) head.writeUInt16BE(bytes.length, 2);
  if (head.length === 10) head.writeUInt32BE(bytes.length, 6);
  return Buffer.concat([head, MASK, bytes]);
}

export function eventFrame(line: Buffer): Buffer {
  return frame(`["EVENT",${line}]`);
}

export function messageFrame(...message: unknown[]): Buffer {
  return frame(JSON.stringify(message));
}

/** By its first two letters, since nothing is parsed while the clock runs. */
export function hasVerb(message: Buffer, verb: 'EVENT' | 'AUTH'): boolean {
  return message[2] === verb.charCodeAt(0) && message[3] === verb.charCodeAt(1);
}

/**
 * A WebSocket client that does the least it can: it cuts the stream into messages, and decodes none.
 * The relay peer of the tests spends five times as long on a message, which the server would be charged with.
 */
export class Wire {
  private partial: Buffer | undefined;
  private fragments: Buffer[] = [];
  private reader: { take(message: Buffer): void; fail(error: Error): void } | undefined;

  static async connect(url: string, localAddress?: string): Promise<Wire> {
    const headers = {
      Connection: 'Upgrade',
      Upgrade: 'websocket',
      'Sec-WebSocket-Version': '13',
      'Sec-WebSocket-Key': randomBytes(16).toString('base64'),
    };
    const send = url.startsWith('wss:') ? tlsRequest : plainRequest;
    const request = send(url.replace(/^ws/, 'http'), { headers, agent: false, localAddress }).end();
    request.on('response', ({ statusCode }) => request.destroy(new Error(`${url} answered ${statusCode}`)));
    const [, socket, head] = await once(request, 'upgrade');
    return new Wire(socket, head);
  }

  private constructor(
    private readonly socket: Socket,
    head: Buffer,
  ) {
    socket.setNoDelay(true).on('data', (chunk: Buffer) => this.cut(chunk));
    socket
      .on('error', () => {})
      .on('close', () => this.reader?.fail(new Error('the relay closed a connection')));
    this.cut(head);
  }

  send(frames: Buffer): void {
    this.socket.write(frames);
  }

  /** Hands each message to `isLast` until it says so. A login challenge is no answer, and is passed over. */
  read(isLast: (message: Buffer) => boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      const silence = setTimeout(() => reject(new Error('the relay has not answered')), SILENCE_MS);
      const end = (error?: Error): void => {
        clearTimeout(silence);
        this.reader = undefined;
        if (error) reject(error);
        else resolve();
      };
      this.reader = { take: (message) => !hasVerb(message, 'AUTH') && isLast(message) && end(), fail: end };
    });
  }

  /** Sends a request, and returns all up to the first message that is no EVENT. */
  async ask(request: Buffer): Promise<Buffer[]> {
    const messages: Buffer[] = [];
    const answered = this.read((message) => messages.push(message) > 0 && !hasVerb(message, 'EVENT'));
    this.send(request);
    await answered;
    return messages;
  }

  close(): void {
    this.socket.destroy();
  }

  private cut(chunk: Buffer): void {
    const bytes = this.partial ? Buffer.concat([this.partial, chunk]) : chunk;
    let at = 0;
    while (at + 2 <= bytes.length) {
      const first = bytes[at] as number;
      const size = bytes[at + 1] as number;
      const start = at + (size < 126 ? 2 : size === 126 ? 4 : 10);
      if (start > bytes.length) break;
      const end =
        start + (size < 126 ? size : size === 126 ? bytes.readUInt16BE(at + 2) : bytes.readUInt32BE(at + 6));
      if (end > bytes.length) break;
      this.take(first, bytes.subarray(start, end));
      at = end;
    }
    this.partial = at < bytes.length ? bytes.subarray(at) : undefined;
  }

  private take(first: number, payload: Buffer): void {
    if (first === (FINAL | TEXT)) this.reader?.take(payload);
    else if (first === (FINAL | PING)) this.send(frame(payload, PONG));
    else if (first <= TEXT) this.fragments.push(payload);
    else if (first === FINAL) this.reader?.take(Buffer.concat([...this.fragments.splice(0), payload]));
  }
}

/** Opens the connections a hundred at a time, and closes them after `use`. `from` gives each its address. */
export async function withWires<T>(
  url: string,
  count: number,
  use: (wires: [Wire, ...Wire[]]) => Promise<T>,
  from?: (index: number) => string,
): Promise<T> {
  const wires: Wire[] = [];
  try {
    while (wires.length < count) {
      const length = Math.min(100, count - wires.length);
      const open = async (index: number): Promise<number> =>
        wires.push(await Wire.connect(url, from?.(index)));
      await Promise.all(Array.from({ length }, (_, index) => open(wires.length + index)));
    }
    return await use(wires as [Wire, ...Wire[]]);
  } finally {
    for (const wire of wires) wire.close();
  }
}
