// The released types of `rulekeep/client`.
import type { CheckedConclusion, GameSession, PlayedMove } from '../0.1.0/client.js';
import type { EventTemplate, Failure, NostrEvent } from '../0.1.0/common.js';
import type { Description, Host, Period, PlayerClock, Seat, Verdict } from '../0.1.0/host.js';

export { Failure } from '../0.1.0/common.js';
export { ModuleError, NoAnswer } from '../0.1.0/host.js';

export declare function createClient(options: ClientOptions): Promise<Client>;
export declare function connect(options: ConnectionOptions): Promise<Connection>;
export declare function keySigner(secretKey: Uint8Array | string): Signer;

export interface Refused extends Failure {
  readonly reason: string;
}
export declare const Refused: new (reason: string) => Refused;

export interface Filter {
  ids?: string[];
  authors?: string[];
  kinds?: number[];
  since?: number;
  until?: number;
  limit?: number;
  search?: string;
  [tag: `#${string}`]: string[] | undefined;
}

export interface Signer {
  getPublicKey: () => string | Promise<string>;
  signEvent: (template: EventTemplate) => NostrEvent | Promise<NostrEvent>;
}

export interface Draft {
  kind: number;
  tags?: string[][];
  content?: string;
}

export type Drafting = Draft | ((createdAt: number) => Draft | Promise<Draft>);

export interface ConnectionOptions {
  relay: string;
  clock?: () => number;
}

export interface SubscriptionHandlers {
  onEvent?: (event: NostrEvent) => void;
  onSync?: (stored: NostrEvent[]) => void;
  onError?: (error: unknown) => void;
}

export interface Connection {
  readonly url: string;
  readonly isOnline: boolean;
  watchOnline: (onChange: (isOnline: boolean) => void) => () => void;
  now: () => number;
  publish: (draft: Drafting, signer: Signer) => Promise<NostrEvent>;
  query: (filter: Filter) => Promise<NostrEvent[]>;
  subscribe: (filter: Filter, handlers: SubscriptionHandlers) => () => void;
  close: () => void;
}

export interface ClientOptions extends ConnectionOptions {
  signer?: Signer;
  cacheDirectory?: string;
  onError?: (error: unknown) => void;
}

export interface Rules {
  readonly id: string;
  readonly game: string;
  readonly digest: string;
  readonly publisher: string;
  readonly description: Description;
  readonly host: Host;
}

export type TimeControl = readonly (readonly [
  duration: number,
  increment?: number | null,
  plies?: number | null,
])[];

export interface WaitOptions {
  lapseSeconds?: number;
  signal?: AbortSignal;
}

export interface GameTerms extends WaitOptions {
  rules: string;
  timeControl?: TimeControl;
  variant?: string;
  opponentVariant?: string;
}

export interface ChallengeOptions extends GameTerms {
  opponent: string;
  seat?: Seat;
}

export interface PoolOptions extends GameTerms {
  matchmaker: string;
}

export interface Challenge {
  readonly id: string;
  readonly challenger: string;
  readonly rules: string;
  readonly game: string;
  readonly timeControl: readonly Period[];
  readonly seat?: Seat;
  readonly variant?: string;
  readonly opponentVariant?: string;
  readonly acceptUntil: number;
  readonly rematchOf?: string;
  readonly event: NostrEvent;
}

export interface GameView {
  readonly status: 'playing' | 'over' | 'concluded';
  readonly position: string;
  readonly moves: readonly PlayedMove[];
  readonly turn: Seat | null;
  readonly isMyTurn: boolean;
  readonly legalMoves: readonly string[];
  readonly clocks: Readonly<Record<Seat, PlayerClock>> | null;
  readonly deadline: number | null;
  readonly drawOfferedBy: Seat | null;
  readonly verdict: Verdict | null;
  readonly conclusions: readonly CheckedConclusion[];
}

export interface Game {
  readonly id: string;
  readonly event: NostrEvent;
  readonly session: GameSession;
  readonly rules: Rules;
  readonly seat: Seat | null;
  readonly view: GameView;
  watch: (onView: (view: GameView) => unknown) => () => void;
  secondsLeft: (seat: Seat) => number | null;
  move: (move: string, options?: { offerDraw?: boolean }) => Promise<GameView>;
  conclude: () => Promise<GameView>;
  resign: () => Promise<GameView>;
  play: (choose: (view: GameView) => string | Promise<string>) => Promise<GameView>;
  rematch: (options?: WaitOptions) => Promise<Game>;
  close: () => void;
}

export interface Client {
  readonly pubkey: string | null;
  readonly connection: Connection;
  loadRules: (id: string) => Promise<Rules>;
  challenge: (options: ChallengeOptions) => Promise<Game>;
  enterPool: (options: PoolOptions) => Promise<Game>;
  watchChallenges: (
    onChallenge: (challenge: Challenge) => unknown,
    options?: { since?: number },
  ) => () => void;
  accept: (challenge: Pick<Challenge, 'event'>, options?: { variant?: string }) => Promise<Game>;
  openGame: (id: string) => Promise<Game>;
  watchGames: (onGame: (game: Game) => unknown, options?: { since?: number }) => () => void;
  close: () => Promise<void>;
}
