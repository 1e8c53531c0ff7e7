import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { PART_BYTES } from '../../../relay/fairness/memory-budget.js';
import { TimeSlices } from '../../../relay/fairness/time-slices.js';
import { account, sha256, sign } from '../../support/events.js';
import { testServer } from '../../support/server.js';

const MIB = 1024 * 1024;
const BEHIND_A_PROXY = { trustProxy: ['127.0.0.1'] };
const ANOTHER_ADDRESS = { 'X-Forwarded-For': '192.0.2.1' };
const PATIENT = { timeout: 40_000, interval: 20 };
const times = <T>(length: number, make: (n: number) => T) => Array.from({ length }, (_, n) => make(n));

it('serves another address after one step of a flood, however many sockets that has', async () => {
  const slices = new TimeSlices(5);
  const served: string[] = [];
  const serve = (address: string) =>
    slices.run(address, {}, () => {
      served.push(address);
      for (const end = performance.now() + 6; performance.now() < end; );
      return address === 'flood' && !served.includes('player');
    });
  for (let socket = 0; socket < 50; socket++) serve('flood');
  serve('player');
  while (!served.includes('player')) await nextTurn();
  expect(served).toEqual(['flood', 'flood', 'player']);
});

it("drops a hoarder's oldest unfinished message when all together are too large, and spares other clients", async () => {
  const server = await testServer(BEHIND_A_PROXY);
  const idle = await server.connect();
  const slow = await server.connect(ANOTHER_ADDRESS);
  slow.socket.send('["REQ","slow",', { fin: false });
  slow.socket.ping();
  await new Promise((resolve) => slow.socket.once('pong', resolve));
  const start = async () => {
    const client = await server.connect();
    client.socket.send(' '.repeat(MIB), { fin: false });
    client.socket.ping();
    await new Promise((resolve) => client.socket.once('pong', resolve));
    return client;
  };
  idle.socket.ping('a ping is no unfinished message');
  const clients = [];
  while (clients.length < PART_BYTES / MIB) clients.push(await start());
  expect(await clients[0].closed).toBe(1006);
  clients.at(-1).socket.send('', { fin: true });
  await clients.at(-1).take((frame) => frame[0] === 'NOTICE');
  expect(await idle.query({})).toEqual([]);
  slow.socket.send('{}]', { fin: true });
  await slow.take((frame) => frame[0] === 'EOSE');
});

it('drops a reader in the middle of one event that goes to all of its subscriptions', async () => {
  const server = await testServer();
  const reader = await server.connect();
  await Promise.all(times(200, (n) => reader.subscribe(`${n}`, {})));
  reader.socket.pause();
  const { stats } = server.backend.relay;
  await (await server.connect()).publish(sign(account(), { content: 'x'.repeat(500_000) }));
  await expect.poll(() => stats.slowReadersDropped, PATIENT).toBe(1);
  expect(stats.eventsSent).toBeLessThan(100);
});

it('drops those who have been behind for longest, so that a reader who reads gets a large answer', async () => {
  const server = await testServer({ limits: { maxBacklogBytes: 100 * MIB } });
  const { stats } = server.backend.relay;
  const reader = await server.connect();
  for (let stalled = 0; stalled < 3; stalled++) {
    const client = await server.connect();
    await Promise.all(times(150, (n) => client.subscribe(`${n}`, {})));
    client.socket.pause();
  }
  const event = sign(account(), { content: 'x'.repeat(500_000) });
  await reader.publish(event);
  expect(await reader.query({})).toEqual([event]);
  await expect.poll(() => stats.slowReadersDropped, PATIENT).toBeGreaterThan(0);
  expect(stats.slowReadersDropped).toBeLessThan(3);
  expect(stats.backlogBytes).toBeLessThanOrEqual(PART_BYTES);
});

it('bounds open filters by their values, and keeps room for a player', async () => {
  const server = await testServer(BEHIND_A_PROXY);
  const filter = { kinds: times(40_000, () => 1), limit: 0 };
  const answers: string[] = [];
  for (let hoarders = 0; hoarders < 8; hoarders++) {
    const hoarder = await server.connect();
    for (const id of 'abc') answers.push(String((await hoarder.subscribe(id, filter)).end[2]));
  }
  // Each counts as nearly 10 MiB, and an address gets half of the room.
  expect(answers.findIndex((answer) => answer.startsWith('rate-limited:'))).toBe(6);
  expect(answers.at(-1)).toMatch(/^rate-limited: the relay has no room/);
  const small = await server.connect();
  const ends = await Promise.all(times(250, (n) => small.subscribe(`${n}`, ...times(32, () => ({})))));
  expect(ends.at(-1)?.end[0]).toBe('CLOSED');
  expect(await (await server.connect()).query({ kinds: [3423], '#e': ['a'.repeat(64)] })).toEqual([]);
  // As a mirror asks, and a bot that starts again.
  const sessions = times(200, (n) => sha256(`${n}`));
  expect(await (await server.connect(ANOTHER_ADDRESS)).query({ '#e': sessions })).toEqual([]);
});

it('has all of its memory back, and no listener left, once its clients have gone', async () => {
  const server = await testServer();
  const { stats, services } = server.backend.relay;
  const [reader, writer] = [await server.connect(), await server.connect()];
  await writer.publishAll(times(40, (n) => sign(account(), { content: `${n}`.padEnd(400_000) })));
  await Promise.all(times(200, (n) => reader.subscribe(`${n}`, { '#t': times(500, String) })));
  reader.socket.pause();
  reader.send('NEG-OPEN', 'set', {}, '6100000200');
  reader.send('REQ', 'stalled', {});
  await expect.poll(() => stats.backlogBytes, PATIENT).toBeGreaterThan(0);
  reader.socket.send('["REQ",', { fin: false });
  await writer.publish(sign(account(), { content: 'waits behind the stored answer' }));
  // The output, the unfinished message and the subscription.
  await expect.poll(() => [...services.memory.buffers.holders()].length, PATIENT).toBe(3);
  for (const client of [reader, writer]) client.socket.terminate();
  const { buffers, requests, events } = services.memory;
  const held = () => [buffers.total, requests.total, events.total, stats.backlogBytes];
  await expect.poll(held, PATIENT).toEqual([0, 0, 0, 0]);
  await expect.poll(() => services.feed.listeners.isEmpty, PATIENT).toBe(true);
});
