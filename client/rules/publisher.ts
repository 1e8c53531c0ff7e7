// Every Rule System of some keys, for a check that runs unattended.

import { Failure } from '../../shared/failure.js';
import { type NostrEvent, newestFirst } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { checkAuthenticity } from '../../shared/nostr/signature.js';
import type { RelayClient } from '../network/relay/client.js';
import { queryPages } from '../network/relay/paged-query.js';
import type { VerifyOptions, VerifyResult } from './check.js';
import { ask, type RuleSources } from './event-sources.js';
import { verifyFrom, withSources } from './verify.js';

/** On each relay. */
const MAX_RULE_SYSTEMS = 10_000;

async function collect(relay: RelayClient, authors: string[], found: Map<string, NostrEvent>): Promise<void> {
  const faults: string[] = [];
  const take = async (events: NostrEvent[]): Promise<void> => {
    for (const event of events) {
      if (await checkAuthenticity(event)) faults.push(`it sent a false copy of ${event.id}`);
      else found.set(event.id, event);
    }
  };
  const { gaps, discarded } = await queryPages(relay, { kinds: [Kind.ruleSystem], authors }, take, {
    maxEvents: MAX_RULE_SYSTEMS,
  });
  const unusable = discarded.map(
    ({ id = 'an event', reason }) => `it sent ${id}, which cannot be used: ${reason}`,
  );
  const [fault] = [...gaps, ...faults, ...unusable];
  if (fault !== undefined) throw new Failure('unavailable', fault);
}

/** Oldest first. Gives the relays that could not be read to their end, and so may hold more. */
export function verifyPublishers(
  options: Omit<VerifyOptions, 'id'> & { publishers: readonly string[] },
  onResult: (result: VerifyResult) => void,
): Promise<VerifyResult['passedOver']> {
  return withSources(options, [], async (sources: RuleSources) => {
    const found = new Map<string, NostrEvent>();
    const unread: VerifyResult['passedOver'] = [];
    const listing = {
      ...sources,
      passOver: (url: string, reason: string) => void unread.push({ url, reason }),
    };
    await Promise.all(
      sources.relays.map((url) =>
        ask(url, listing, options.signal, (relay) => collect(relay, [...options.publishers], found)),
      ),
    );
    for (const event of [...found.values()].sort(newestFirst).reverse())
      onResult(
        await verifyFrom({ id: event.id, relays: [] }, options, sources, { event, pool: sources.pool }),
      );
    return unread;
  });
}
