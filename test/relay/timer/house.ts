import { EXAMPLE_GAME, readExampleModule } from '../../../client/rules/example-game.js';
import type { BackendOptions } from '../../../server/parts.js';
import { account, ruleSystem, ruleSystemTags, sha256 } from '../../support/events.js';
import { timer } from '../receipts/support.js';

const module = await readExampleModule();
export const rules = ruleSystem(account(), {
  tags: ruleSystemTags(sha256(module), EXAMPLE_GAME),
  created_at: 1,
});

/** A timer that holds the example game, and is known by a port of its own: each start is at a new address. */
export async function house(options: Partial<BackendOptions> = {}) {
  const server = await timer({ publicUrl: undefined, ...options });
  await server.backend.stores.blobs.put(module);
  await server.peer.publish(rules);
  return server;
}

export const documentOf = async ({ httpUrl }: { httpUrl: string }) =>
  (await fetch(httpUrl, { headers: { accept: 'application/nostr+json' } })).json();
