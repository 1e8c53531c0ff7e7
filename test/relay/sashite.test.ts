// What the relay does for Sashité's own clients: its wording, and its warnings at the start.

import { expect, it, onTestFinished, vi } from 'vitest';
import { connect, keySigner } from '../../client/game/node.js';
import { obstaclesToSashite } from '../../relay/sashite.js';
import { DEFAULT_LIMITS } from '../../server/limits.js';
import { serveCommand, startCommand } from '../support/command.js';
import { account, sign } from '../support/events.js';
import { scratchDirectory } from '../support/scratch.js';
import { testServer } from '../support/server.js';

const now = () => Math.floor(Date.now() / 1000);

it("answers a fault on a game's event with no standard prefix, and on any other with error:", async () => {
  const server = await testServer({ limits: { minPow: 0, maxPastSeconds: 60 } });
  const peer = await server.connect();
  vi.spyOn(server.backend.stores.log, 'admit').mockRejectedValue(new Error('the store is away'));
  const answerTo = async (kind: number) =>
    (await peer.publish(sign(account(), { kind, created_at: now() }))).message;
  const reason = 'the event store is unavailable; try again later';
  for (const kind of [3418, 3419, 3420, 3422, 3423, 3425])
    expect(await answerTo(kind), `kind ${kind}`).toBe(`unavailable: ${reason}`);
  expect(await answerTo(1)).toBe(`error: ${reason}`);
});

it('leaves our client in doubt, so that it finds the event that was stored in spite of the fault', async () => {
  const server = await testServer({ limits: { minPow: 0, maxPastSeconds: 60 } });
  const { log } = server.backend.stores;
  const admit = log.admit.bind(log);
  const spy = vi.spyOn(log, 'admit').mockImplementation(async (...args) => {
    await admit(...args);
    throw new Error('the answer to the commit was lost');
  });
  const connection = await connect({ relay: server.relayUrl });
  onTestFinished(() => connection.close());
  const { id } = await connection.publish({ kind: 3422 }, keySigner(account().secretKey));
  expect(spy).toHaveBeenCalled();
  expect((await connection.query({ kinds: [3422] })).map((event) => event.id)).toEqual([id]);
});

it.each([
  [{}, []],
  [{ minPow: 12, maxPastSeconds: 5, maxFutureSeconds: 1 }, []],
  [{ minPow: 13 }, ['--min-pow 13']],
  [{ maxPastSeconds: 0 }, ['--max-past-seconds 0']],
  [{ maxPastSeconds: 6, maxFutureSeconds: 0 }, ['--max-past-seconds 6', '--max-future-seconds 0']],
])('finds the obstacles in %j', (limits, flags) => {
  expect(obstaclesToSashite({ ...DEFAULT_LIMITS, ...limits })).toEqual(
    flags.map((flag) => expect.stringContaining(flag)),
  );
});

it('names them at the start of serve and of dev, but not of an archive, where nobody plays', async () => {
  const warning = "Sashité's web app cannot move with --min-pow 13";
  const serve = async (...flags: string[]) =>
    (await (await serveCommand(['--data', scratchDirectory(), '--min-pow', '13', ...flags])).stop()).stderr;
  expect(await serve()).toContain(warning);
  expect(await serve('--role', 'archive')).not.toContain(warning);
  const dev = startCommand(['dev', '--port', '0', '--json', '--max-past-seconds', '6']);
  await dev.waitFor(/^\{.*\n/m);
  expect((await dev.stop()).stderr).toBe(
    "warning: Sashité's bot will not start with --max-past-seconds 6: it needs 1 to 5\n",
  );
});
