// The types of `rulekeep/client`. Whatever is named here must keep working in every later release.

import type { Puzzle } from '../../shared/club/composition.js';
import type { Description, Period, PlayerClock, Seat, Verdict } from '../../shared/module/abi.js';
import type { Host } from '../../shared/module/host.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { CheckedConclusion, PlayedMove } from '../../shared/session/replay.js';
import type { GameSession } from '../../shared/session/session.js';
import type { Connection, ConnectionOptions, Signer } from '../network/connection/api.js';

export interface ClientOptions extends ConnectionOptions {
  /** Left out by a spectator. It also logs in, if the relay asks for that. */
  signer?: Signer;
  /** In Node, where Rule Systems and modules are kept between runs. A browser uses its Cache Storage. */
  cacheDirectory?: string;
  /** Gets what goes wrong in the background and in watchers. `console.error` by default. */
  onError?: (error: unknown) => void;
}

/** A Rule System whose signature, digest, ABI and game are verified, with its module running. */
export interface Rules {
  /** The id of the kind 3417 event. */
  readonly id: string;
  readonly game: string;
  /** The SHA-256 of the module. */
  readonly digest: string;
  readonly publisher: string;
  readonly description: Description;
  readonly host: Host;
}

/** Periods of seconds in the bank, seconds added for each move, and the moves that end the period. */
export type TimeControl = readonly (readonly [
  duration: number,
  increment?: number | null,
  plies?: number | null,
])[];

export interface WaitOptions {
  /** How long the offer stands. 300 seconds by default. */
  lapseSeconds?: number;
  /** Aborting ends the wait. The offer stands until it lapses, since nothing can take it back. */
  signal?: AbortSignal;
}

export interface GameTerms extends WaitOptions {
  /** The id of a Rule System, as hex, `note` or `nevent`. */
  rules: string;
  /** `[[300, 3]]` by default. */
  timeControl?: TimeControl;
  /** Your own. What is left out, the other side chooses. */
  variant?: string;
  opponentVariant?: string;
}

export interface ChallengeOptions extends GameTerms {
  /** A public key, as hex or `npub`. */
  opponent: string;
  /** Your own. */
  seat?: Seat;
}

export interface PoolOptions extends GameTerms {
  /** A public key, as hex or `npub`. */
  matchmaker: string;
}

/** A Direct Challenge, as the challenged player sees it. A seat or a variant that is absent is left open. */
export interface Challenge {
  readonly id: string;
  readonly challenger: string;
  readonly rules: string;
  readonly game: string;
  readonly timeControl: readonly Period[];
  /** Your own. */
  readonly seat?: Seat;
  /** Your own. */
  readonly variant?: string;
  readonly opponentVariant?: string;
  readonly acceptUntil: number;
  /** The id of the game that the challenger says this follows. */
  readonly rematchOf?: string;
  readonly event: NostrEvent;
}

/** A game at one moment, as its module answers. A view never changes; the game gets a new one. */
export interface GameView {
  /** `over` once the board or a clock has decided, and `concluded` once a true Conclusion is on the relay. */
  readonly status: 'playing' | 'over' | 'concluded';
  readonly position: string;
  /** The plies that count, in the order of play. */
  readonly moves: readonly PlayedMove[];
  /** Null unless playing, as are `clocks`, `deadline` and `allowances`. */
  readonly turn: Seat | null;
  readonly isMyTurn: boolean;
  /** Of the player to move. */
  readonly legalMoves: readonly string[];
  /** As they stood when this turn began. `secondsLeft` counts down. */
  readonly clocks: Readonly<Record<Seat, PlayerClock>> | null;
  /** The last second, by the relay's clock, in which the player to move can move. */
  readonly deadline: number | null;
  /** The seconds that each player can take over one move, whatever the time control. The turn began that long before `deadline`. */
  readonly allowances: Readonly<Record<Seat, number>> | null;
  /** Whose offer stands. The other player takes it with `conclude`. */
  readonly drawOfferedBy: Seat | null;
  /** Null while playing, until a `stale` view has caught up, and while an ending could still turn into another result. */
  readonly verdict: Verdict | null;
  /** Each claim so far, true or false. */
  readonly conclusions: readonly CheckedConclusion[];
  /** Unless `live`, events may be missing. It is `stale` while the relay is slow or refuses, and `stopped` for good. */
  readonly connection: 'live' | 'stale' | 'offline' | 'stopped';
  /** Why it is not `live`, in one line. */
  readonly trouble: string | null;
  /** What a player should know of the game's terms. */
  readonly warnings: readonly string[];
}

export interface Game {
  /** The id of the Game Session. It changes if an earlier session of the same founding turns up. */
  readonly id: string;
  /** The Game Session (kind 3422), and what it says. */
  readonly event: NostrEvent;
  readonly session: GameSession;
  readonly rules: Rules;
  /** Null for a spectator. */
  readonly seat: Seat | null;
  readonly view: GameView;
  /** Calls `onView` now and with each new view, until the returned function is called. */
  watch(onView: (view: GameView) => unknown): () => void;
  /** Until that player would lose on time, counted down by the relay's clock. Null unless playing. */
  secondsLeft(seat: Seat): number | null;
  /** One of `view.legalMoves`, in your turn. It is sent until the relay has it, or says that it is too late. */
  move(move: string, options?: { offerDraw?: boolean }): Promise<GameView>;
  /** Publishes the module's verdict on a game that is over, or takes a draw that is offered. Never resigns. */
  conclude(): Promise<GameView>;
  /** Publishes the module's verdict in any case: your resignation, unless it finds another. */
  resign(): Promise<GameView>;
  /** Asks `choose` in each of your turns, tries again after faults, and concludes. Gives the view once it is final. */
  play(choose: (view: GameView) => string | Promise<string>): Promise<GameView>;
  /** Accepts the opponent's wish for a rematch, or else asks for one, with the seats swapped. */
  rematch(options?: WaitOptions): Promise<Game>;
  /** Stops following. A concluded game does so by itself. */
  close(): void;
}

export interface Client {
  /** Null without a signer. */
  readonly pubkey: string | null;
  readonly connection: Connection;
  loadRules(id: string): Promise<Rules>;
  /** Resolves when the opponent accepts, and rejects when the challenge lapses. */
  challenge(options: ChallengeOptions): Promise<Game>;
  /** Resolves when the matchmaker has found an opponent, and rejects when the entry lapses. */
  enterPool(options: PoolOptions): Promise<Game>;
  /** Each challenge to you that is open, now or later. `since` is 30 days ago by default. */
  watchChallenges(onChallenge: (challenge: Challenge) => unknown, options?: { since?: number }): () => void;
  /** `variant` fills what the challenge leaves open. Accepting twice gives the same game. */
  accept(challenge: Pick<Challenge, 'event'>, options?: { variant?: string }): Promise<Game>;
  /** Any game, by its session's id. While a game is open, the client has one object for it. */
  openGame(id: string): Promise<Game>;
  /** Each of your games that is not concluded, now or later. `since` is 30 days ago by default. */
  watchGames(onGame: (game: Game) => unknown, options?: { since?: number }): () => void;
  /** Publishes a Composition (kind 3440). Its validator answers with a kind 3441 that names it in an `e` tag. */
  compose(puzzle: Puzzle): Promise<NostrEvent>;
  close(): Promise<void>;
}
