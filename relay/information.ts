// Builds the relay's NIP-11 document from the settings that are in force.

import { Kind } from '../shared/nostr/kinds.js';
import { MAX_PERMANENT_EVENT_BYTES } from '../shared/nostr/retention.js';
import { MAX_ANNOUNCED_WITHHELD } from '../shared/session/withheld.js';
import type { RelayContext } from './context.js';
import { MAX_SUBSCRIPTION_ID_LENGTH } from './read/requests.js';
import type { Role } from './store/event-log.js';
import { minPowFor } from './write/admission.js';

/** What the operator says of the relay. */
export interface RelayIdentity {
  name?: string;
  description?: string;
  contact?: string;
  icon?: string;
  pubkey?: string;
}

const ALWAYS_SUPPORTED: readonly number[] = [1, 11, 13, 40, 42, 45, 50, 62, 67, 70, 77];

/** The NIP-11 document, from the settings that are in force. `moreNips` are served outside the relay. */
export function relayInformation(
  context: RelayContext,
  identity: RelayIdentity & { software: string; version: string; self?: string; role: Role },
  moreNips: readonly number[] = [],
): Record<string, unknown> {
  const { limits, log, kinds, moderation } = context;
  const sessionKinds = [...log.sessionKinds];
  const deletion = !kinds || kinds.has(Kind.deletion) ? [9] : [];
  // An archive takes no session event from clients, so it promises no window to play in.
  const window = identity.role === 'timing' && {
    created_at_lower_limit: limits.maxPastSeconds,
    created_at_upper_limit: limits.maxFutureSeconds,
    created_at_window_kinds: sessionKinds,
  };
  return {
    ...identity,
    name: identity.name ?? 'rulekeep',
    description:
      identity.description ?? 'Keeps the rules of games, and the games played under them, for ever.',
    supported_nips: [...ALWAYS_SUPPORTED, ...deletion, ...moreNips].sort((a, b) => a - b),
    limitation: {
      max_message_length: limits.maxFrameBytes,
      max_subscriptions: limits.maxSubscriptions,
      max_filters: limits.maxFilters,
      max_limit: limits.maxLimit,
      default_limit: limits.maxLimit,
      max_subid_length: MAX_SUBSCRIPTION_ID_LENGTH,
      max_event_tags: limits.maxTags,
      max_permanent_event_length: MAX_PERMANENT_EVENT_BYTES,
      min_pow_difficulty: limits.minPow,
      min_rule_system_pow_difficulty: minPowFor(Kind.ruleSystem, limits),
      max_events_per_minute: limits.rateLimit || undefined,
      auth_required: false,
      payment_required: false,
      restricted_writes: kinds !== undefined || moderation.restrictsWrites(),
      ...window,
    },
    retention: [{ kinds: [Kind.ruleSystem, ...sessionKinds], time: null }],
    withheld_games: moderation.mayWithhold()
      ? moderation.withheldGames().slice(0, MAX_ANNOUNCED_WITHHELD)
      : undefined,
  };
}
