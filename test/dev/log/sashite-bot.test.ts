// The log says which challenges Sashité's bot would ignore.

import { expect, it } from 'vitest';
import { draftDirectChallenge } from '../../../shared/session/drafts.js';
import { clientOn, newSigner, useBackend } from '../../client/game/support.js';

const backend = useBackend({ limits: { minPow: 0 } });
const [me, bot] = [newSigner(), newSigner()];
const [mine, bots] = [me.getPublicKey(), bot.getPublicKey()];
const rematch = { session: 'a'.repeat(64), conclusion: 'b'.repeat(64) };
const periods = (...list) => ({
  timeControl: list.map(([duration, increment = null, plies = null]) => [duration, increment, plies]),
});
const NOT_ALONE = 'its variant may be fixed only with yours fixed to the same';

it.each([
  [{}, undefined],
  [{ variants: { [mine]: 'ogi' } }, undefined],
  [{ variants: { [mine]: 'ogi', [bots]: 'ogi' } }, undefined],
  [{ variants: { [bots]: 'ogi' } }, NOT_ALONE],
  [{ variants: { [mine]: 'chess', [bots]: 'ogi' } }, NOT_ALONE],
  [{ rematch, seat: 'first', variants: { [mine]: 'ogi', [bots]: 'ogi' } }, 'it takes no rematch'],
  [{ lapse: 10 }, undefined],
  [{ lapse: 9 }, 'it needs 10 s left to accept'],
  [periods([200]), undefined],
  [periods([199]), 'by default it needs 5 s a move, and this gives 4'],
  [periods([600, 0, 40], [30, 0, 10]), 'by default it needs 5 s a move, and this gives 3'],
  [periods([0, 10, 1]), 'by default it plays no byōyomi'],
  [periods([0, 3, 1]), 'by default it plays no byōyomi; by default it needs 5 s a move, and this gives 3'],
  [periods([86_400]), 'by default it plays no correspondence games'],
  [periods([600, 86_400]), 'by default it plays no correspondence games'],
])('advises on a challenge with %j', async ({ lapse = 300, ...terms }, objection) => {
  const { dev } = backend;
  dev.clock.freeze();
  const { connection } = await clientOn(dev);
  const before = dev.log().at(-1)?.seq;
  const draft = (createdAt: number) =>
    draftDirectChallenge({
      game: dev.example.game,
      rules: dev.example.id,
      timingRelay: dev.relayUrl.replace('ws:', 'wss:'),
      opponent: bots,
      createdAt,
      acceptUntil: dev.clock.now() + lapse,
      ...periods([300, 3]),
      ...terms,
    });
  await connection.publish(draft, me);
  expect(dev.log(before).flatMap(({ advice }) => advice ?? [])).toEqual(
    objection ? [`stored, but Sashité's bot would ignore it: ${objection}`] : [],
  );
});
