import { once } from 'node:events';
import { type Agent, type IncomingHttpHeaders, request } from 'node:http';
import { connect, type Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { Kind } from '../../shared/nostr/kinds.js';
import { type Account, account, now, sha256, sign } from '../../test/support/events.js';
import { type Trial, unlessHung } from './trial.js';

export interface Ask {
  method?: string;
  headers?: Record<string, string>;
  body?: Uint8Array | string;
  /** The client's address, anywhere in 127.0.0.0/8. */
  from?: string;
  agent?: Agent;
}

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

export const UPLOADER: Account = account('survival uploader');

export function ask(port: number, path: string, { body, from, agent, ...rest }: Ask = {}): Promise<Reply> {
  const reply = new Promise<Reply>((resolve, reject) => {
    const options = { ...rest, host: '127.0.0.1', port, path, localAddress: from, agent: agent ?? false };
    const sent = request(options, (response) => {
      const { statusCode: status = 0, headers } = response;
      buffer(response).then((bytes) => resolve({ status, headers, body: bytes }), reject);
    });
    sent.on('error', reject).end(body);
  });
  return unlessHung(`${rest.method ?? 'GET'} ${path.slice(0, 100)}`, reply);
}

export function nostrHeader(event: unknown): string {
  return `Nostr ${Buffer.from(JSON.stringify(event)).toString('base64')}`;
}

export function uploadTags(digest: string): string[][] {
  return [
    ['t', 'upload'],
    ['x', digest],
    ['expiration', String(now() + 3600)],
  ];
}

export function uploadToken(digest: string): string {
  return nostrHeader(sign(UPLOADER, { kind: Kind.blossomAuth, tags: uploadTags(digest) }));
}

export function upload(port: number, body: Uint8Array, options: Ask = {}): Promise<Reply> {
  const headers = { authorization: uploadToken(sha256(body)), ...options.headers };
  return ask(port, '/upload', { ...options, method: 'PUT', headers, body });
}

export function requestText(line: string, headers: Record<string, string | number> = {}): string {
  const lines = Object.entries({ Host: '127.0.0.1', ...headers }).map(([name, value]) => `${name}: ${value}`);
  return `${line} HTTP/1.1\r\n${lines.join('\r\n')}\r\n\r\n`;
}

export const HANDSHAKE: string = requestText('GET /', {
  Connection: 'Upgrade',
  Upgrade: 'websocket',
  'Sec-WebSocket-Version': 13,
  'Sec-WebSocket-Key': Buffer.alloc(16).toString('base64'),
});

/** A socket that has sent `text`, and reads only when told to. */
export async function rawSocket(
  trial: Trial,
  port: number,
  from: string,
  text: string = '',
): Promise<Socket> {
  const socket = connect({ host: '127.0.0.1', port, localAddress: from }).on('error', () => {});
  trial.atEnd(() => socket.destroy());
  await unlessHung('a connection', once(socket.pause(), 'connect'));
  if (text) socket.write(text, 'latin1');
  return socket;
}

/** The status of the first answer, or 0 if the socket closes without one. */
export function statusOn(socket: Socket): Promise<number> {
  const status = new Promise<number>((resolve) => {
    if (socket.destroyed) resolve(0);
    socket.once('close', () => resolve(0));
    socket.once('data', (data: Buffer) => {
      socket.pause();
      resolve(Number(data.toString('latin1', 9, 12)));
    });
    socket.resume();
  });
  return unlessHung('a status line', status);
}

/** A client's text frame, whose mask of zeros leaves the payload as it is. */
export function textFrame(text: string): Buffer {
  const payload = Buffer.from(text);
  const { length } = payload;
  const head = Buffer.alloc(length < 126 ? 6 : length < 65_536 ? 8 : 14);
  head[0] = 0x81;
  head[1] = 0x80 | (length < 126 ? length : length < 65_536 ? 126 : 127);
  if (length >= 65_536) head.writeUInt32BE(length, 6);
  else if (length >= 126) head.writeUInt16BE(length, 2);
  return Buffer.concat([head, payload]);
}
