// Builds the unsigned events of a game, from its challenge on.

import type { Period, Seat, Verdict } from '../module/abi.js';
import { type EventTemplate, type NostrEvent, tagsNamed } from '../nostr/event.js';
import { Kind } from '../nostr/kinds.js';
import { readFounding } from './founding.js';
import { type BySeat, demand, otherSeat, readPlayers, SEATS } from './tags.js';

// The events of a game, in their order. All but the session still need their nonce tag, which mining adds.

/** What both kinds of challenge offer. */
export interface OfferDraft {
  game: string;
  /** The id of the Rule System event. */
  rules: string;
  timingRelay: string;
  /** The key whose receipts the signer will go by, as the timing relay announces it. */
  timingKey?: string;
  timeControl: readonly Period[];
  createdAt: number;
  /** Five minutes after `createdAt` by default. */
  acceptUntil?: number;
}

type Wishes = Readonly<Record<string, string | undefined>>;

export interface ChallengeDraft extends OfferDraft {
  /** The public key of the challenged player. */
  opponent: string;
  /** The challenger's own. Left out, the opponent chooses. */
  seat?: Seat;
  /** By public key. What is left out, the opponent chooses. */
  variants?: Wishes;
  /** The ids of the game that this follows, and of its Conclusion. */
  rematch?: { session: string; conclusion: string };
}

export interface OpenChallengeDraft extends OfferDraft {
  matchmaker: string;
  variants?: { self?: string; opponent?: string };
}

export const ACCEPT_WITHIN_SECONDS = 300;

function periodTag([duration, increment, plies]: Period): string[] {
  const values = plies === null ? [duration, increment] : [duration, increment ?? 0, plies];
  return ['time_control', ...values.filter((value) => value !== null).map(String)];
}

function playerTags(players: BySeat<string>): string[][] {
  return [
    ...SEATS.map((seat) => ['p', players[seat], '', 'player']),
    ...SEATS.map((seat) => ['seat', players[seat], seat]),
  ];
}

function timingKeyTags({ timingKey }: { timingKey?: string }): string[][] {
  return timingKey === undefined ? [] : [['timing_key', timingKey]];
}

function offerTags(draft: OfferDraft, addressee: string[]): string[][] {
  return [
    ['game', draft.game],
    ['e', draft.rules, '', 'rules'],
    ['timing_relay', draft.timingRelay],
    ...timingKeyTags(draft),
    ...draft.timeControl.map(periodTag),
    addressee,
    ['accept_until', String(draft.acceptUntil ?? draft.createdAt + ACCEPT_WITHIN_SECONDS)],
  ];
}

function variantTags(wishes: Wishes = {}): string[][] {
  return Object.entries(wishes).flatMap(([owner, variant]) => (variant ? [['variant', owner, variant]] : []));
}

/** Kind 3420, for the challenger to mine and sign. */
export function draftDirectChallenge(draft: ChallengeDraft): EventTemplate {
  const { opponent, seat, rematch } = draft;
  const tags = [
    ...offerTags(draft, ['p', opponent, '', 'opponent']),
    ...(seat ? [['seat', seat]] : []),
    ...variantTags(draft.variants),
  ];
  if (rematch)
    tags.push(['e', rematch.session, '', 'rematch_of'], ['e', rematch.conclusion, '', 'concluded_by']);
  return { kind: Kind.directChallenge, created_at: draft.createdAt, tags, content: '' };
}

/** Kind 3418, for a player who enters the pool to mine and sign. */
export function draftOpenChallenge(draft: OpenChallengeDraft): EventTemplate {
  const tags = [
    ...offerTags(draft, ['p', draft.matchmaker, '', 'matchmaker']),
    ...variantTags(draft.variants),
  ];
  return { kind: Kind.openChallenge, created_at: draft.createdAt, tags, content: '' };
}

export interface PairingDraft {
  variants: BySeat<string>;
  createdAt: number;
  foundUntil: number;
}

/** Kind 3419, for the matchmaker to sign. The two Open Challenges must have the same terms. */
export function draftPairing(challenges: BySeat<NostrEvent>, draft: PairingDraft): EventTemplate {
  const players = { first: challenges.first.pubkey, second: challenges.second.pubkey };
  const tags = [
    ...['game', 'e', 'timing_relay', 'time_control'].flatMap((name) => tagsNamed(challenges.first, name)),
    ...tagsNamed(challenges.first, 'p').filter((tag) => tag[3] === 'timestamper'),
    ...SEATS.map((seat) => ['e', challenges[seat].id, '', 'open_challenge']),
    ...playerTags(players),
    ...SEATS.map((seat) => ['variant', players[seat], draft.variants[seat]]),
    ['found_until', String(draft.foundUntil)],
  ];
  return { kind: Kind.pairing, created_at: draft.createdAt, tags, content: '' };
}

export interface SessionDraft {
  /** The initial position, from the module's `describe`. */
  position: string;
  /** For each player whose variant the founding leaves open. */
  variant: string;
  /** From the timing relay itself. A key that is copied from the founding would be the other player's word alone. */
  timingKey?: string;
  createdAt: number;
}

/** Kind 3422, for the challenged or a paired player to sign. An open first seat goes to the challenger. */
export function draftGameSession(foundingEvent: NostrEvent, draft: SessionDraft): EventTemplate {
  const founding = readFounding(foundingEvent);
  demand(founding.founders.length > 0, 'it names a player by other than 64 lowercase hex characters');
  const [one = '', other = ''] = founding.players;
  const players = founding.first === other ? { first: other, second: one } : { first: one, second: other };
  const tags = [
    ['game', founding.terms.game],
    ['e', founding.terms.rules, '', 'rules'],
    ...tagsNamed(foundingEvent, 'timing_relay'),
    ...timingKeyTags(draft),
    ...tagsNamed(foundingEvent, 'p').filter((tag) => tag[3] === 'timestamper'),
    ['e', founding.id, '', founding.kind === Kind.pairing ? 'pairing' : 'direct_challenge'],
    ...playerTags(players),
    ...founding.players.map((player) => ['variant', player, founding.variants.get(player) ?? draft.variant]),
  ];
  return { kind: Kind.gameSession, created_at: draft.createdAt, tags, content: draft.position };
}

/** Whose move it is, and its step, after this many moves of both players. */
export function turnAfter(moves: number): { seat: Seat; step: number } {
  return { seat: moves % 2 === 0 ? 'first' : 'second', step: Math.floor(moves / 2) + 1 };
}

export interface PlyDraft {
  seat: Seat;
  step: number;
  move: string;
  /** Offers a draw, which stands until the opponent moves. */
  draw?: boolean;
  createdAt: number;
}

/** Kind 3423, for the player in `seat` to mine and sign. */
export function draftPly(session: NostrEvent, draft: PlyDraft): EventTemplate {
  const tags = [
    ['e', session.id, '', 'game_session'],
    ['p', readPlayers(session)[otherSeat(draft.seat)], '', 'opponent'],
    ['step', String(draft.step)],
    ...(draft.draw ? [['draw']] : []),
  ];
  return { kind: Kind.ply, created_at: draft.createdAt, tags, content: draft.move };
}

/** Kind 3425, for either player to mine and sign. */
export function draftConclusion(
  session: NostrEvent,
  draft: { verdict: Verdict; createdAt: number },
): EventTemplate {
  const players = readPlayers(session);
  const tags = [
    ['e', session.id, '', 'game_session'],
    ...playerTags(players),
    ...SEATS.map((seat) => ['result', players[seat], String(draft.verdict.result[seat])]),
  ];
  return { kind: Kind.conclusion, created_at: draft.createdAt, tags, content: draft.verdict.status };
}
