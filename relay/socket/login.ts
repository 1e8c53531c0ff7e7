// Checks a login (NIP-42).

import { unixSeconds } from '../../shared/clock.js';
import { type NostrEvent, tagValue } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { invalid, type Refusal } from '../../shared/nostr/refusal.js';
import { WRONG_ID, WRONG_SIGNATURE } from '../../shared/nostr/signature.js';
import type { RelayContext } from '../context.js';
import { hasTrueId } from '../true-id.js';

const MAX_SKEW_SECONDS = 600;

/** NIP-42. Checked on the spot, so that the very next frame already has the login's rights. */
export function checkLogin(event: NostrEvent, challenge: string, context: RelayContext): Refusal | undefined {
  if (event.kind !== Kind.relayAuth) return invalid(`a login is kind ${Kind.relayAuth}, not ${event.kind}`);
  if (tagValue(event, 'challenge') !== challenge)
    return invalid('the challenge is not the one sent here', 'wrong-challenge');
  if (!context.isOwnUrl(tagValue(event, 'relay') ?? '')) {
    return invalid(
      'the relay tag does not name this relay; if it should, the operator must set --public-url',
      'wrong-relay',
    );
  }
  if (Math.abs(event.created_at - unixSeconds(context.clock)) > MAX_SKEW_SECONDS) {
    return invalid(`a login must be signed within ${MAX_SKEW_SECONDS} seconds of now`, 'stale-token');
  }
  if (!hasTrueId(event)) return WRONG_ID;
  return context.signatures.checkNow(event) ? undefined : WRONG_SIGNATURE;
}
