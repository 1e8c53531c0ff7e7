// A worker that nobody needs ends, and another starts for the next request.

import { expect, it, onTestFinished, vi } from 'vitest';
import { createClientOn } from '../../../client/game/client.js';
import { nodePlatform } from '../../../client/game/node-platform.js';
import { newSigner } from '../../client/game/support.js';
import { testDev } from '../../dev/support.js';

it('ends after an idle minute unless a game is open, and comes back when asked', async () => {
  const dev = await testDev({ opponent: true, limits: { minPow: 0 } });
  const platform = nodePlatform();
  const running = new Set();
  const spawn = (onReply) => {
    const worker = platform.sandbox.spawn(onReply);
    running.add(worker);
    return {
      postMessage: (request) => worker.postMessage(request),
      terminate: () => running.delete(worker) && worker.terminate(),
    };
  };
  const options = { relay: dev.relayUrl, signer: newSigner() };
  const client = await createClientOn({ ...platform, sandbox: { spawn } }, options);
  onTestFinished(() => client.close());
  const game = await client.challenge({ rules: dev.example.id, opponent: dev.opponent, seat: 'first' });
  const { host, description } = game.rules;

  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const runningAfter = (ms: number) => vi.advanceTimersByTime(ms) && running.size;
  await host.describe();
  expect(runningAfter(120_000)).toBe(1);
  game.close();
  await host.describe();
  expect([runningAfter(59_000), runningAfter(1_000)]).toEqual([1, 0]);
  expect(await host.describe()).toEqual(description);
  expect([running.size, runningAfter(60_000)]).toEqual([1, 0]);
});
