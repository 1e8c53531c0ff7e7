// The released types of `rulekeep/play`.

export declare function commitSeed(seed: string): string;

export declare function createDice(seed: string, word: string): Dice;

export interface Dice {
  roll: (stream: string, index: number, sides: number) => number;
  next: (stream: string, sides: number) => number;
  readonly log: readonly Roll[];
}

export interface Roll {
  readonly stream: string;
  readonly index: number;
  readonly sides: number;
  readonly value: number;
}

export declare function randomSecret(): string;

export interface PlayError extends Error {
  readonly code: PlayErrorCode;
  readonly name: string;
}
export declare const PlayError: new (code: PlayErrorCode, message: string) => PlayError;

export type PlayErrorCode =
  | 'invalid-argument'
  | 'unknown-seat'
  | 'unknown-choice'
  | 'already-sealed'
  | 'not-all-sealed'
  | 'wrong-secret';

export declare function addSeal<Choice extends string>(
  round: Round<Choice>,
  seat: string,
  commitment: string,
): Round<Choice>;

export interface Round<Choice extends string = string> {
  readonly game: string;
  readonly number: number;
  readonly choices: readonly Choice[];
  readonly seats: readonly {
    readonly seat: string;
    readonly commitment: string | null;
  }[];
}

export declare function allSealed(round: Round): boolean;

export declare function createRound<const Choice extends string>(
  options: RoundOptions<Choice>,
): Round<Choice>;

export interface RoundOptions<Choice extends string> {
  game: string;
  seats: readonly string[];
  choices: readonly Choice[];
  number?: number;
}

export interface Forfeit {
  seat: string;
  reason: 'missing-reveal' | 'wrong-reveal' | 'unknown-choice';
}

export declare function reveal<Choice extends string>(
  round: Round<Choice>,
  secret: Reveal<Choice>,
): Reveal<Choice>;

export interface Reveal<Choice extends string = string> {
  readonly seat: string;
  readonly choice: Choice;
  readonly salt: string;
}

export interface Opened<Choice extends string = string> {
  choices: Map<string, Choice>;
  forfeits: Forfeit[];
  next: Round<Choice>;
}

export declare function openRound<Choice extends string>(
  round: Round<Choice>,
  reveals: readonly Reveal[],
): Opened<Choice>;

export interface Sealed<Choice extends string = string> {
  round: Round<Choice>;
  commitment: string;
  secret: Reveal<Choice>;
}

export interface SeatView<Choice extends string = string> {
  seat: string;
  choice: Choice | null;
  others: { seat: string; sealed: boolean }[];
}

export declare function seal<Choice extends string>(
  round: Round<Choice>,
  seat: string,
  choice: NoInfer<Choice>,
  salt?: string,
): Sealed<Choice>;

export declare function viewOf<Choice extends string>(
  round: Round<Choice>,
  seat: string,
  secret?: Reveal<Choice>,
): SeatView<Choice>;

export declare function waitingFor(round: Round): string[];

export interface Transcript {
  commitment: string;
  seed: string;
  word: string;
  log: readonly Roll[];
}

export type Verdict =
  | { ok: true; rolls: number }
  | { ok: false; fault: 'wrong-seed' | 'malformed'; message: string }
  | {
      ok: false;
      fault: 'malformed-roll' | 'wrong-value' | 'wrong-roll' | 'missing-roll' | 'extra-roll';
      position: number;
      message: string;
    };

export declare function verify(transcript: Transcript, replay?: (dice: Dice) => void): Verdict;
