// A real game of the example's tic-tac-toe, for the honest players and for those who will spoil their own.
import {
  EXAMPLE_GAME,
  EXAMPLE_MOVES,
  EXAMPLE_POSITION,
  EXAMPLE_VARIANT,
  EXAMPLE_VERDICT,
  readExampleModule,
} from '../../../client/rules/example-game.js';
import type { Seat } from '../../../shared/module/abi.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import {
  draftConclusion,
  draftDirectChallenge,
  draftGameSession,
  draftPly,
  turnAfter,
} from '../../../shared/session/drafts.js';
import {
  type Account,
  account,
  mine,
  now,
  ruleSystem,
  ruleSystemTags,
  sha256,
  sign,
} from '../../../test/support/events.js';
import { UPLOADER, upload } from '../peers.js';

export type Players = Record<Seat, Account>;

export const playersNamed = (name: string): Players => ({
  first: account(`${name} 1`),
  second: account(`${name} 2`),
});

/** Uploads the module, and gives its Rule System, which is the same event each time. */
export async function exampleRules(port: number): Promise<NostrEvent> {
  const module = await readExampleModule();
  const { status } = await upload(port, module);
  if (status >= 300) throw new Error(`the module got ${status}`);
  const tags = ruleSystemTags(sha256(module), EXAMPLE_GAME);
  return ruleSystem(UPLOADER, { created_at: 1, tags });
}

/** The challenge, the session, five plies and the conclusion. Each is stamped when it is asked for, as Sashité stamps. */
export function* gameEvents(port: number, rules: string, players: Players): Generator<NostrEvent, void> {
  const timingRelay = `ws://127.0.0.1:${port}`;
  const terms = { game: EXAMPLE_GAME, rules, timingRelay, opponent: players.second.pubkey };
  const challenge = mine(
    players.first,
    draftDirectChallenge({
      ...terms,
      timeControl: [[3600, null, null]],
      seat: 'first',
      createdAt: now() + 1,
    }),
  );
  yield challenge;
  const opening = { position: EXAMPLE_POSITION, variant: EXAMPLE_VARIANT, createdAt: now() + 1 };
  const session = sign(players.second, draftGameSession(challenge, opening));
  yield session;
  for (const [index, move] of EXAMPLE_MOVES.entries()) {
    const turn = turnAfter(index);
    yield mine(players[turn.seat], draftPly(session, { ...turn, move, createdAt: now() + 1 }));
  }
  yield mine(players.first, draftConclusion(session, { verdict: EXAMPLE_VERDICT, createdAt: now() + 1 }));
}

/** The players of the game that lasts from before a bad client's work until after it. */
export const LONG_GAME_PLAYERS: Players = playersNamed('long game');
