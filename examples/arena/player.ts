import { type Event, generateSecretKey } from 'nostr-tools/pure';
import { commitSeed, randomSecret } from 'rulekeep/play';
import { type Content, contentOf, isHex64, OPENING, type Relay } from '../support/relay.js';
import type { Match } from './match.js';
import { answer, answersTo, GAME, withTurn } from './protocol.js';
import type { Move } from './rules.js';

const PATIENCE_SECONDS = 90;

/** The player's side of one match. Each call waits for the house; make one at a time. */
export interface Seat {
  id: string;
  commitment: string;
  begin(word: string): Promise<Match>;
  play(move: Move): Promise<Match>;
}

/** With `seed` it asks for a rematch, in which nothing is secret. */
export async function challenge(relay: Relay, house: string, seed?: string): Promise<Seat> {
  const secretKey = generateSecretKey();

  async function houseAnswer(sent: Event): Promise<Event> {
    const event = await relay.waitFor(answersTo(sent, house), PATIENCE_SECONDS * 1000);
    if (!event) throw new Error(`the house has not answered for ${PATIENCE_SECONDS} seconds`);
    return event;
  }

  const content = { game: GAME, nonce: randomSecret(), seed };
  const opening = await relay.publish(secretKey, OPENING, [['p', house]], content);
  let last = await houseAnswer(opening);
  const { commitment } = contentOf(last);
  if (!isHex64(commitment) || (seed !== undefined && commitment !== commitSeed(seed))) {
    throw new Error('the house did not commit to a seed as asked');
  }
  let match: Match;

  async function exchange(message: Content, move?: Move): Promise<Match> {
    last = await houseAnswer(await answer(relay, secretKey, last, message));
    match = withTurn(match, move, last);
    return match;
  }

  return {
    id: opening.id,
    commitment,
    begin(word: string): Promise<Match> {
      match = { commitment, word, turns: [] };
      return exchange({ word });
    },
    play: (move) => exchange({ move }, move),
  };
}
