// The campaign's clients, over WebSocket, HTTP and bare TCP. Each can come from an address of its own.
import { once } from 'node:events';
import { type Agent, type IncomingHttpHeaders, request } from 'node:http';
import { connect, type Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { type Account, account } from '../../test/support/events.js';
import { openPeer, type RelayPeer } from '../../test/support/relay-peer.js';
import { uploadToken } from '../../test/support/tokens.js';
import { HANG_MS, type Trial, unlessHung } from './trial.js';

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

/** `from` is the client's address, anywhere in 127.0.0.0/8. */
export function connectPeer(port: number, from: string = '127.0.0.1'): Promise<RelayPeer> {
  return openPeer(`ws://127.0.0.1:${port}`, { localAddress: from, hangMs: HANG_MS });
}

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

export function upload(port: number, body: Uint8Array, options: Ask = {}): Promise<Reply> {
  const headers = { authorization: uploadToken(UPLOADER, body), ...options.headers };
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
