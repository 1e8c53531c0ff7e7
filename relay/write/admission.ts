// The checks of an event that need no store. pipeline.ts says in which order they run.
// Sashité's clients take "created_at" or "timestamp" in a refusal for a clock error, and re-sign.
// So only `checkWindow` uses those words, and no refusal quotes the event.

import { parseJson } from '../../shared/json.js';
import { KIB } from '../../shared/limit.js';
import { parseRuleSystem } from '../../shared/module/rule-system.js';
import { isRecord, type NostrEvent, tagValue, tagValues } from '../../shared/nostr/event.js';
import { Kind, PROOF_OF_WORK_KINDS } from '../../shared/nostr/kinds.js';
import { checkProofOfWork } from '../../shared/nostr/proof-of-work.js';
import { invalid, Refusal } from '../../shared/nostr/refusal.js';
import { expiryOf, MAX_PERMANENT_EVENT_BYTES, retentionOf } from '../../shared/nostr/retention.js';
import { namesRelay } from '../../shared/server-url.js';
import { timingKeyOf } from '../../shared/session/tags.js';
import type { Peer, RelayContext } from '../context.js';
import type { RelayLimits } from '../limits.js';
import { isPlainJson, maxJsonValues } from '../plain-json.js';
import type { Receipts } from '../receipts/receipts.js';
import type { NewEvent } from '../store/event-log.js';
import { storageCost } from '../store/write-view.js';
import type { TimedAddresses } from '../timer/addresses.js';
import type { TimeWatch } from '../timer/time-watch.js';

/** A `NewEvent` that a client has sent. The clock is read once, when its frame arrives. */
export type SentEvent = NewEvent & { sender: Peer; atMs: number };

/** A larger request to vanish is taken only from a key that may write. */
const MAX_BINDING_VANISH_BYTES: number = 4 * KIB;
/** A request to vanish names a few relays, and only so many are looked at. */
const MAX_VANISH_RELAYS = 64;

/** A player's own founding events, which name a timing relay and its key. */
export const NAMING_KINDS: readonly number[] = [Kind.openChallenge, Kind.directChallenge, Kind.gameSession];

const LEFT: Refusal = new Refusal('blocked', 'this relay has left that timing_relay; use its public address');

/** Whether this relay takes such an event from anyone at any time. */
export function checkPolicy(entry: NewEvent, context: RelayContext): Refusal | undefined {
  const { event } = entry;
  const { kinds, limits, log, moderation } = context;
  if (event.tags.length > limits.maxTags) {
    return invalid(`an event takes at most ${limits.maxTags} tags, not ${event.tags.length}`);
  }
  if (event.kind === Kind.relayAuth) return invalid('send a login in an AUTH message, not as an EVENT');
  if (event.kind === Kind.receipt && !log.sessionKinds.has(event.kind)) {
    return new Refusal('blocked', 'this relay holds only the receipts that it has signed or copied itself');
  }
  // NIP-62 binds a relay even for keys that may not write.
  if (entry.vanishes && storageCost(entry) <= MAX_BINDING_VANISH_BYTES) return undefined;
  if (kinds && !kinds.has(event.kind))
    return new Refusal('blocked', `this relay takes no kind ${event.kind}`);
  if (log.role === 'archive' && log.sessionKinds.has(event.kind)) {
    return new Refusal(
      'blocked',
      `this relay is an archive; send kind ${event.kind} to the game's own relay`,
    );
  }
  return moderation.refuseWrite(event);
}

/**
 * A game that means this relay, by an address that the relay does not know as its own, would be played to its end and
 * never get a receipt. The sender's word cannot make an address ours, but it may cost them their own event.
 */
export function checkTimingRelay(
  { event, sender }: SentEvent,
  { isOwnUrl, mayGoBackInTime }: RelayContext,
  receipts: Pick<Receipts, 'key' | 'isRetired'>,
  addresses: TimedAddresses,
): Refusal | undefined {
  // A game that `dev` does not sign is no loss, and it has no public address to be told.
  if (!NAMING_KINDS.includes(event.kind) || mayGoBackInTime) return undefined;
  const named = tagValue(event, 'timing_relay');
  const key = timingKeyOf(event);
  if (key && receipts.isRetired(key)) return new Refusal('blocked', 'this relay has retired that timing_key');
  if (named === undefined || isOwnUrl(named)) return undefined;
  // Another relay may be there by now, and its games are not ours. An offer from before the move names our key.
  if (addresses.has(named)) return key && key === receipts.key ? undefined : LEFT;
  if (!namesRelay(sender.url ?? '')(named) && !(key && key === receipts.key)) return undefined;
  return new Refusal(
    'blocked',
    'this relay does not know itself by that timing_relay, so the game would get no receipt; use its public address, or have its operator set --public-url',
  );
}

/** It knows the clock that the event was judged by. */
export class OutOfWindow extends Refusal {
  constructor(
    reason: string,
    readonly relayTime: number,
  ) {
    super('invalid', reason, 'out-of-window');
  }
}

/** A session event must be stamped close to its arrival. Clients parse these texts. */
export function checkWindow(
  { event, atMs }: SentEvent,
  context: RelayContext,
  time: TimeWatch,
): Refusal | undefined {
  if (!context.log.sessionKinds.has(event.kind)) return undefined;
  const clockFault = time.fault();
  if (clockFault !== undefined) return new Refusal('error', clockFault);
  const { maxPastSeconds, maxFutureSeconds } = context.limits;
  const [stamp, now] = [event.created_at, Math.floor(atMs / 1000)];
  if (stamp < now - maxPastSeconds) {
    return new OutOfWindow(
      `created_at ${stamp} is in the past (relay clock ${now}, tolerance ${maxPastSeconds}s)`,
      now,
    );
  }
  if (stamp > now + maxFutureSeconds) {
    return new OutOfWindow(
      `timestamp ${stamp} is too far in the future (relay clock ${now}, tolerance ${maxFutureSeconds}s)`,
      now,
    );
  }
  return undefined;
}

/** Whether the event itself is in order: its work, its shape and size, its expiry and its protection. */
export function checkContent(sent: SentEvent, { limits, log }: RelayContext): Refusal | undefined {
  const { event, sender, atMs } = sent;
  return (
    checkProofOfWork(event, minPowFor(event.kind, limits)) ??
    checkPermanent(sent, log.sessionKinds) ??
    checkExpiry(event, log.sessionKinds, Math.floor(atMs / 1000)) ??
    checkRepost(event, limits) ??
    checkProtection(event, sender)
  );
}

export function minPowFor(kind: number, limits: Pick<RelayLimits, 'minPow' | 'minRuleSystemPow'>): number {
  if (kind === Kind.ruleSystem) return Math.max(limits.minPow, limits.minRuleSystemPow);
  return PROOF_OF_WORK_KINDS.includes(kind) ? limits.minPow : 0;
}

/** A Rule System must be well formed, and whatever is kept for ever must be small. */
export function checkPermanent(
  { event, json }: NewEvent,
  sessionKinds: ReadonlySet<number>,
): Refusal | undefined {
  if (retentionOf(event.kind, sessionKinds) !== 'permanent') return undefined;
  const ruleSystem = event.kind === Kind.ruleSystem ? parseRuleSystem(event) : undefined;
  if (ruleSystem instanceof Refusal) return ruleSystem;
  const bytes = Buffer.byteLength(json);
  if (bytes <= MAX_PERMANENT_EVENT_BYTES) return undefined;
  return invalid(
    `a permanent event takes at most ${MAX_PERMANENT_EVENT_BYTES} bytes, not ${bytes}`,
    'too-large',
  );
}

/** NIP-40. */
export function checkExpiry(
  event: NostrEvent,
  sessionKinds: ReadonlySet<number>,
  now: number,
): Refusal | undefined {
  const expiresAt = expiryOf(event, sessionKinds);
  return expiresAt !== undefined && expiresAt <= now
    ? invalid('the event has expired', 'expired')
    : undefined;
}

function isProtected(tags: unknown): boolean {
  return Array.isArray(tags) && tags.some((tag) => Array.isArray(tag) && tag[0] === '-');
}

/** NIP-70. What is too costly to read may be protected too. */
function checkRepost({ kind, content }: NostrEvent, limits: RelayLimits): Refusal | undefined {
  if (kind !== Kind.repost && kind !== Kind.genericRepost) return undefined;
  if (!isPlainJson(content, maxJsonValues(limits)))
    return invalid("a repost's content is nested deeper, or has more values, than a message may");
  const embedded = parseJson(content);
  if (!isRecord(embedded) || !isProtected(embedded.tags)) return undefined;
  return new Refusal('blocked', 'a repost may not embed a protected event');
}

/** NIP-70. */
function checkProtection(event: NostrEvent, peer: Peer): Refusal | undefined {
  if (!isProtected(event.tags) || peer.keys.has(event.pubkey)) return undefined;
  const prefix = peer.keys.size === 0 ? 'auth-required' : 'restricted';
  return new Refusal(prefix, 'a protected event is taken only from its author, logged in', 'login-needed');
}

/** NIP-62. */
export function asksToVanish(event: NostrEvent, isOwnUrl: (url: string) => boolean): boolean {
  if (event.kind !== Kind.vanish) return false;
  return tagValues(event, 'relay')
    .slice(0, MAX_VANISH_RELAYS)
    .some((url) => url === 'ALL_RELAYS' || isOwnUrl(url));
}
