// Decides how long an event lives, and what may replace or delete it.

import { MAX_TIME, type NostrEvent, tagValue } from './event.js';
import { isAddressable, isEphemeral, isReplaceable, Kind } from './kinds.js';

export type Retention = 'permanent' | 'regular' | 'replaceable' | 'ephemeral';

export const MAX_PERMANENT_EVENT_BYTES = 16 * 1024;

/** The one place that says how long an event lives. Nothing removes, replaces or expires a permanent one. */
export function retentionOf(kind: number, sessionKinds: ReadonlySet<number>): Retention {
  if (kind === Kind.ruleSystem || sessionKinds.has(kind)) return 'permanent';
  if (isEphemeral(kind)) return 'ephemeral';
  return isReplaceable(kind) || isAddressable(kind) ? 'replaceable' : 'regular';
}

/** `kind:pubkey:d`, which only one version of a replaceable event holds. Only the first `d` counts. */
export function addressOf(event: NostrEvent): string {
  const identifier = isAddressable(event.kind) ? (tagValue(event, 'd') ?? '') : '';
  return `${event.kind}:${event.pubkey}:${identifier}`;
}

/** The second from which the event is gone (NIP-40). A value that is no time is ignored, so nothing is lost. */
export function expiryOf(event: NostrEvent, sessionKinds: ReadonlySet<number>): number | undefined {
  const value = tagValue(event, 'expiration');
  if (value === undefined || !/^\d+$/.test(value)) return undefined;
  if (retentionOf(event.kind, sessionKinds) === 'permanent') return undefined;
  return Math.min(Number(value), MAX_TIME);
}

/** Whether a deletion request (NIP-09) reaches the event. Deleting a request does nothing. */
export function isDeletable(kind: number, sessionKinds: ReadonlySet<number>): boolean {
  return kind !== Kind.deletion && vanishes(kind, sessionKinds);
}

/** Whether a request to vanish (NIP-62) reaches the event. A server cannot take a receipt back from an archive. */
export function vanishes(kind: number, sessionKinds: ReadonlySet<number>): boolean {
  return kind !== Kind.vanish && kind !== Kind.receipt && retentionOf(kind, sessionKinds) !== 'permanent';
}
