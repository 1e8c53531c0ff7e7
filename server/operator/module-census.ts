// How many Rule Systems name a module that the server lacks.

import { setTimeout as sleep } from 'node:timers/promises';
import { storedEvents } from '../../relay/store/queries.js';
import { tagValue } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import type { BackendParts } from '../parts.js';
import { reused } from './reused.js';

/** Anyone can name a module that exists nowhere, so the operator's own publishers are counted apart. */
export type Census = Record<'own' | 'other', number>;

/** A count is used until this many times its duration has passed, so that scrapes cost a large store little. */
const REST_FACTOR = 100;
/** A shorter count is made anew each time. */
const QUICK_MS = 50;
const MAX_WAIT_MS = 2000;
const ADDRESS = 'metrics';

async function count({ stores: { log, blobs, account }, moderation }: BackendParts): Promise<Census> {
  const census = { own: 0, other: 0 };
  for await (const event of storedEvents(log, { kinds: [Kind.ruleSystem] }, ADDRESS)) {
    if (log.slices.isSpent()) await log.slices.next(ADDRESS, true);
    const digest = tagValue(event, 'x') ?? '';
    const isHeld = !account.losses.ofBlob(digest) && (await blobs.stat(digest));
    if (!isHeld) census[moderation.publishers.has(event.pubkey) ? 'own' : 'other']++;
  }
  return census;
}

/** Gives the latest count. There is none while the store fails, nor while the first count of a large store goes on. */
export function moduleCensus(parts: BackendParts): () => Promise<Census | undefined> {
  let latest: Census | undefined;
  const recount = reused(
    async () => {
      latest = await count(parts).catch(() => undefined);
    },
    (tookMs) => (latest && tookMs > QUICK_MS ? REST_FACTOR * tookMs : 0),
  );
  return async () => {
    await Promise.race([recount(), sleep(MAX_WAIT_MS, undefined, { ref: false })]);
    return latest;
  };
}
