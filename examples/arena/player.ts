// The player's side of a match. It keeps nothing: all that has happened is read from the relay.

import type { Connection, NostrEvent, Signer } from 'rulekeep/client';
import { randomSecret } from 'rulekeep/play';
import { draft, OPENING, waitFor } from '../support/events.js';
import { type Due, type Finding, followMatch, type Opening } from './audit.js';
import { checkMatch, type Match } from './match.js';
import { answerOnce, GAME } from './protocol.js';
import { keepTrying, type OnTrouble } from './retry.js';
import type { Arena, Move } from './rules.js';

export interface Player {
  signer: Signer;
  word(): Promise<string>;
  move(arena: Arena): Promise<Move>;
  /** The relay holds nothing further, and the match waits for `due.side`. */
  onDue?(due: Due): void;
  onTrouble: OnTrouble;
  /** Runs each send, for a player who has to keep it apart from other sends under the same key. */
  sendAlone?(send: () => Promise<NostrEvent>): Promise<NostrEvent>;
}

/** Gives the id of a new match. With `seed` it asks for a rematch, in which nothing is secret. */
export async function challenge(
  relay: Connection,
  signer: Signer,
  house: string,
  seed?: string,
): Promise<string> {
  const content = { game: GAME, nonce: randomSecret(), seed };
  return (await relay.publish(draft(OPENING, [['p', house]], content), signer)).id;
}

/** Plays from wherever the match stands, until it is over or a side has broken the rules. */
export function play(
  relay: Connection,
  opening: Opening,
  player: Player,
): Promise<{ finding: Finding; match?: Match }> {
  const { signer, onTrouble, sendAlone = (send) => send() } = player;
  return followMatch(opening, async (due) => {
    const stored = await keepTrying(() => relay.query(due.filter), onTrouble);
    if (stored.length > 0) return stored;
    const check = due.match?.turns.length ? checkMatch(due.match) : undefined;
    if (check?.fault) return [];
    player.onDue?.(due);
    if (due.side === 'house') {
      const event = await keepTrying(() => waitFor(relay, due.filter), onTrouble);
      return event ? [event] : [];
    }
    const content = check ? { move: await player.move(check.arena) } : { word: await player.word() };
    return [await sendAlone(() => answerOnce(relay, signer, due.previous, content, onTrouble))];
  });
}
