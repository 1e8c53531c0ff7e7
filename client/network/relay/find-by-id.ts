// Fetches events by id, also from a relay that hides some kinds until they are named.

import type { WireFilter } from '../../../shared/nostr/filter.js';
import type { QueryAnswer, RelayClient } from './client.js';
import { isRefusedFor } from './refusals.js';

/**
 * Asks for events by their ids, and again with the `kinds` that they should have if none comes. strfry hides a kind
 * that needs a login, and asks for the login only if the filter names the kind.
 */
export async function findById(
  relay: RelayClient,
  filter: WireFilter,
  kinds: readonly number[],
): Promise<QueryAnswer> {
  const answer = await relay.query(filter);
  if (filter.kinds || answer.events.length + answer.discarded.length > 0) return answer;
  return relay.query({ ...filter, kinds: [...kinds] }).catch((error: unknown) => {
    // A relay that takes fewer kinds in a filter has given its answer already.
    if (isRefusedFor('width', error)) return answer;
    throw error;
  });
}
