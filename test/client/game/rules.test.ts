import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import type { NostrEvent } from '../../../client/game/node.js';
import { KERNEL_ABI } from '../../../shared/module/abi.js';
import { sha256 } from '../../support/events.js';
import { mockRelay } from '../../support/mock-relay.js';
import { importingModule, kernelModule, lyingModule } from '../../support/modules.js';
import { scratchDirectory } from '../../support/scratch.js';
import { clientOn, newSigner } from './support.js';

async function serving(module: Uint8Array, urls: string[] = []) {
  const digest = sha256(module);
  const tags = [
    ['game', 'tiny'],
    ['x', digest],
    ['abi', KERNEL_ABI],
    ['nonce', '0', '0'],
    ...urls.map((url) => ['url', url]),
  ];
  const event = newSigner().signEvent({ kind: 3417, created_at: 1, tags, content: '' }) as NostrEvent;
  const relay = await mockRelay({ events: [event] });
  relay.blobs.set(digest, module);
  return { relay, id: event.id, digest, relayUrl: relay.url };
}

it('passes over wrong bytes for a url tag, and then needs no server for what it has cached', async () => {
  const module = kernelModule();
  const mirror = await serving(module);
  const home = await serving(module, [`${mirror.relay.httpUrl}/${mirror.digest}.wasm`]);
  home.relay.blobs.set(home.digest, lyingModule());
  const cacheDirectory = scratchDirectory();
  const load = async () => (await clientOn(home, { cacheDirectory })).loadRules(home.id);
  expect(await load()).toMatchObject({ id: home.id, game: 'tiny', description: { max_step: 1 } });
  home.relay.events = [];
  mirror.relay.blobs.clear();
  expect(await (await load()).host.abi()).toBe(KERNEL_ABI);
  writeFileSync(join(cacheDirectory, `${home.digest}.wasm`), lyingModule());
  await expect(load()).rejects.toThrow(/module was not found.*it sent other bytes.*HTTP 404/);
});

it.each([
  ['names another game', lyingModule(), 'its game is "another", not "tiny"'],
  ['imports', importingModule(), 'it was not run'],
])('refuses a module that %s', async (_, module, message) => {
  const home = await serving(module);
  await expect((await clientOn(home)).loadRules(home.id)).rejects.toThrow(message);
});

it('ends a download when it is closed', async () => {
  const stalling = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void stalling.close());
  await once(stalling, 'listening');
  const home = await serving(kernelModule(), [`http://127.0.0.1:${stalling.address().port}/module.wasm`]);
  home.relay.blobs.clear();
  const client = await clientOn(home);
  const loading = client.loadRules(home.id).catch((error) => error.message);
  const [, response] = await once(stalling, 'request');
  await Promise.all([client.close(), once(response, 'close')]);
  expect(await loading).toBe('the client is closed');
});
