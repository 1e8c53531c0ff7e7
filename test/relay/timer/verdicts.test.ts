// What a reader makes of a claim on time that the relay's own absence has caused.

import { cpSync } from 'node:fs';
import { expect, it } from 'vitest';
import { EXAMPLE_GAME, readExampleModule } from '../../../client/rules/example-game.js';
import { replay } from '../../../games/replay/replay.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { makeBackup } from '../../../storage/backup/backup.js';
import { restoreBackup } from '../../../storage/backup/restore.js';
import { using } from '../../storage/recovery/account/support.js';
import { newPath, quiet } from '../../storage/support.js';
import { account, ruleSystem, ruleSystemTags, sha256 } from '../../support/events.js';
import { GAME_START as START, verdictOf } from '../../support/game.js';
import { testClock } from '../../support/server.js';
import { gameAt, play, timer } from '../receipts/support.js';

const module = await readExampleModule();
const rules = ruleSystem(account(), { tags: ruleSystemTags(sha256(module), EXAMPLE_GAME), created_at: 1 });
const key = account();
/** The first player wins with the fifth move, and has 8 s for all. */
const game = gameAt(START, { rules: rules.id, timingKey: key.pubkey, timeControl: [[8, null, null]] });
const firstFour = [rules, ...game.events.slice(0, 6)];
const claim = game.conclude('second', verdictOf('timeout', 0), START + 20);

/** Serves from that second on, for these events, and then gives a reader's outcome. */
async function serve(data: string, from: number, events: NostrEvent[]) {
  const time = testClock(START + from);
  const server = await timer({ clock: time.clock, data, serverKey: key.secretKey });
  await server.backend.stores.blobs.put(module);
  await play(server.peer, time, events);
  const isOver = events.at(-1)?.kind === claim.kind;
  if (isOver) time.seconds += 3;
  const outcome = isOver && (await replay({ session: game.session.id, relays: [server.relayUrl] })).outcome;
  await server.close();
  return outcome;
}

it.each([
  [0, 'confirmed'],
  [10, 'interrupted'],
])('a loss on time after a stop of %i s is %s', async (seconds, outcome) => {
  const data = newPath();
  await serve(data, 0, firstFour);
  expect(await serve(data, 4 + seconds, [claim])).toBe(outcome);
});

it.each(['backup', 'copy'])(
  'a verdict that a %s from before the winning move reverses is interrupted',
  async (way) => {
    const [data, saved, restored] = [newPath(), newPath(), newPath()];
    await serve(data, 0, firstFour);
    if (way === 'copy') cpSync(data, saved, { recursive: true });
    else await using({ data }, (stores) => makeBackup(stores, saved, quiet));
    expect(await serve(data, 4, game.events.slice(6))).toBe('confirmed');
    if (way === 'copy') cpSync(saved, restored, { recursive: true });
    else await restoreBackup(saved, { data: restored }, quiet);
    // So soon after the stop, no pause could account for it.
    expect(await serve(restored, 5, [claim])).toBe('interrupted');
  },
);
