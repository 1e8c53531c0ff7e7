// What each NIP-86 method takes and does.

import { findStoredEvent } from '../../relay/store/queries.js';
import { didYouMean } from '../../shared/did-you-mean.js';
import { Failure } from '../../shared/failure.js';
import { isHex64 } from '../../shared/hex.js';
import { MAX_KIND } from '../../shared/nostr/event.js';
import { parseEventReference, parsePublicKey } from '../../shared/nostr/identifiers.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { printable } from '../../shared/printable.js';
import { wholeNumber } from '../../shared/whole-number.js';
import { networkOf, parseAddressRange } from '../http/client-address.js';
import type { BackendParts } from '../parts.js';
import type { ListChange, ModerationList } from './moderation-lists.js';
import type { OperatorRules } from './operator-rules.js';

const MAX_REASON_LENGTH = 1000;

const eventId = (text: string): string => parseEventReference(text).id;
const kind = (text: string): string => String(wholeNumber(0, MAX_KIND)(text));

function digest(text: string): string {
  if (isHex64(text.toLowerCase())) return text.toLowerCase();
  throw new Failure('usage', "a blob's digest is 64 hex characters");
}

function network(text: string): string {
  const [address, bits] = parseAddressRange(text);
  if (bits === (address.kind() === 'ipv4' ? 32 : 128) || bits === 64) return networkOf(address);
  throw new Failure('usage', 'give one address; an IPv6 address stands for its /64');
}

function whyKeyWrites(key: string, { moderation: rules }: BackendParts): string | undefined {
  if (rules.writers?.has(key))
    return 'the settings name this key as a writer, publisher or admin; take it out of them, or use banpubkey';
  const isListed = rules.lists.get('allowed-key').has(key);
  return rules.writers || isListed
    ? undefined
    : 'every key may write here, as no --writer is set; use banpubkey';
}

function whyKindIsRefused(text: string, { stores: { log } }: BackendParts): string | undefined {
  const kind = Number(text);
  if (log.sessionKinds.has(kind))
    return log.role === 'archive' ? "an archive takes no game's events from clients" : undefined;
  return kind === Kind.receipt || kind === Kind.relayAuth ? 'no client may store that kind' : undefined;
}

function whyKindIsTaken(text: string): string | undefined {
  return Number(text) === Kind.vanish ? 'NIP-62 binds every relay to take requests to vanish' : undefined;
}

async function whyNoGame(id: string, { stores }: BackendParts): Promise<string | undefined> {
  const kind = (await findStoredEvent(stores.log, id))?.kind;
  if (kind === undefined) return 'this relay holds no event with that id';
  return kind === Kind.gameSession ? undefined : `that is of kind ${kind}, and no game session; use banevent`;
}

function whyGameStays(id: string, { moderation }: BackendParts): string | undefined {
  const causes = moderation.lists.withheld.causes.get(id);
  if (!causes) return 'that game is not withheld';
  const other = [...causes].find((cause) => cause !== id);
  return other && `the game is withheld with the event ${other}; use unbanevent on that`;
}

interface Change extends Pick<ListChange, 'addTo' | 'removeFrom'> {
  parse(text: string): string;
  /** Why the change would have no effect, if so. */
  obstacle?(value: string, parts: BackendParts): string | undefined | Promise<string | undefined>;
}

/** Either list hides whatever has that hash. */
const WITHHELD: readonly ModerationList[] = ['event', 'blob'];

const CHANGES: ReadonlyMap<string, Change> = new Map<string, Change>([
  ['banpubkey', { parse: parsePublicKey, addTo: 'banned-key', removeFrom: ['allowed-key'] }],
  ['unbanpubkey', { parse: parsePublicKey, removeFrom: ['banned-key'] }],
  ['allowpubkey', { parse: parsePublicKey, addTo: 'allowed-key', removeFrom: ['banned-key'] }],
  ['unallowpubkey', { parse: parsePublicKey, removeFrom: ['allowed-key'], obstacle: whyKeyWrites }],
  [
    'allowkind',
    { parse: kind, addTo: 'allowed-kind', removeFrom: ['banned-kind'], obstacle: whyKindIsRefused },
  ],
  [
    'disallowkind',
    { parse: kind, addTo: 'banned-kind', removeFrom: ['allowed-kind'], obstacle: whyKindIsTaken },
  ],
  ['blockip', { parse: network, addTo: 'address' }],
  ['unblockip', { parse: network, removeFrom: ['address'] }],
  ['banevent', { parse: eventId, addTo: 'event' }],
  ['unbanevent', { parse: eventId, removeFrom: WITHHELD }],
  ['allowevent', { parse: eventId, removeFrom: WITHHELD }],
  ['withholdgame', { parse: eventId, addTo: 'event', obstacle: whyNoGame }],
  ['releasegame', { parse: eventId, removeFrom: WITHHELD, obstacle: whyGameStays }],
  ['withholdblob', { parse: digest, addTo: 'blob' }],
  ['releaseblob', { parse: digest, removeFrom: WITHHELD }],
]);

type Listing = (rules: OperatorRules) => unknown;

function entries(name: ModerationList, field: string): Listing {
  return ({ lists }) => [...lists.get(name)].map(([value, reason]) => ({ [field]: value, reason }));
}

function allowedKeys({ writers = new Set(), lists }: OperatorRules): unknown {
  const named = [...writers].filter((key) => !lists.get('banned-key').has(key));
  const reasons = new Map([
    ...named.map((key) => [key, 'named in the settings'] as const),
    ...lists.get('allowed-key'),
  ]);
  return [...reasons].map(([pubkey, reason]) => ({ pubkey, reason }));
}

function withheldGames({ lists }: OperatorRules): unknown {
  return [...lists.withheld.causes].map(([id, causes]) => ({
    id,
    reason: (causes.has(id) ? lists.get('event').get(id) : undefined) ?? `with the event ${[...causes][0]}`,
  }));
}

function sortedKinds(kinds: Iterable<string | number>): number[] {
  return [...kinds].map(Number).sort((a, b) => a - b);
}

const LISTINGS: ReadonlyMap<string, Listing> = new Map<string, Listing>([
  ['listbannedpubkeys', entries('banned-key', 'pubkey')],
  ['listallowedpubkeys', allowedKeys],
  ['listallowedkinds', ({ kinds, lists }) => sortedKinds(kinds ?? lists.get('allowed-kind').keys())],
  ['listdisallowedkinds', ({ lists }) => sortedKinds(lists.get('banned-kind').keys())],
  ['listblockedips', entries('address', 'ip')],
  ['listbannedevents', entries('event', 'id')],
  ['listwithheldgames', withheldGames],
  ['listwithheldblobs', entries('blob', 'sha256')],
  ['listchanges', ({ lists }) => lists.records()],
]);

export const METHOD_NAMES: readonly string[] = [...CHANGES.keys(), ...LISTINGS.keys(), 'acceptclock'];

/** Whether the text is something that the method applies to. */
export function isSubjectOf(method: string, text: string): boolean {
  try {
    return CHANGES.get(method)?.parse(text) !== undefined;
  } catch {
    return false;
  }
}

export interface ManagementCall {
  admin: string;
  method: string;
  params: readonly unknown[];
  nowMs: number;
}

/** Runs one NIP-86 method. A wrong call throws a `Failure` of the kind `usage`. */
export async function callMethod(parts: BackendParts, call: ManagementCall): Promise<unknown> {
  const { moderation: rules, relay, logger } = parts;
  const { admin, method, params, nowMs } = call;
  if (method === 'supportedmethods') return METHOD_NAMES;
  if (method === 'acceptclock') {
    await relay.attendance.acceptClock();
    logger('info', 'an administrator has accepted the clock', { admin });
    return true;
  }
  const listing = LISTINGS.get(method);
  if (listing) return listing(rules);
  const change = CHANGES.get(method);
  if (!change)
    throw new Failure('usage', `no method "${printable(method, 40)}"${didYouMean(method, METHOD_NAMES)}`);

  const [subject, reason = ''] = params.map((param) => param ?? undefined);
  if (typeof subject !== 'string' && typeof subject !== 'number') {
    throw new Failure('usage', `${method} takes what it applies to, and then an optional reason`);
  }
  if (typeof reason !== 'string' || reason.length > MAX_REASON_LENGTH) {
    throw new Failure('usage', `a reason is a text of at most ${MAX_REASON_LENGTH} characters`);
  }
  const { parse, obstacle, ...lists } = change;
  const value = parse(String(subject));
  const cause = await obstacle?.(value, parts);
  if (cause) throw new Failure('usage', `${method} would change nothing: ${cause}`);
  await rules.lists.apply({ admin, method, value, reason: reason.toWellFormed(), ...lists }, nowMs);
  return true;
}
