// Founds games and plays them, as an honest player would.
import { EXAMPLE_GAME, EXAMPLE_POSITION, EXAMPLE_VARIANT } from '../../../client/rules/example-game.js';
import type { Seat, Verdict } from '../../../shared/module/abi.js';
import type { EventTemplate, NostrEvent } from '../../../shared/nostr/event.js';
import {
  draftConclusion,
  draftDirectChallenge,
  draftGameSession,
  draftOpenChallenge,
  draftPairing,
  draftPly,
  type OfferDraft,
  turnAfter,
} from '../../../shared/session/drafts.js';
import { type Account, account, mine, sign } from '../../../test/support/events.js';
import type { Ok } from '../../../test/support/relay-peer.js';
import type { Random } from '../random.js';
import { RULES } from './rules.js';
import type { Stage } from './stage.js';
import { claimsIn, endOf, type Game, otherThan, SQUARES, standingOf, verdictFor } from './truth.js';

export const ENDINGS = ['line', 'fullboard', 'resignation', 'timeout'] as const;
export type Ending = (typeof ENDINGS)[number];

const MATCHMAKER: Account = account('matchmaker');

export type Terms = Pick<Game, 'story' | 'players' | 'cheat' | 'seconds' | 'namesKey'>;

export function plyOf(game: Game, index: number, move: string, createdAt: number): NostrEvent {
  const turn = turnAfter(index);
  return mine(game.players[turn.seat], draftPly(game.session, { ...turn, move, createdAt }));
}

export function claimOf(game: Game, seat: Seat, verdict: Verdict, createdAt: number): NostrEvent {
  return mine(game.players[seat], draftConclusion(game.session, { verdict, createdAt }));
}

export function sessionOf(
  founder: Account,
  founding: readonly NostrEvent[],
  createdAt: number,
  timingKey?: string,
): NostrEvent {
  const opening = { position: EXAMPLE_POSITION, variant: EXAMPLE_VARIANT, createdAt, timingKey };
  return sign(founder, draftGameSession(founding.at(-1) as NostrEvent, opening));
}

function offerOf(stage: Stage, { seconds, namesKey }: Terms, createdAt: number): OfferDraft {
  const timing = { timingRelay: stage.url, timingKey: namesKey ? stage.key : undefined };
  return { game: EXAMPLE_GAME, rules: RULES.id, ...timing, timeControl: [[seconds, null, null]], createdAt };
}

export function openChallengeOf(stage: Stage, terms: Terms, signer: Account, createdAt: number): NostrEvent {
  return mine(
    signer,
    draftOpenChallenge({ ...offerOf(stage, terms, createdAt), matchmaker: MATCHMAKER.pubkey }),
  );
}

export function pairingOf(first: NostrEvent, second: NostrEvent, createdAt: number): NostrEvent {
  const variants = { first: EXAMPLE_VARIANT, second: EXAMPLE_VARIANT };
  return sign(
    MATCHMAKER,
    draftPairing({ first, second }, { variants, createdAt, foundUntil: createdAt + 300 }),
  );
}

export async function publish(stage: Stage, make: (stamp: number) => NostrEvent): Promise<NostrEvent> {
  const { ok, message, event } = await stage.send(make);
  if (!ok) throw new Error(`an event of kind ${event.kind} was refused: ${message}`);
  return event;
}

/** The cheat signs the session, and names `timingKey` in it. */
export async function begin(
  stage: Stage,
  terms: Terms,
  founding: NostrEvent[],
  timingKey?: string,
): Promise<Game> {
  const session = await publish(stage, (at) =>
    sessionOf(terms.players[terms.cheat], founding, at, timingKey),
  );
  const game = { ...terms, founding, session, taken: [], held: [], receipts: [] };
  stage.games.push(game);
  return game;
}

export const FOUNDINGS = {
  'direct challenge': async (stage: Stage, terms: Terms): Promise<NostrEvent[]> => {
    const [seat, opponent] = [otherThan(terms.cheat), terms.players[terms.cheat].pubkey];
    const draft = (at: number): EventTemplate =>
      draftDirectChallenge({ ...offerOf(stage, terms, at), seat, opponent });
    return [await publish(stage, (at) => mine(terms.players[seat], draft(at)))];
  },
  pairing: async (stage: Stage, terms: Terms): Promise<NostrEvent[]> => {
    const first = await publish(stage, (at) => openChallengeOf(stage, terms, terms.players.first, at));
    const second = await publish(stage, (at) => openChallengeOf(stage, terms, terms.players.second, at));
    return [first, second, await publish(stage, (at) => pairingOf(first, second, at))];
  },
};

/** Sends an event of one of the two players, and puts it on record if the relay takes it. */
export async function act(stage: Stage, game: Game, make: (stamp: number) => NostrEvent): Promise<Ok> {
  const { ok, message, event } = await stage.send(make);
  if (ok && !game.taken.some(({ id }) => id === event.id)) {
    game.taken.push(event);
    game.held.push(event);
  }
  return { ok, message };
}

/** The moves of a game that ends in that way, and which the cheat does not win. */
export function scriptFor(ending: Ending, cheat: Seat, random: Random): string[] {
  for (;;) {
    const deal = random.deck(SQUARES);
    const squares: string[] = [];
    while (!endOf(squares)) squares.push(deal());
    const end = endOf(squares);
    if (end?.status === ending && end.result[cheat] <= 50) return squares;
    if (ending === 'resignation' || ending === 'timeout') return squares.slice(0, cheat === 'first' ? 2 : 3);
  }
}

/** Plays the script up to that many moves. Past its end, or after a flag has fallen, the game is concluded. */
export async function playUpTo(
  stage: Stage,
  game: Game,
  script: readonly string[],
  ending: Ending,
  upTo: number,
): Promise<void> {
  while (game.failedAt === undefined && !claimsIn(game).some(({ isTrue }) => isTrue)) {
    const { moves, end, toMove, flagAt } = standingOf(game, stage.stamp());
    const move = script[moves.length];
    const conclude = (seat: Seat) => (at: number) => claimOf(game, seat, verdictFor(game, seat, at), at);
    let make = conclude(ending === 'resignation' ? game.cheat : otherThan(game.cheat));
    if (stage.stamp() >= flagAt && !end) make = conclude(otherThan(toMove));
    else if (moves.length >= upTo) return;
    else if (move !== undefined && !end) make = (at) => plyOf(game, moves.length, move, at);
    else if (ending === 'timeout' && !end) await stage.waitUntil(flagAt);
    const { ok, message } = await act(stage, game, make);
    if (!ok) throw new Error(`a fair event was refused: ${message}; ${game.story.join(', ')}`);
  }
}
