// The requests that a module takes, and the answers that it gives.

/** The interface of the modules that we can run: JSON requests and responses through linear memory. */
export const KERNEL_ABI = 'sashite.sanki.kernel-abi/1';

/** The memory's minimum and maximum alike, in pages of 64 KiB. */
export const KERNEL_MEMORY_PAGES = 2048;
export const MAX_REQUEST_BYTES = 32 * 1024 * 1024;
export const MAX_RESPONSE_BYTES = 4 * 1024 * 1024;
/** Times and durations are whole seconds up to this. */
export const MAX_KERNEL_TIME = 2 ** 40 - 1;
export const MAX_KERNEL_COUNT = 2 ** 31 - 1;

export type Seat = 'first' | 'second';

/** Seconds in the bank, seconds added for each move, and the moves that end the period. */
export type Period = [duration: number, increment: number | null, plies: number | null];

interface SessionTerms {
  id: string;
  first: string;
  second: string;
  timestamper: string | null;
  position: string;
  start: number;
  time_control: Period[];
}

export interface Ply {
  id: string;
  signer: string;
  session: string;
  /** Counts the signer's own moves from 1. */
  step: number;
  draw: boolean;
  content: string;
  created_at: number;
}

interface Attestation {
  id: string;
  signer: string;
  attests: string;
  created_at: number;
}

/** What the four session operations judge. */
export interface SessionRecord {
  session: SessionTerms;
  plies: Ply[];
  attestations: Attestation[];
}

export interface Verdict {
  /** Two scores that sum to 100. */
  result: Record<Seat, number>;
  status: string;
}

export interface Conclusion extends Verdict {
  id: string;
  signer: string;
  session: string;
  created_at: number;
}

export interface PlayerClock {
  period: number;
  plies_in_period: number;
  remaining: number;
}

export const NO_VERDICT_REASONS = ['other_session', 'not_a_player', 'pending', 'before_start'] as const;
export type NoVerdictReason = (typeof NO_VERDICT_REASONS)[number];

export interface Description {
  abi: string;
  game: string;
  max_step: number;
  /** This, `parameters` and `variants` are for people. Each is empty if the module lacks it. */
  kernel: string;
  parameters: Record<string, unknown>;
  /** By name. */
  variants: Record<string, unknown>;
  /** By `<first's variant>/<second's variant>`. */
  positions: Record<string, string>;
}

export interface Applied {
  irreversible: boolean;
  position: string;
  /** `ongoing`, or how the game has ended. */
  status: string;
}

export interface Ongoing {
  /** The time from which the player to move is charged. */
  anchor: number;
  clocks: Record<Seat, PlayerClock>;
  /** The number of the next move, counting both players' from 1. */
  half_move: number;
  position: string;
}

export interface NaturalState {
  /** The plies that count, in the order of play. */
  chain: { at: number; id: string }[];
  end: { terminal: { at: number; verdict: Verdict } } | { ongoing: Ongoing };
}

type VerdictAnswer = { verdict: Verdict } | { no_verdict: NoVerdictReason };

export type CheckAnswer =
  | { conforming: Verdict }
  | { wrong: { claimed: Verdict; expected: Verdict } }
  | { no_verdict: NoVerdictReason };

export interface Canonical {
  cutoff: number;
  id: string;
  verdict: Verdict;
}

type ClockAnswer = { kind: 'flagged' } | { kind: 'continued'; clock: PlayerClock };

/** The nine operations by their names on the wire. A request is `op` and these members. */
interface Operations {
  describe: { request: Record<string, never>; response: Description };
  legal_moves: { request: { position: string }; response: { moves: string[] } };
  apply: { request: { position: string; move: string }; response: Applied };
  classify: { request: { position: string }; response: { status: string } };
  natural_state: { request: SessionRecord & { cutoff: number }; response: NaturalState };
  verdict_at: { request: SessionRecord & { invoker: Seat; cutoff: number }; response: VerdictAnswer };
  check: { request: SessionRecord & { conclusion: Conclusion }; response: CheckAnswer };
  select_conclusion: {
    request: SessionRecord & { conclusions: Conclusion[] };
    response: { canonical: Canonical | null };
  };
  clock: { request: { time_control: Period[]; clock: PlayerClock; elapsed: number }; response: ClockAnswer };
}

export type Operation = keyof Operations;
export type RequestOf<Op extends Operation> = Operations[Op]['request'];
export type ResponseOf<Op extends Operation> = Operations[Op]['response'];
