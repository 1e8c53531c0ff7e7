// The released types of `startDev`.

import type { EventTemplate, NostrEvent } from './common.js';
import type { Limits, Server } from './server.js';

export interface DevAccount {
  readonly secretKey: Uint8Array;
  readonly pubkey: string;
  readonly nsec: string;
  readonly npub: string;
}

export interface Dev extends Server {
  readonly accounts: DevAccounts;
  readonly example: SeededRuleSystem & { readonly session: string };
  readonly ruleSystems: readonly SeededRuleSystem[];
  readonly cacheDirectory: string;
  readonly caFile: string | undefined;
  readonly clock: DevClock;
  readonly faults: DevFaults;
  sign: (
    template: Pick<EventTemplate, 'kind'> & Partial<EventTemplate>,
    account?: DevAccount,
  ) => Promise<NostrEvent>;
  log: (after?: number) => LogEntry[];
  snapshot: () => Promise<number>;
  revert: (snapshot: number) => Promise<void>;
  reset: () => Promise<void>;
  disconnect: () => void;
}

export type DevAccounts = readonly [DevAccount, DevAccount, DevAccount, DevAccount];

export interface SeededRuleSystem {
  readonly id: string;
  readonly game: string;
  readonly digest: string;
}

export interface DevClock {
  readonly isFrozen: boolean;
  now: () => number;
  set: (time: number | Date) => void;
  advance: (seconds: number) => void;
  freeze: () => void;
  resume: () => void;
}

export interface DevFaults {
  add: (fault: Fault) => number;
  remove: (id: number) => void;
  clear: () => void;
  list: () => ActiveFault[];
}

export type Fault = { times?: number } & (
  | {
      type: 'delay';
      ms: number;
      on?: FaultTarget;
      filter?: WireFilter;
    }
  | { type: 'drop'; on?: FaultTarget; filter?: WireFilter }
  | {
      type: 'refuse';
      reason: string;
      on?: Exclude<FaultTarget, 'answer'>;
      filter?: WireFilter;
      status?: number;
    }
  | { type: 'withhold-ok'; filter?: WireFilter }
  | { type: 'blob-missing' | 'blob-cut-short' | 'blob-corrupt'; sha256?: string }
);

export type FaultTarget = 'publish' | 'query' | 'answer' | 'download' | 'upload';

export interface WireFilter {
  ids?: string[];
  authors?: string[];
  kinds?: number[];
  since?: number;
  until?: number;
  limit?: number;
  search?: string;
  [tag: `#${string}`]: string[] | undefined;
}

/** Open, so that a later release may add types of fault. */
export type ActiveFault = (Fault | { type: string }) & { id: number };

export interface LogEntry {
  seq: number;
  timeMs: number;
  type: 'in' | 'out' | 'http' | 'note';
  connection?: number;
  summary: string;
  frame?: string;
  refusal?: string;
  advice?: string;
  fault?: string;
}

export interface DevOptions extends SeedOptions {
  port?: number;
  host?: string;
  tls?: boolean;
  caDirectory?: string;
  data?: string;
  cacheDirectory?: string;
  mirror?: ForkOptions;
  sessionKinds?: readonly number[];
  limits?: Partial<Limits>;
  onLog?: (entry: LogEntry) => void;
}

export interface SeedOptions {
  modules?: readonly (string | Uint8Array)[];
  seed?: readonly (string | NostrEvent)[];
}

export interface ForkOptions {
  sources: readonly string[];
  from?: readonly string[];
  games?: readonly string[];
  ids?: readonly string[];
  sessions?: boolean;
  allowPrivate?: boolean;
}

export declare function startDev(options?: DevOptions): Promise<Dev>;
