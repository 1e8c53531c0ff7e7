import { once } from 'node:events';
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { sha256 } from './events.js';

/** An HTTP server on loopback that answers as the test says, and closes when the test ends. */
export async function mockHttp(listener: RequestListener) {
  const requests: string[] = [];
  const server = createServer((request, response) => {
    requests.push(`${request.method} ${request.url}`);
    listener(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  return { server, port, url: `http://127.0.0.1:${port}`, requests };
}

/** Holds its port, so that no other test gets it, and cuts every connection. */
export async function deadServer() {
  const dead = await mockHttp(() => {});
  dead.server.on('connection', (socket) => socket.destroy());
  return dead;
}

export const silentServer = () => mockHttp(() => {});
export const servingServer = (body: Uint8Array | string) => mockHttp((_, response) => response.end(body));

export const statusServer = (status: number, headers: Record<string, string> = {}) =>
  mockHttp((_, response) => response.writeHead(status, headers).end());

export const endlessServer = () =>
  mockHttp((_, response) => {
    const more = () => response.write(Buffer.alloc(65_536), (error) => error || setImmediate(more));
    more();
  });

/** The least of Blossom: it takes any upload into `blobs`, and serves what is there. */
export function blobRoutes(blobs: Map<string, Uint8Array>) {
  return async (request: IncomingMessage, response: ServerResponse) => {
    if (request.method === 'PUT') {
      const bytes = await buffer(request);
      blobs.set(sha256(bytes), bytes);
      return response.writeHead(201).end('{}');
    }
    const blob = blobs.get(request.url?.slice(1, 65) ?? '');
    return response.writeHead(blob ? 200 : 404).end(blob);
  };
}
