// A round in which every seat commits to a choice before any is revealed.

import { bytesToHex } from '@noble/hashes/utils.js';
import { isHex64 } from '../shared/hex.js';
import {
  hashFields,
  isFieldText,
  randomSecret,
  requireBytes32,
  requireText,
  requireWhole,
} from './fields.js';
import { PlayError, quoted } from './play-error.js';

const MAX_SEATS = 1024;
const MAX_CHOICES = 65_536;

export interface RoundOptions<Choice extends string> {
  /** Names this one match and no other, such as the id of the event that began it. */
  game: string;
  seats: readonly string[];
  choices: readonly Choice[];
  /** 0 unless given. */
  number?: number;
}

/** Public, plain JSON data, the same for every seat and spectator. No function changes it in place. */
export interface Round<Choice extends string = string> {
  readonly game: string;
  readonly number: number;
  readonly choices: readonly Choice[];
  readonly seats: readonly { readonly seat: string; readonly commitment: string | null }[];
}

/** What opens a commitment. It is the seat's secret until all have sealed. */
export interface Reveal<Choice extends string = string> {
  readonly seat: string;
  readonly choice: Choice;
  readonly salt: string;
}

export interface Sealed<Choice extends string = string> {
  round: Round<Choice>;
  /** To publish. */
  commitment: string;
  /** To store before the commitment is published: a seat that loses it forfeits. */
  secret: Reveal<Choice>;
}

export interface SeatView<Choice extends string = string> {
  seat: string;
  /** Null until the seat has sealed. */
  choice: Choice | null;
  others: { seat: string; sealed: boolean }[];
}

export interface Forfeit {
  seat: string;
  reason: 'missing-reveal' | 'wrong-reveal' | 'unknown-choice';
}

export interface Opened<Choice extends string = string> {
  /** By seat, for each seat that does not forfeit. */
  choices: Map<string, Choice>;
  forfeits: Forfeit[];
  /** The following round, with no seals. */
  next: Round<Choice>;
}

function requireNames(noun: string, names: readonly string[], max: number): void {
  if (!Array.isArray(names) || names.length === 0 || names.length > max) {
    throw new PlayError('invalid-argument', `a round needs a list of 1 to ${max} ${noun}s`);
  }
  const seen = new Set<string>();
  for (const name of names) {
    if (seen.has(requireText(`a ${noun}`, name))) {
      throw new PlayError('invalid-argument', `the ${noun} ${quoted(name)} is listed twice`);
    }
    seen.add(name);
  }
}

export function createRound<const Choice extends string>(options: RoundOptions<Choice>): Round<Choice> {
  requireNames('seat', options.seats, MAX_SEATS);
  requireNames('choice', options.choices, MAX_CHOICES);
  return {
    game: requireText('the game', options.game),
    number: requireWhole('the round number', options.number ?? 0, 0),
    choices: [...options.choices],
    seats: options.seats.map((seat) => ({ seat, commitment: null })),
  };
}

function commitmentOf(round: Round, { seat, choice, salt }: Reveal): string {
  const saltBytes = requireBytes32('the salt', salt);
  return bytesToHex(hashFields(['rulekeep/seal/1', round.game, round.number, seat, choice, saltBytes]));
}

function commitmentAt(round: Round, seat: string): string | null {
  const entry = round.seats.find((candidate) => candidate.seat === seat);
  if (!entry) throw new PlayError('unknown-seat', `${quoted(seat)} has no seat in round ${round.number}`);
  return entry.commitment;
}

function opens(round: Round, reveal: Reveal, commitment: string | null): boolean {
  return isFieldText(reveal.choice) && isHex64(reveal.salt) && commitmentOf(round, reveal) === commitment;
}

/**
 * Records another seat's commitment. One that copies an opponent's is taken like any other, since refusing
 * the later of the two could lock out its true author. The copy can never be opened.
 */
export function addSeal<Choice extends string>(
  round: Round<Choice>,
  seat: string,
  commitment: string,
): Round<Choice> {
  if (commitmentAt(round, seat) !== null) {
    throw new PlayError('already-sealed', `${quoted(seat)} has already sealed in round ${round.number}`);
  }
  requireBytes32('a commitment', commitment);
  return {
    ...round,
    seats: round.seats.map((entry) => (entry.seat === seat ? { seat, commitment } : entry)),
  };
}

/** Seals one's own choice. Give `salt` only to reproduce a commitment: a guessable salt hides nothing. */
export function seal<Choice extends string>(
  round: Round<Choice>,
  seat: string,
  choice: NoInfer<Choice>,
  salt: string = randomSecret(),
): Sealed<Choice> {
  commitmentAt(round, seat);
  if (!round.choices.includes(choice)) {
    throw new PlayError('unknown-choice', `${quoted(choice)} is not a choice in round ${round.number}`);
  }
  const secret = { seat, choice, salt };
  const commitment = commitmentOf(round, secret);
  return { round: addSeal(round, seat, commitment), commitment, secret };
}

/** The seats that have yet to seal, in the round's order. */
export function waitingFor(round: Round): string[] {
  return round.seats.filter(({ commitment }) => commitment === null).map(({ seat }) => seat);
}

export function allSealed(round: Round): boolean {
  return waitingFor(round).length === 0;
}

function requireAllSealed(round: Round): void {
  if (allSealed(round)) return;
  const names = waitingFor(round).map(quoted).join(', ');
  throw new PlayError('not-all-sealed', `round ${round.number} is still waiting for ${names}`);
}

function requireSecret(round: Round, seat: string, secret: Reveal | undefined): void {
  if (secret?.seat === seat && opens(round, secret, commitmentAt(round, seat))) return;
  throw new PlayError('wrong-secret', `that is not the secret of ${quoted(seat)} in round ${round.number}`);
}

/** What one seat knows. Once it has sealed, its `secret` is needed: the round itself holds no choice. */
export function viewOf<Choice extends string>(
  round: Round<Choice>,
  seat: string,
  secret?: Reveal<Choice>,
): SeatView<Choice> {
  if (commitmentAt(round, seat) !== null || secret) requireSecret(round, seat, secret);
  const others = round.seats
    .filter((entry) => entry.seat !== seat)
    .map((entry) => ({ seat: entry.seat, sealed: entry.commitment !== null }));
  return { seat, choice: secret?.choice ?? null, others };
}

/** Hands the secret back for publishing, but only when that is safe and it opens this round's seal. */
export function reveal<Choice extends string>(round: Round<Choice>, secret: Reveal<Choice>): Reveal<Choice> {
  requireAllSealed(round);
  requireSecret(round, secret.seat, secret);
  return { seat: secret.seat, choice: secret.choice, salt: secret.salt };
}

/**
 * Judges reveals as they came from the network, in any order. One that opens a seat's commitment counts
 * whatever else is in the list, so nobody can make a seat forfeit by adding a false one.
 */
export function openRound<Choice extends string>(
  round: Round<Choice>,
  reveals: readonly Reveal[],
): Opened<Choice> {
  requireAllSealed(round);
  const choices = new Map<string, Choice>();
  const forfeits: Forfeit[] = [];
  for (const { seat, commitment } of round.seats) {
    const offered = reveals.filter((candidate) => candidate?.seat === seat);
    const opening = offered.find((candidate) => opens(round, candidate, commitment));
    const choice = round.choices.find((allowed) => allowed === opening?.choice);
    if (choice !== undefined) choices.set(seat, choice);
    else if (opening) forfeits.push({ seat, reason: 'unknown-choice' });
    else forfeits.push({ seat, reason: offered.length > 0 ? 'wrong-reveal' : 'missing-reveal' });
  }
  const seats = round.seats.map(({ seat }) => ({ seat, commitment: null }));
  return { choices, forfeits, next: { ...round, number: round.number + 1, seats } };
}
