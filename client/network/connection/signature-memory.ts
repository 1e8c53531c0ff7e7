// Checks each signature once.

import type { Curve } from '../../../shared/nostr/curve.js';
import { hasValidSignature } from '../../../shared/nostr/signature.js';
import type { IsSigned } from '../relay/follow.js';
import { setBounded } from '../set-bounded.js';

const MAX_SIGNATURES = 20_000;

/** A check takes milliseconds, and a whole game is read again after a reconnection and before its conclusion. */
export function rememberingSignatures(curve?: Curve): IsSigned {
  const valid = new Map<string, string>();
  return (event) => {
    if (valid.get(event.id) === event.sig) return true;
    if (!hasValidSignature(event, curve)) return false;
    setBounded(valid, MAX_SIGNATURES, event.id, event.sig);
    return true;
  };
}
