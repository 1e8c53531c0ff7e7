// The released types of `openHost`.
import type { Failure } from './common.js';

export interface Host {
  abi: () => Promise<string>;
  describe: () => Promise<ResponseOf<'describe'>>;
  legalMoves: Method<'legal_moves'>;
  apply: Method<'apply'>;
  classify: Method<'classify'>;
  naturalState: Method<'natural_state'>;
  verdictAt: Method<'verdict_at'>;
  check: Method<'check'>;
  selectConclusion: Method<'select_conclusion'>;
  clock: Method<'clock'>;
  close: () => Promise<void>;
}

export type ResponseOf<Op extends Operation> = Operations[Op]['response'];

export type Operation = keyof Operations;

export interface Operations {
  describe: {
    request: Record<string, never>;
    response: Description;
  };
  legal_moves: {
    request: { position: string };
    response: { moves: string[] };
  };
  apply: {
    request: { position: string; move: string };
    response: Applied;
  };
  classify: {
    request: { position: string };
    response: { status: string };
  };
  natural_state: {
    request: SessionRecord & { cutoff: number };
    response: NaturalState;
  };
  verdict_at: {
    request: SessionRecord & { invoker: Seat; cutoff: number };
    response: VerdictAnswer;
  };
  check: {
    request: SessionRecord & { conclusion: Conclusion };
    response: CheckAnswer;
  };
  select_conclusion: {
    request: SessionRecord & { conclusions: Conclusion[] };
    response: { canonical: Canonical | null };
  };
  clock: {
    request: { time_control: Period[]; clock: PlayerClock; elapsed: number };
    response: ClockAnswer;
  };
}

export interface Description {
  abi: string;
  game: string;
  kernel: string;
  max_step: number;
  parameters: Record<string, unknown>;
  variants: Record<string, unknown>;
  positions: Record<string, string>;
}

export interface Applied {
  irreversible: boolean;
  position: string;
  status: string;
}

export interface SessionRecord {
  session: SessionTerms;
  plies: Ply[];
  attestations: Attestation[];
}

export interface SessionTerms {
  id: string;
  first: string;
  second: string;
  timestamper: string | null;
  position: string;
  start: number;
  time_control: Period[];
}

export type Period = [duration: number, increment: number | null, plies: number | null];

export interface Ply {
  id: string;
  signer: string;
  session: string;
  step: number;
  draw: boolean;
  content: string;
  created_at: number;
}

export interface Attestation {
  id: string;
  signer: string;
  attests: string;
  created_at: number;
}

export interface NaturalState {
  chain: { at: number; id: string }[];
  end: { terminal: { at: number; verdict: Verdict } } | { ongoing: Ongoing };
}

export interface Verdict {
  result: Record<Seat, number>;
  status: string;
}

export type Seat = 'first' | 'second';

export interface Ongoing {
  anchor: number;
  clocks: Record<Seat, PlayerClock>;
  half_move: number;
  position: string;
}

export interface PlayerClock {
  period: number;
  plies_in_period: number;
  remaining: number;
}

export type VerdictAnswer = { verdict: Verdict } | { no_verdict: NoVerdictReason };

export type NoVerdictReason = 'other_session' | 'not_a_player' | 'pending' | 'before_start';

export interface Conclusion extends Verdict {
  id: string;
  signer: string;
  session: string;
  created_at: number;
}

export type CheckAnswer =
  | { conforming: Verdict }
  | { wrong: { claimed: Verdict; expected: Verdict } }
  | { no_verdict: NoVerdictReason };

export interface Canonical {
  cutoff: number;
  id: string;
  verdict: Verdict;
}

export type ClockAnswer = { kind: 'flagged' } | { kind: 'continued'; clock: PlayerClock };

export type Method<Op extends Operation> = (request: RequestOf<Op>) => Promise<ResponseOf<Op>>;

export type RequestOf<Op extends Operation> = Operations[Op]['request'];

export interface HostOptions {
  timeoutMs?: number;
}

export interface ModuleError extends Failure {
  readonly code: string;
  readonly detail: string;
  readonly name: string;
}
export declare const ModuleError: new (code: string, detail: string) => ModuleError;

export interface NoAnswer extends Failure {
  readonly reason: string;
  readonly name: string;
}
export declare const NoAnswer: new (reason: string) => NoAnswer;

export declare function openHost(bytes: Uint8Array, options?: HostOptions): Promise<Host>;
