// Tells a developer what to do about an event that was refused, or that readers will pass over.

import { minPowFor, type OutOfWindow } from '../../relay/write/admission.js';
import type { Limits } from '../../server/limits.js';
import { eventId, type NostrEvent, serializeForId, tagValue } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { committedTarget, leadingZeroBits } from '../../shared/nostr/proof-of-work.js';
import type { RefusalCode } from '../../shared/nostr/refusal.js';
import { readFounding, readOpenChallenge } from '../../shared/session/founding.js';
import { demandCommittedWork, NonConforming } from '../../shared/session/tags.js';
import type { ControlledClock } from '../clock.js';
import { botsObjections } from './sashite-bot.js';

// The texts on the wire are fixed by what clients parse. These say the same to a person, with the remedy.

export interface AdviceContext {
  limits: Limits;
  clock: ControlledClock;
  relayUrl: string;
}

/** A stamp that is further ahead than this factor of the clock is in milliseconds. */
const MILLISECONDS_RATIO = 100;

function clockRemark({ clock }: AdviceContext): string {
  const shift = Math.round((clock.read() - Date.now()) / 1000);
  if (!clock.isFrozen && shift === 0) return '';
  const state = clock.isFrozen
    ? 'frozen'
    : `${Math.abs(shift)} s ${shift > 0 ? 'ahead of' : 'behind'} this machine's`;
  return `; the relay's clock is ${state}, so take the time from it (clock.now(), or GET /dev/state)`;
}

function adviseOnTime(event: NostrEvent, now: number, context: AdviceContext): string {
  const lead = event.created_at - now;
  if (event.created_at > MILLISECONDS_RATIO * Math.max(now, Date.now() / 1000)) {
    return 'created_at is in milliseconds; give Math.floor(Date.now() / 1000)';
  }
  const { maxPastSeconds, maxFutureSeconds } = context.limits;
  const finding =
    lead < 0
      ? `stamped ${-lead} s before it arrived, kind ${event.kind} allows ${maxPastSeconds}`
      : `stamped ${lead} s ahead, kind ${event.kind} allows ${maxFutureSeconds}`;
  return finding + (clockRemark(context) || '; stamp now + 1 just before mining, and send at once');
}

function adviseOnWork(event: NostrEvent, { limits }: AdviceContext): string {
  const needed = minPowFor(event.kind, limits);
  const needs = `kind ${event.kind} needs ${needed}`;
  const remedy = `mine with one ["nonce", n, "${needed}"] tag, then sign without changing anything`;
  const target = committedTarget(event);
  const nonces = event.tags.filter(([name]) => name === 'nonce').length;
  if (nonces === 0) return `not mined, ${needs} bits; ${remedy}`;
  if (nonces > 1) return `${nonces} nonce tags; remove the old one before mining again`;
  if (target === undefined) return `the nonce tag lacks its third item, the target; ${remedy}`;
  return `mined ${Math.min(target, leadingZeroBits(event.id))} bits, ${needs}; ${remedy}`;
}

type Adviser = (
  context: AdviceContext,
  event: NostrEvent | undefined,
  refusal: Refused,
) => string | undefined;

/** What the relay's and the blob store's refusals have in common. */
interface Refused {
  code?: RefusalCode;
}

const signAgain: Adviser = (context) => `sign a new one${clockRemark(context)}`;

const ADVICE: Readonly<Record<RefusalCode, Adviser | string | undefined>> = {
  'malformed-message': 'send ["EVENT", event] or ["REQ", "name", filter] as JSON, stringified once',
  'malformed-filter': 'each filter is an item of its own: ["REQ", "name", filter, filter]',
  'malformed-hex': 'give the whole value in lowercase hex; decode an npub, note or nevent first (NIP-19)',
  'malformed-time': 'give Math.floor(Date.now() / 1000), as a number',
  'malformed-tags': 'write numbers as strings, as in ["step", "1"], and leave out empty tags',
  'malformed-rule-system': '"rulekeep publish FILE" and "rulekeep dev --module FILE" make a conforming one',
  'too-large': 'upload large data as a blob, and name it by its SHA-256',
  unsigned: 'sign the event before sending it',
  'wrong-id': (_, event) =>
    `something changed after the id was made${event ? `; it should be ${eventId(event)}, the SHA-256 of ${serializeForId(event).slice(0, 300)}` : ''}`,
  'wrong-signature': "sign the 32 bytes of the id (BIP-340) with the pubkey's own secret key, after mining",
  'too-little-work': (context, event) => event && adviseOnWork(event, context),
  'out-of-window': (context, event, refusal) =>
    event && adviseOnTime(event, (refusal as OutOfWindow).relayTime, context),
  sealed: 'stamp it with the time of the relay, and sign it again',
  superseded: 'stamp it at least a second later than the stored version',
  deleted: 'a deletion lasts; sign a new event, or reset the backend',
  expired: signAgain,
  // Only a copy is refused for this.
  ephemeral: undefined,
  'login-needed': 'answer the AUTH challenge with a kind 22242 event (NIP-42), then send this again',
  'wrong-challenge': 'each connection has its own challenge; use the latest after reconnecting',
  'wrong-relay': ({ relayUrl }) => `give the login the tag ["relay", "${relayUrl}"]`,
  'stale-token': signAgain,
  'bad-token':
    'send "Authorization: Nostr <base64 event>": kind 24242, with t "upload", x and expiration tags',
  'signer-rate': 'wait and send it again, or start without --rate-limit',
  'too-many-subscriptions': 'send ["CLOSE", name] when a query has had its EOSE',
  'no-such-blob': 'upload it, or start with --module FILE; a reset or revert drops later uploads',
};

/** Nothing, where the reason already says what to do. */
export function adviseOnRefusal(
  refusal: Refused,
  event: NostrEvent | undefined,
  context: AdviceContext,
): string | undefined {
  const advice = refusal.code && ADVICE[refusal.code];
  return typeof advice === 'function' ? advice(context, event, refusal) : advice;
}

function adviseOnFounding(event: NostrEvent, { clock }: AdviceContext): string | undefined {
  const founding = readFounding(event);
  const now = Math.floor(clock.read() / 1000);
  const objections = event.kind === Kind.directChallenge ? botsObjections(event, founding, now) : [];
  const remarks = [
    tagValue(event, 'timing_relay')?.startsWith('wss://') === false &&
      "Sashité's clients take only a wss:// timing_relay; start with --tls and name that address",
    objections.length > 0 && `Sashité's bot would ignore it: ${objections.join('; ')}`,
  ].filter(Boolean);
  return remarks.length > 0 ? `stored, but ${remarks.join('. And ')}` : undefined;
}

/** A relay stores game events that their readers then pass over without a word. */
export function adviseOnAccepted(event: NostrEvent, context: AdviceContext): string | undefined {
  try {
    if (event.kind === Kind.directChallenge || event.kind === Kind.pairing)
      return adviseOnFounding(event, context);
    if (event.kind === Kind.openChallenge) readOpenChallenge(event);
    if (event.kind === Kind.ply || event.kind === Kind.conclusion) demandCommittedWork(event);
    return undefined;
  } catch (error) {
    if (!(error instanceof NonConforming)) throw error;
    return `stored, but players will ignore it: ${error.message}`;
  }
}
