// The example's rules, which all games here are played under.
import { EXAMPLE_GAME, readExampleModule } from '../../../client/rules/example-game.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { ruleSystem, ruleSystemTags, sha256 } from '../../../test/support/events.js';
import { UPLOADER } from '../peers.js';

export const MODULE: Uint8Array = await readExampleModule();
export const RULES: NostrEvent = ruleSystem(UPLOADER, {
  created_at: 1,
  tags: ruleSystemTags(sha256(MODULE), EXAMPLE_GAME),
});
