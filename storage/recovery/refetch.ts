// How `check --repair` gets a lost or damaged blob back.

import { BlobFailure } from '../../blossom/store/failure.js';
import { serversIn } from '../../client/network/server-list.js';
import { fetchModule, moduleCandidates, moduleUrlAt } from '../../client/rules/module-sources.js';
import type { LogReader } from '../../relay/store/event-log.js';
import { storedEvents } from '../../relay/store/queries.js';
import { parseRuleSystem } from '../../shared/module/rule-system.js';
import { type NostrEvent, parseEvent } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { checkAuthenticity } from '../../shared/nostr/signature.js';
import type { Stores } from '../stores.js';

export interface RefetchOptions {
  /** Servers that the operator named. They are asked first, and may be private. */
  sources: readonly string[];
  allowPrivate?: boolean;
  maxBlobBytes: number;
}

/** Anyone can name a digest, so only so many Rule Systems are asked where it is. */
const MAX_RULE_SYSTEMS = 8;

/** Why the store turned a blob down, if it did. A failing store throws. */
export async function refusalOf(put: Promise<unknown>): Promise<string | undefined> {
  try {
    await put;
    return undefined;
  } catch (error) {
    if (error instanceof BlobFailure && error.kind === 'failed') return error.message;
    throw error;
  }
}

/** Damaged events, which `check` reports by itself, give no hints. */
async function intactEvents(log: LogReader, filter: WireFilter): Promise<NostrEvent[]> {
  const events: NostrEvent[] = [];
  try {
    for await (const event of storedEvents(log, filter)) {
      if (!(parseEvent(event) instanceof Refusal) && !(await checkAuthenticity(event))) events.push(event);
    }
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
  }
  return events;
}

/** Fetches a blob from the named servers, or from where the Rule Systems that name it say it is. */
export async function refetch(
  { log, blobs }: Pick<Stores, 'log' | 'blobs'>,
  digest: string,
  { sources, allowPrivate, maxBlobBytes }: RefetchOptions,
): Promise<{ isStored: boolean; told: string }> {
  const candidates = sources.flatMap((server) => moduleUrlAt(server, digest) ?? []);
  const naming = { kinds: [Kind.ruleSystem], '#x': [digest], limit: MAX_RULE_SYSTEMS };
  for (const event of await intactEvents(log, naming)) {
    const rules = parseRuleSystem(event);
    const [list] = await intactEvents(log, { kinds: [Kind.serverList], authors: [event.pubkey], limit: 1 });
    if (!(rules instanceof Refusal)) candidates.push(...moduleCandidates(rules, serversIn(list), []));
  }
  if (candidates.length === 0) return { isStored: false, told: 'name a server that has it with --source' };

  const maxBytes = (await blobs.stat(digest))?.size ?? maxBlobBytes;
  const options = { named: sources, allowPrivate, maxBytes };
  const { found, passedOver } = await fetchModule(digest, new Set(candidates), options);
  if (!found)
    return { isStored: false, told: passedOver.map(({ url, reason }) => `${url}: ${reason}`).join('; ') };
  const refusal = await refusalOf(blobs.put(found.bytes, { sha256: digest }));
  return { isStored: refusal === undefined, told: refusal ?? `fetched from ${found.url}` };
}
