import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { EXAMPLE_GAME, readExampleModule } from '../../../../client/rules/example-game.js';
import { bundleText } from '../../../../server/pages/bundle/write.js';
import type { NostrEvent } from '../../../../shared/nostr/event.js';
import { account, ruleSystem, ruleSystemTags, sha256 } from '../../../support/events.js';
import { type GameOptions, gatherLists, receiptFor, signedGame, TIMER } from '../../../support/game.js';
import { scratchDirectory } from '../../../support/scratch.js';

export const exampleModule = await readExampleModule();

export const rulesFor = (module: Uint8Array, game = EXAMPLE_GAME, content = '') =>
  ruleSystem(account('publisher'), { tags: ruleSystemTags(sha256(module), game), created_at: 1, content });

export const exampleRules = rulesFor(exampleModule);

export const exampleGame = (options: GameOptions = {}) =>
  signedGame({ rules: exampleRules.id, bits: 0, ...options });

export { receiptFor, TIMER };

/** Both players name `TIMER`, so its receipt counts by itself. */
export const timedGame = (options: GameOptions = {}) => exampleGame({ timingKey: TIMER.pubkey, ...options });

/** Writes a bundle of exactly these events, as a forger could. Gives its path. */
export async function bundleOf(
  game: ReturnType<typeof signedGame>,
  events: NostrEvent[] = [exampleRules, ...game.events, receiptFor(game)],
  module: Uint8Array = exampleModule,
  profiles: NostrEvent[] = [],
) {
  const path = join(scratchDirectory(), 'game.html');
  const { session } = await gatherLists(game.session, [game.challenge, game.session]);
  await writeFile(path, bundleText({ session, events, module: [module], profiles, moves: [], claims: [] }));
  return path;
}
