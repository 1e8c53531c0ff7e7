import { expect, it } from 'vitest';
import { startServer } from '../../server/server.js';
import { gameAt, RELAY, selfOf, timer } from '../relay/receipts/support.js';
import { now } from '../support/events.js';
import { addTags } from '../support/game.js';
import { scratchDirectory } from '../support/scratch.js';

const UNKNOWN = /^blocked: this relay does not know itself .*--public-url/;
const limits = { maxPastSeconds: 600 };

it('does not start a timing relay behind a proxy without its public address', async () => {
  const options = { data: scratchDirectory(), port: 0, trustProxy: ['127.0.0.1'] };
  await expect(startServer(options)).rejects.toThrow('--trust-proxy needs --public-url');
  await (await startServer({ ...options, publicUrl: RELAY })).close();
  await (await startServer({ ...options, only: 'blossom' })).close();
});

it('refuses to found a game that means this relay by an address for which it would never sign', async () => {
  const server = await timer({ publicUrl: undefined, limits });
  const throughProxy = await server.connect({ Host: 'relay.example' });
  const { challenge, session } = gameAt(now());
  for (const event of [challenge, session])
    expect((await throughProxy.publish(event)).message).toMatch(UNKNOWN);

  // A proxy may hide the address, but not the key.
  const named = gameAt(now(), { editChallenge: addTags(['timing_key', await selfOf(server)]) });
  expect((await server.peer.publish(named.challenge)).message).toMatch(UNKNOWN);
  await server.peer.publishAll([challenge, session]);
});

it('takes such a game once it knows the address', async () => {
  const server = await timer({ limits });
  const { challenge } = gameAt(now(), { editChallenge: addTags(['timing_key', await selfOf(server)]) });
  await (await server.connect({ Host: 'relay.example' })).publishAll([challenge]);
});
