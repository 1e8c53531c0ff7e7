// The released types of `publish`, `verify` and `replay`.
import type { NostrEvent, UnsignedEvent } from './common.js';
import type { NoVerdictReason, Ongoing, Period, Seat, Verdict } from './host.js';

export interface PublishOptions {
  module: Uint8Array;
  relays: readonly string[];
  servers?: readonly string[];
  key?: string | Uint8Array;
  label?: string;
  notes?: string;
  spec?: { digest: string; url?: string };
  source?: { url: string; commit: string };
  game?: string;
  abi?: string;
  bits?: number;
  again?: boolean;
  unsignedFor?: string;
  signedEvent?: NostrEvent;
  allowPrivate?: boolean;
  timeoutMs?: number;
  onMining?: (hashes: number, expectedHashes: number) => void;
  signal?: AbortSignal;
}

export type PublishResult =
  | (Outcome & { status: 'published' | 'already-published'; event: NostrEvent })
  | (Outcome & { status: 'unsigned'; event: MinedEvent });

export interface Outcome {
  id: string;
  game: string;
  abi: string;
  digest: string;
  urls: string[];
  warnings: string[];
}

export interface MinedEvent extends UnsignedEvent {
  id: string;
}

export declare function publish(options: PublishOptions): Promise<PublishResult>;

export interface ReplayOptions extends Omit<VerifyOptions, 'id'> {
  session: string;
  file?: string;
}

export interface VerifyOptions {
  id: string;
  relays?: readonly string[];
  publisher?: string;
  cacheDirectory?: string;
  allowPrivate?: boolean;
  timeoutMs?: number;
  signal?: AbortSignal;
}

export interface ReplayResult extends Replay {
  ruleSystem: { id: string; digest: string; publisher: string };
  source: { location: string; isTimingRelay: boolean };
}

export interface Replay {
  outcome: 'confirmed' | 'disputed' | 'unconcluded' | 'unverified' | 'not-started' | 'interrupted';
  session: GameSession;
  moves: PlayedMove[];
  verdict: Verdict | null;
  ongoing?: Ongoing & { ifConcludedBy: BySeat<Verdict | null> };
  conclusions: CheckedConclusion[];
  unplayed: PlayedMove[];
  dropped: Dropped[];
  notes: string[];
}

export interface GameSession extends Terms {
  id: string;
  players: BySeat<string>;
  variants: BySeat<string>;
  position: string;
  timeControl: Period[];
  createdAt: number;
  start: number;
}

export interface Terms {
  game: string;
  rules: string;
  timing: { relay: string } | { timestamper: string };
}

export type BySeat<T> = Record<Seat, T>;

export interface PlayedMove {
  id: string;
  seat: Seat;
  step: number;
  move: string;
  draw: boolean;
  at: number;
}

export interface CheckedConclusion {
  id: string;
  seat: Seat;
  at: number;
  claimed: Verdict;
  agrees: boolean;
  canonical: boolean;
  expected?: Verdict;
  noVerdict?: NoVerdictReason;
}

export interface Dropped {
  id: string;
  kind: number;
  reason: string;
}

export declare function replay(options: ReplayOptions): Promise<ReplayResult>;

export interface VerifyResult {
  status: 'verified' | 'non-conforming' | 'unverified';
  id: string;
  checks: { name: CheckName; outcome: 'passed' | 'failed' | 'unknown'; detail: string }[];
  passedOver: { url: string; reason: string }[];
  event?: NostrEvent;
  game?: string;
  abi?: string;
  digest?: string;
}

export type CheckName = 'event' | 'publisher' | 'tags' | 'work' | 'module' | 'abi';

export declare function verify(options: VerifyOptions): Promise<VerifyResult>;
