// Reads the challenges and pairings that lay down a game's terms.

import { isHex64 } from '../hex.js';
import type { Period } from '../module/abi.js';
import { FORBIDDEN_IN_CONTENT } from '../module/rule-system.js';
import { type NostrEvent, tagsNamed } from '../nostr/event.js';
import { Kind } from '../nostr/kinds.js';
import {
  decimal,
  demand,
  demandCommittedWork,
  demandNoOtherMarkers,
  demandSameTerms,
  isIdentifier,
  marked,
  onlyMarked,
  optionalValue,
  readDeadline,
  readPlayers,
  readTerms,
  readTimeControl,
  readVariants,
  type Terms,
  valueFor,
} from './tags.js';

const MAX_CHALLENGE_CODE_POINTS = 255;
const MAX_RATING_DIFFERENCE = 1000;

/** What a Direct Challenge (3420) or a Pairing (3419) lays down for a session. */
export interface Founding {
  id: string;
  kind: number;
  createdAt: number;
  terms: Terms;
  timeControl: Period[];
  /** The last second in which the session may be made. */
  deadline: number;
  players: string[];
  /** Who may sign the session: nobody, unless the `p` tags give the players as 64 lowercase hex characters. */
  founders: string[];
  /** Who has the first seat, unless that is left open. */
  first?: string;
  /** By key, where it is not left open. */
  variants: Map<string, string>;
}

/** In the `p` tags of kinds 3418 to 3420, Sashité's client takes either case, and ignores bytes after the key. */
function looseKey([, hex = '']: string[]): string | undefined {
  const isKey = hex.length >= 64 && hex.length % 2 === 0 && !/[^0-9a-f]/i.test(hex);
  return isKey ? hex.slice(0, 64).toLowerCase() : undefined;
}

/** The keys in this role. Any other `p` tag must be a timestamper's. */
function keysInRole(event: NostrEvent, role: 'opponent' | 'matchmaker' | 'player'): string[] {
  return tagsNamed(event, 'p').flatMap((tag) => {
    const key = looseKey(tag);
    demand(
      key && (tag[3] === role || tag[3] === 'timestamper'),
      'one of its p tags does not belong to its kind',
    );
    return tag[3] === role ? key : [];
  });
}

/** Whom a challenge is sent to. */
function readAddressee(event: NostrEvent, role: 'opponent' | 'matchmaker'): string {
  const [key, ...others] = keysInRole(event, role);
  demand(key && others.length === 0, `it needs exactly one p tag marked ${role}`);
  demand(key !== event.pubkey, `its signer is its own ${role}`);
  return key;
}

function demandChallengeBasics(event: NostrEvent): void {
  demandCommittedWork(event);
  demand(tagsNamed(event, 'expiration').length === 0, 'it has an expiration tag');
}

/** Reads `["variant", owner, name]`, at most one for each of `owners`. */
function readWishedVariants(event: NostrEvent, owners: readonly string[]): Map<string, string> {
  const variants = new Map<string, string>();
  for (const [, owner = '', variant, ...more] of tagsNamed(event, 'variant')) {
    const isFirstForOwner = owners.includes(owner) && !variants.has(owner);
    demand(isFirstForOwner && isIdentifier(variant) && more.length === 0, 'it has a malformed variant tag');
    variants.set(owner, variant);
  }
  return variants;
}

function readDirectChallenge(event: NostrEvent): Founding {
  demandChallengeBasics(event);
  demandNoOtherMarkers(event, 'e', ['rules', 'rematch_of', 'concluded_by']);
  const isPlainText = !FORBIDDEN_IN_CONTENT.test(event.content);
  demand(
    isPlainText && [...event.content].length <= MAX_CHALLENGE_CODE_POINTS,
    `its content is not plain text of at most ${MAX_CHALLENGE_CODE_POINTS} characters`,
  );
  const opponent = readAddressee(event, 'opponent');
  const players = [event.pubkey, opponent];
  const isTimedByPlayer = marked(event, 'p', 'timestamper').some((key) => players.includes(key));
  demand(!isTimedByPlayer, 'its timestamper is one of its players');
  const seat = optionalValue(event, 'seat');
  demand(seat === undefined || seat === 'first' || seat === 'second', 'its seat is neither first nor second');
  const variants = readWishedVariants(event, players);
  if (tagsNamed(event, 'e').length > 1) {
    onlyMarked(event, 'e', 'rematch_of');
    onlyMarked(event, 'e', 'concluded_by');
    demand(seat && variants.size === 2, 'it asks for a rematch, and leaves a seat or a variant open');
  }
  return {
    id: event.id,
    kind: event.kind,
    createdAt: event.created_at,
    terms: readTerms(event),
    timeControl: readTimeControl(event),
    deadline: readDeadline(event, 'accept_until'),
    players,
    founders: marked(event, 'p', 'opponent'),
    first: seat && (seat === 'first' ? event.pubkey : opponent),
    variants,
  };
}

function readPairing(event: NostrEvent): Founding {
  demandNoOtherMarkers(event, 'e', ['rules', 'open_challenge']);
  const entries = marked(event, 'e', 'open_challenge');
  demand(entries.length === 2 && entries[0] !== entries[1], 'it needs exactly two open challenges');
  demand(event.content === '', 'its content is not empty');
  const seated = readPlayers(event, keysInRole(event, 'player'));
  const players = [seated.first, seated.second];
  demand(!players.includes(event.pubkey), 'its matchmaker is one of its players');
  const variants = readVariants(event, seated);
  return {
    id: event.id,
    kind: event.kind,
    createdAt: event.created_at,
    terms: readTerms(event),
    timeControl: readTimeControl(event),
    deadline: readDeadline(event, 'found_until'),
    players,
    founders: marked(event, 'p', 'player').length === 2 ? players : [],
    first: seated.first,
    variants: new Map([
      [seated.first, variants.first],
      [seated.second, variants.second],
    ]),
  };
}

/** Throws `NonConforming`. The id and the signature are the caller's to check. */
export function readFounding(event: NostrEvent): Founding {
  if (event.kind === Kind.pairing) return readPairing(event);
  demand(event.kind === Kind.directChallenge, `it is kind ${event.kind}, not a challenge or a pairing`);
  return readDirectChallenge(event);
}

/** Whom the signer of an Open Challenge will play. */
type OpponentFilter =
  | { mode: 'everyone' }
  | { mode: 'following' }
  | { mode: 'rating'; maxDifference: number; authority: string; kind: number; isPerVariant: boolean };

/** What an Open Challenge (3418) asks for. */
export interface OpenChallenge {
  id: string;
  event: NostrEvent;
  player: string;
  matchmaker: string;
  terms: Terms;
  timeControl: Period[];
  /** For comparing, since long numbers are rounded when they are read. */
  timeControlText: string;
  /** The last second in which it may be paired. */
  deadline: number;
  /** By `self` and `opponent`, where it is not left open. */
  variants: Map<string, string>;
  filter: OpponentFilter;
}

function readOpponentFilter(challenge: NostrEvent): OpponentFilter {
  const mode = optionalValue(challenge, 'filter') ?? 'everyone';
  const details = tagsNamed(challenge, 'filter')[0]?.slice(2) ?? [];
  if (details.length === 0 && (mode === 'everyone' || mode === 'following')) return { mode };
  const [difference, authority, kind, scope] = details;
  demand(
    mode === 'rating' &&
      details.length === 4 &&
      decimal(difference, 'rating difference', MAX_RATING_DIFFERENCE) > 0 &&
      isHex64(authority) &&
      (kind === '3426' || kind === '3427') &&
      (scope === 'pergame' || scope === 'pervariant'),
    'it has a malformed filter tag',
  );
  return {
    mode,
    maxDifference: Number(difference),
    authority,
    kind: Number(kind),
    isPerVariant: scope === 'pervariant',
  };
}

function timeControlTextOf(event: NostrEvent): string {
  return JSON.stringify(tagsNamed(event, 'time_control'));
}

/** Throws `NonConforming`. */
export function readOpenChallenge(event: NostrEvent): OpenChallenge {
  demand(event.kind === Kind.openChallenge, `it is kind ${event.kind}`);
  demandChallengeBasics(event);
  const filter = readOpponentFilter(event);
  const namesSigner = tagsNamed(event, 'p').some((tag) => looseKey(tag) === event.pubkey);
  demand(!namesSigner, 'it names its own signer in a p tag');
  demandNoOtherMarkers(event, 'e', ['rules']);
  demand(event.content === '', 'its content is not empty');
  return {
    id: event.id,
    event,
    player: event.pubkey,
    matchmaker: readAddressee(event, 'matchmaker'),
    deadline: readDeadline(event, 'accept_until'),
    terms: readTerms(event),
    timeControl: readTimeControl(event),
    timeControlText: timeControlTextOf(event),
    variants: readWishedVariants(event, ['self', 'opponent']),
    filter,
  };
}

/**
 * Throws `NonConforming` unless this Open Challenge is a player's consent to the pairing. Whether the opponent met
 * its filter is not checked, since that rests on lists and ratings of that day.
 */
export function demandConsent(event: NostrEvent, pairing: NostrEvent): void {
  const { terms, players } = readPairing(pairing);
  const challenge = readOpenChallenge(event);
  demand(players.includes(challenge.player), 'its signer is not paired');
  demand(challenge.matchmaker === pairing.pubkey, 'it names another matchmaker');
  demand(pairing.created_at <= challenge.deadline, 'it had lapsed when it was paired');
  demandSameTerms(challenge.terms, terms, 'pairing');
  demand(challenge.timeControlText === timeControlTextOf(pairing), 'it asks for another time control');
  for (const player of players) {
    const wish = challenge.variants.get(player === challenge.player ? 'self' : 'opponent');
    demand(!wish || wish === valueFor(pairing, 'variant', player), 'it asks for another variant');
  }
}
