import type { Period } from '../module/abi.js';
import { FORBIDDEN_IN_CONTENT } from '../module/rule-system.js';
import { type NostrEvent, tagsNamed } from '../nostr/event.js';
import { Kind } from '../nostr/kinds.js';
import {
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

/** What a Direct Challenge (3420) or a Pairing (3419) lays down for a session. */
export interface Founding {
  id: string;
  kind: number;
  terms: Terms;
  timeControl: Period[];
  /** The last second in which the session may be made. */
  deadline: number;
  players: string[];
  /** Who may sign the session. */
  founders: string[];
  /** Who has the first seat, unless that is left open. */
  first?: string;
  /** By key, where it is not left open. */
  variants: Map<string, string>;
}

function demandChallengeBasics(event: NostrEvent): void {
  demandCommittedWork(event);
  demand(tagsNamed(event, 'expiration').length === 0, 'it has an expiration tag');
  const namesSigner = tagsNamed(event, 'p').some((tag) => tag[1] === event.pubkey);
  demand(!namesSigner, 'it names its own signer in a p tag');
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
  demandNoOtherMarkers(event, 'p', ['opponent', 'timestamper']);
  demandNoOtherMarkers(event, 'e', ['rules', 'rematch_of', 'concluded_by']);
  const isPlainText = !FORBIDDEN_IN_CONTENT.test(event.content);
  demand(
    isPlainText && [...event.content].length <= MAX_CHALLENGE_CODE_POINTS,
    `its content is not plain text of at most ${MAX_CHALLENGE_CODE_POINTS} characters`,
  );
  const opponent = onlyMarked(event, 'p', 'opponent');
  const players = [event.pubkey, opponent];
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
    terms: readTerms(event),
    timeControl: readTimeControl(event),
    deadline: readDeadline(event, 'accept_until'),
    players,
    founders: [opponent],
    first: seat && (seat === 'first' ? event.pubkey : opponent),
    variants,
  };
}

function readPairing(event: NostrEvent): Founding {
  demandNoOtherMarkers(event, 'p', ['player', 'timestamper']);
  demandNoOtherMarkers(event, 'e', ['rules', 'open_challenge']);
  const entries = marked(event, 'e', 'open_challenge');
  demand(entries.length === 2 && entries[0] !== entries[1], 'it needs exactly two open challenges');
  demand(event.content === '', 'its content is not empty');
  const seated = readPlayers(event);
  const players = [seated.first, seated.second];
  demand(!players.includes(event.pubkey), 'its matchmaker is one of its players');
  const variants = readVariants(event, seated);
  return {
    id: event.id,
    kind: event.kind,
    terms: readTerms(event),
    timeControl: readTimeControl(event),
    deadline: readDeadline(event, 'found_until'),
    players,
    founders: players,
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

/** Throws `NonConforming` unless this Open Challenge (3418) is a player's consent to the pairing. */
export function demandConsent(challenge: NostrEvent, pairing: NostrEvent): void {
  const { terms, timeControl, players } = readPairing(pairing);
  demand(challenge.kind === Kind.openChallenge, `it is kind ${challenge.kind}`);
  demandChallengeBasics(challenge);
  demandNoOtherMarkers(challenge, 'p', ['matchmaker', 'timestamper']);
  demandNoOtherMarkers(challenge, 'e', ['rules']);
  demand(challenge.content === '', 'its content is not empty');
  demand(players.includes(challenge.pubkey), 'its signer is not paired');
  demand(onlyMarked(challenge, 'p', 'matchmaker') === pairing.pubkey, 'it names another matchmaker');
  demand(pairing.created_at <= readDeadline(challenge, 'accept_until'), 'it had lapsed when it was paired');
  demandSameTerms(readTerms(challenge), terms, 'pairing');
  const isSameControl = JSON.stringify(readTimeControl(challenge)) === JSON.stringify(timeControl);
  demand(isSameControl, 'it asks for another time control');
  const wishes = readWishedVariants(challenge, ['self', 'opponent']);
  for (const player of players) {
    const wish = wishes.get(player === challenge.pubkey ? 'self' : 'opponent');
    demand(!wish || wish === valueFor(pairing, 'variant', player), 'it asks for another variant');
  }
}
