// Finds the Rule System that an earlier run published, so that running again makes no second one.

import { isDeepStrictEqual } from 'node:util';
import { combineFailures, failuresIn } from '../../client/network/attempt.js';
import type { RelayClient } from '../../client/network/relay/client.js';
import { Failure } from '../../shared/failure.js';
import { parseRuleSystem, type RuleSystem } from '../../shared/module/rule-system.js';
import { type NostrEvent, newestFirst } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { checkProofOfWork, DEFAULT_MIN_POW_BITS } from '../../shared/nostr/proof-of-work.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { checkAuthenticity } from '../../shared/nostr/signature.js';
import { askEveryRelay, type Delivery } from './delivery.js';
import type { PublishJob } from './options.js';

export interface Earlier {
  event: NostrEvent;
  ruleSystem: RuleSystem;
}

/** How many of one key's Rule Systems for one module are compared. */
const MAX_EARLIER = 100;

async function heldBy(relay: RelayClient, publisher: string, digest: string): Promise<Earlier[]> {
  const filter = { kinds: [Kind.ruleSystem], authors: [publisher], '#x': [digest], limit: MAX_EARLIER };
  const held: Earlier[] = [];
  for (const event of (await relay.query(filter)).events.slice(0, MAX_EARLIER)) {
    const fault = checkProofOfWork(event, DEFAULT_MIN_POW_BITS) ?? (await checkAuthenticity(event));
    const ruleSystem = fault ?? parseRuleSystem(event);
    if (!(ruleSystem instanceof Refusal)) held.push({ event, ruleSystem });
  }
  return held;
}

/** What was asked for that the earlier event lacks. Leaving a detail out asks for nothing, unless `strict`. */
function differences(job: PublishJob, wanted: RuleSystem, earlier: Earlier, strict: boolean): string[] {
  if (job.signedEvent) return job.signedEvent.id === earlier.event.id ? [] : ['id'];
  const differs = (field: keyof RuleSystem): boolean =>
    (strict || Boolean(wanted[field])) && !isDeepStrictEqual(wanted[field], earlier.ruleSystem[field]);
  const found: string[] = (['game', 'abi', 'content', 'source'] as const).filter(differs);
  // Without a link of the user's own, the specification's address only follows from the servers.
  const isLinkLeftOut = job.spec && job.spec.url === undefined && !strict;
  if (isLinkLeftOut ? wanted.spec?.digest !== earlier.ruleSystem.spec?.digest : differs('spec'))
    found.push('spec');
  const [report, kept] = [wanted.report?.digest, earlier.ruleSystem.report?.digest];
  if ((strict || report) && report !== kept) found.push('report');
  // Dropping a relay that failed also drops its url, and that must not make a second event.
  if (strict && differs('urls')) found.push('urls');
  if (job.bits !== undefined && checkProofOfWork(earlier.event, job.bits)) found.push('proof of work');
  return found;
}

/**
 * The Rule System that an earlier run left on any of the relays. Undefined means that a new one may be
 * made, which is only ever said when every relay has answered: the silent one may be the one that holds it.
 */
export async function findEarlier(
  job: PublishJob & Delivery,
  wanted: RuleSystem,
): Promise<Earlier | undefined> {
  const outcomes = await askEveryRelay(job, (relay) => heldBy(relay, job.publisher, wanted.digest));
  const failures = failuresIn(outcomes);
  const held = outcomes
    .flatMap((outcome) => (outcome instanceof Failure ? [] : outcome))
    .sort((a, b) => newestFirst(a.event, b.event));
  const matching = (strict: boolean): Earlier | undefined =>
    held.find((earlier) => differences(job, wanted, earlier, strict).length === 0);
  const match = matching(true) ?? (job.again ? undefined : matching(false));
  if (match) return match;

  const [other] = held;
  if (other && !job.again) {
    const fields = differences(job, wanted, other, false).join(', ');
    throw new Failure(
      'usage',
      `this key has published this module as ${other.event.id}, which differs in: ${fields}. ` +
        'A Rule System cannot be changed; add --again to publish a second one',
    );
  }
  if (failures.length === 0) return undefined;
  throw combineFailures(
    failures,
    'No event was sent: every relay must first say whether it holds one from an earlier run.',
  );
}
