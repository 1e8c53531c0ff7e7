// Games over real sockets, with a network, a relay or a signer that fails.

import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { createClientOn } from '../../../client/game/client.js';
import { nodePlatform } from '../../../client/game/node-platform.js';
import { connectRelay } from '../../../client/network/connect.js';
import { clientOn, gameBetween, newSigner, useBackend, viewWhere } from './support.js';

const backend = useBackend({ limits: { minPow: 0 } });

/** A player whose WebSocket passes a TCP proxy that can go silent, as when a phone changes network. */
async function travellingPlayer() {
  const pairs: Socket[][] = [];
  let isDown = false;
  const proxy = createServer((near) => {
    const far = connect(Number(new URL(backend.dev.relayUrl).port), '127.0.0.1');
    pairs.push([near, far].map((socket) => socket.on('error', () => {})));
    if (!isDown) near.pipe(far).pipe(near);
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  const address = `ws://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const client = await createClientOn(
    { ...nodePlatform(), connect: (_, options) => connectRelay(address, options) },
    { relay: backend.dev.relayUrl, signer: newSigner() },
  );
  onTestFinished(async () => {
    await client.close();
    for (const socket of pairs.flat()) socket.destroy();
    proxy.close();
  });
  const loseNetwork = () => {
    isDown = true;
    for (const socket of pairs.flat()) socket.unpipe();
  };
  return { client, loseNetwork, findNetwork: () => (isDown = false) };
}

it('sends a move on a new socket when the old one has died in silence', async () => {
  const { dev } = backend;
  const { client, loseNetwork, findNetwork } = await travellingPlayer();
  const [first, second] = await gameBetween(dev, client, await clientOn(dev));
  loseNetwork();
  findNetwork();
  await first.move('b2');
  expect((await viewWhere(second, ({ isMyTurn }) => isMyTurn)).moves).toMatchObject([{ move: 'b2' }]);
});

it('shows no win on time while the socket is dead, and then the move that came in time', async () => {
  const { dev } = backend;
  const { client, loseNetwork, findNetwork } = await travellingPlayer();
  const [first, second] = await gameBetween(dev, await clientOn(dev), client, { timeControl: [[100]] });
  const verdicts = new Set();
  second.watch(({ verdict }) => verdicts.add(verdict));
  const { deadline } = second.view;
  loseNetwork();
  dev.clock.advance(50);
  await first.move('b2');
  dev.clock.set(deadline + 10);
  await vi.waitFor(() => expect(second.secondsLeft('first')).toBe(0), 30_000);
  const stale = await viewWhere(second, ({ connection }) => connection !== 'live');
  expect(stale).toMatchObject({ status: 'playing', turn: 'first', trouble: expect.any(String) });
  findNetwork();
  await viewWhere(second, ({ isMyTurn, connection }) => isMyTurn && connection === 'live');
  expect([...verdicts]).toEqual([null]);
});

it.each(['auth-required: members only', 'blocked: not now'])(
  'says %s in a game, and recovers',
  async (reason) => {
    const { dev } = backend;
    const [first, second] = await gameBetween(dev, await clientOn(dev), await clientOn(dev));
    dev.faults.add({ type: 'refuse', on: 'query', reason });
    dev.disconnect();
    const refused = await viewWhere(second, ({ trouble }) => trouble?.includes(reason));
    expect(refused).toMatchObject({ connection: 'stale', status: 'playing' });
    await first.move('b2');
    dev.faults.clear();
    await viewWhere(second, ({ isMyTurn, connection }) => isMyTurn && connection === 'live');
  },
);

it('gives no verdict for its own winning move while it may have missed a resignation', async () => {
  const { dev } = backend;
  const games = await gameBetween(dev, await clientOn(dev), await clientOn(dev));
  for (const [count, move] of ['b2', 'b1', 'a1', 'a2'].entries()) {
    await games[count % 2].move(move);
    await viewWhere(games[1 - (count % 2)], ({ isMyTurn }) => isMyTurn);
  }
  dev.faults.add({ type: 'refuse', on: 'query', reason: 'error: busy' });
  dev.disconnect();
  await viewWhere(games[0], ({ trouble }) => trouble?.includes('busy'));
  expect(await games[0].move('c3')).toMatchObject({ status: 'over', verdict: null });
  dev.faults.clear();
  expect((await viewWhere(games[0], ({ verdict }) => verdict)).verdict.status).toBe('line');
});

it('is in time at the second try with a steadily slow signer, and does not wait once it is quick again', async () => {
  const { dev } = backend;
  const signer = newSigner();
  let signingMs = 0;
  const leads: number[] = [];
  const signEvent = async (template) => {
    leads.push(template.created_at - dev.clock.now());
    await sleep(signingMs);
    return signer.signEvent(template);
  };
  const slow = await clientOn(dev, { signer: { ...signer, signEvent } });
  const [first, second] = await gameBetween(dev, slow, await clientOn(dev));
  [signingMs, leads.length] = [8000, 0];
  await first.move('b2');
  expect(leads).toHaveLength(2);
  await viewWhere(second, ({ isMyTurn }) => isMyTurn);
  await second.move('b1');
  await viewWhere(first, ({ isMyTurn }) => isMyTurn);
  signingMs = 0;
  await first.move('a1');
  expect(leads.at(-1)).toBeLessThan(8);
});

it('says that it has stopped, and why, when the relay has lost the game', async () => {
  const { dev } = backend;
  const alice = await clientOn(dev);
  const [first] = await gameBetween(dev, alice, await clientOn(dev));
  await dev.reset();
  const { trouble } = await viewWhere(first, ({ connection }) => connection === 'stopped');
  expect(trouble).toContain('is not there');
  await expect(first.move('b2')).rejects.toThrow(trouble);
  await expect.poll(() => alice.errors.map(({ message }) => message)).toEqual([trouble]);
});
