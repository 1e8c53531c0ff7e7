// Tells where copied games came from, so that the next archive can continue each chain.

import { MAX_SESSIONS_ASKED, ORIGINS_PATH } from '../../mirror/second-hand/origin.js';
import { readOrigin } from '../../mirror/store/store.js';
import { isHex64 } from '../../shared/hex.js';
import type { App, BackendParts } from '../parts.js';

export function addOriginRoute({ options, stores, moderation, addressOf }: BackendParts, app: App): void {
  if (options.only === 'blossom') return;
  const { log } = stores;
  app.get(ORIGINS_PATH, async ({ req, env, json, text }) => {
    const headers = { 'Access-Control-Allow-Origin': '*' };
    const sessions = req.query('sessions')?.split(',') ?? [];
    if (sessions.length === 0 || sessions.length > MAX_SESSIONS_ASKED || !sessions.every(isHex64)) {
      return text(
        `give ?sessions= with 1 to ${MAX_SESSIONS_ASKED} ids in hex, between commas\n`,
        400,
        headers,
      );
    }
    const origins: Record<string, string[]> = {};
    for (const id of sessions) {
      if (log.slices.isSpent()) await log.slices.next(addressOf(env.incoming));
      const chain = moderation.isWithheld(id) ? [] : await readOrigin(log, id);
      if (chain.length > 0) origins[id] = chain;
    }
    return json(origins, 200, headers);
  });
}
