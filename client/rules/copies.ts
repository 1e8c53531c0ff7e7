// Who still holds a Rule System and its module.

import { forEachAtOnce } from '../../shared/at-once.js';
import type { RuleSystem } from '../../shared/module/rule-system.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { parseServerUrl } from '../../shared/server-url.js';
import { ask, authenticCopy, listedServers, type RuleSources } from './event-sources.js';
import { findServing, moduleCandidates } from './module-sources.js';

export interface CopyPlace {
  url: string;
  /** True only if it gave a true copy just now. */
  holds: boolean;
  /** Why it gave none. */
  reason?: string;
}

export interface Copies {
  wanted: number;
  /** How many origins served the module. */
  origins: number;
  /** Every `url` tag, every server on the publisher's list, and the relays' own. */
  servers: CopyPlace[];
  relays: CopyPlace[];
}

/** Of the `url` tags and of the server list each. */
const MAX_PLACES = 64;
const DOWNLOADS_AT_ONCE = 8;

async function askRelay(url: string, id: string, sources: RuleSources): Promise<CopyPlace> {
  const place: CopyPlace = { url: parseServerUrl(url).relay, holds: false };
  const passOver = (_url: string, reason: string): void => {
    place.reason = reason;
  };
  const copy = await ask(url, { ...sources, passOver }, sources.fetching.signal, (relay) =>
    authenticCopy(relay, id),
  );
  return { ...place, holds: copy !== undefined };
}

export async function countCopies(
  event: NostrEvent,
  ruleSystem: RuleSystem,
  wanted: number,
  sources: RuleSources,
): Promise<Copies> {
  const relays = await Promise.all(sources.relays.map((url) => askRelay(url, event.id, sources)));
  const urls = moduleCandidates(
    ruleSystem,
    await listedServers(event.pubkey, sources),
    sources.relays,
    MAX_PLACES,
  );
  const servers = urls.map((url): CopyPlace => ({ url, holds: false }));
  await forEachAtOnce(servers, DOWNLOADS_AT_ONCE, async (place) => {
    const [miss] = (await findServing(ruleSystem.digest, [place.url], sources.fetching)).passedOver;
    Object.assign(place, miss ? { reason: miss.reason } : { holds: true });
  });
  // A name that answers by both schemes is one copy.
  const origins = new Set(servers.filter(({ holds }) => holds).map(({ url }) => new URL(url).host)).size;
  return { wanted, origins, servers, relays };
}
