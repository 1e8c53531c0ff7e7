// A timer's signed word on where it is, and where it has been. docs/reference/receipts.md is the format.

import { eventId, parseEvent, tagValues } from '../nostr/event.js';
import { Kind } from '../nostr/kinds.js';
import { Refusal } from '../nostr/refusal.js';
import { hasValidSignature } from '../nostr/signature.js';
import { namesRelay } from '../server-url.js';

/** A relay's present key, and those that it has replaced. */
export const MAX_TIMER_KEYS = 16;
/** So that whoever gets a lapsed address cannot serve what was once said there. */
const VALID_MS = 7 * 86_400_000;

/** The holder of `key` is at the address that was asked, and says that it has timed games at these. */
export interface Whereabouts {
  key: string;
  formerUrls: string[];
}

/** From the member `timer_addresses` of the NIP-11 document at `url`. Anyone can copy that, so each must name `url`. */
export function whereaboutsIn(statements: unknown, url: string): Whereabouts[] {
  return [statements]
    .flat()
    .slice(0, MAX_TIMER_KEYS)
    .flatMap((statement) => {
      const event = parseEvent(statement);
      const isProof =
        !(event instanceof Refusal) &&
        event.kind === Kind.timerAddresses &&
        1000 * event.created_at > Date.now() - VALID_MS &&
        tagValues(event, 'relay').some(namesRelay(url)) &&
        eventId(event) === event.id &&
        hasValidSignature(event);
      return isProof ? { key: event.pubkey, formerUrls: tagValues(event, 'former') } : [];
    });
}

/**
 * Whether `address` names the relay at `url`, now or formerly. Any relay can claim any past, so that is believed only of
 * `keys`: the one that the game names, or those that the reader has recorded or been given.
 */
export function namesTimer(
  address: string,
  url: string,
  whereabouts: readonly Whereabouts[] = [],
  keys: readonly (string | undefined)[],
): boolean {
  const former = whereabouts.flatMap(({ key, formerUrls }) => (keys.includes(key) ? formerUrls : []));
  return [url, ...former].some(namesRelay(address));
}
