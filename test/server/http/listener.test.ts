import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { PortListener } from '../../../server/http/listener.js';
import { MAX_HTTP_SOCKETS, MAX_PIPELINED_REQUESTS } from '../../../server/http/sockets.js';

const PATIENT = { timeout: 30_000, interval: 10 };
const get = (path: string) => `GET ${path} HTTP/1.1\r\nHost: a\r\n\r\n`;

/** Answers `/now` at once, and leaves other requests to the test. */
async function listen() {
  const listener = await PortListener.open({ host: '127.0.0.1', port: 0 });
  onTestFinished(() => listener.close());
  // On a busy machine it would close the silent sockets while the test still opens the rest.
  listener.server.headersTimeout = 0;
  const held: ServerResponse[] = [];
  listener.serve({
    request: ({ url }, response) => (url === '/now' ? response.end('now') : held.push(response)),
    upgrade: (_request, stream) =>
      stream
        .resume()
        .on('end', () => stream.end())
        .write('upgraded'),
  });
  const open = async (text = '') => {
    const client = { socket: connect(listener.endpoint.port, '127.0.0.1'), received: '' };
    client.socket.on('error', () => {}).on('data', (data) => (client.received += data));
    onTestFinished(() => void client.socket.destroy());
    await once(client.socket, 'connect');
    client.socket.write(text);
    return client;
  };
  return { held, open };
}

it('answers pipelined requests one at a time, in order', async () => {
  const { held, open } = await listen();
  const client = await open(get('/first') + get('/second') + get('/now'));
  await expect.poll(() => held.length, PATIENT).toBe(1);
  held[0].end('first');
  await expect.poll(() => held.length, PATIENT).toBe(2);
  held[1].end('second');
  await expect.poll(() => client.received, PATIENT).toMatch(/first.*second.*now$/s);
});

it('closes a socket that sends too many requests ahead', async () => {
  const { held, open } = await listen();
  const within = await open(get('/now').repeat(MAX_PIPELINED_REQUESTS + 1));
  await expect.poll(() => within.received.match(/now/g)?.length, PATIENT).toBe(MAX_PIPELINED_REQUESTS + 1);
  const beyond = await open(get('/held').repeat(MAX_PIPELINED_REQUESTS + 2));
  await expect.poll(() => beyond.socket.destroyed, PATIENT).toBe(true);
  expect(held).toHaveLength(1);
});

it('goes on serving the other sockets of a client that has sent a flood of requests ahead', async () => {
  const { open } = await listen();
  const others = await Promise.all(Array.from({ length: 20 }, () => open()));
  const flooding = await open(get('/held').repeat(1000));
  await expect.poll(() => flooding.socket.destroyed, PATIENT).toBe(true);
  for (const { socket } of others) socket.write(get('/now'));
  await expect.poll(() => others.filter(({ received }) => received.endsWith('now')).length, PATIENT).toBe(20);
});

it('makes room by closing the oldest idle socket, and spares answers under way and WebSockets', async () => {
  const { held, open } = await listen();
  const upgraded = await open(
    'GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n',
  );
  const busy = await open(get('/held'));
  await expect.poll(() => [upgraded.received, held.length], PATIENT).toEqual(['upgraded', 1]);
  const idle = [];
  while (idle.length < MAX_HTTP_SOCKETS - 1) idle.push(await open());
  const newcomer = await open(get('/now'));
  await expect.poll(() => newcomer.received, PATIENT).toMatch(/now$/);
  await expect.poll(() => idle[0].socket.destroyed, PATIENT).toBe(true);
  expect([upgraded, busy, idle[1]].map(({ socket }) => socket.destroyed)).toEqual([false, false, false]);
});

it('answers in HTTP/1.1 when a request offers another protocol, with or without a body', async () => {
  const { held, open } = await listen();
  const offer = 'HTTP/1.1\r\nHost: a\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n';
  const client = await open(`GET /now ${offer}\r\n`);
  await expect.poll(() => client.received, PATIENT).toMatch(/^HTTP\/1.1 200.*now$/s);
  client.socket.write(`PUT /held ${offer}Content-Length: 6\r\n\r\nmod`);
  await expect.poll(() => held.length, PATIENT).toBe(1);
  client.socket.write('ule');
  held[0].end(await text(held[0].req));
  await expect.poll(() => client.received, PATIENT).toMatch(/module$/);
  client.socket.write('GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: WebSocket\r\n\r\n');
  await expect.poll(() => client.received, PATIENT).toMatch(/upgraded$/);
});
