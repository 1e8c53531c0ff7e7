// The options of `startDev`, and the handle that it gives to a test.

import type { Limits } from '../server/limits.js';
import type { Server } from '../server/server.js';
import type { EventTemplate, NostrEvent } from '../shared/nostr/event.js';
import type { DevAccount, DevAccounts } from './accounts.js';
import type { DevClock } from './clock.js';
import type { OpponentScript } from './company/script.js';
import type { DevFaults } from './faults/faults.js';
import type { ForkOptions } from './fork.js';
import type { LogEntry } from './log/entry.js';
import type { SeededRuleSystem, SeedOptions } from './seed/seed.js';

export interface DevOptions extends SeedOptions {
  /** A free one by default. */
  port?: number;
  /** 127.0.0.1 by default. The controls answer only this machine in any case. */
  host?: string;
  /** Serves `wss://` and `https://` beside `ws://` and `http://`, on the same port. */
  tls?: boolean;
  /** Where the certificate authority is kept: `RULEKEEP_CA_DIR`, or `~/.local/share/rulekeep`, by default. */
  caDirectory?: string;
  /** Keeps events and blobs here between runs. A reset or a revert leaves it, and goes on in a throwaway. */
  data?: string;
  /** Where to write the seeded Rule Systems and modules. A throwaway directory by default. */
  cacheDirectory?: string;
  /** Copies Rule Systems and their modules from real relays before the backend answers. */
  mirror?: ForkOptions;
  /** Adds a player who accepts any challenge, plays legal moves and concludes, or does as the script says. */
  opponent?: boolean | OpponentScript;
  /** Adds a matchmaker who pairs the Open Challenges that name it. */
  matchmaker?: boolean;
  /** Adds the matchmaker, and under its key a rating authority and a puzzle validator for the seeded Rule Systems. */
  club?: boolean;
  /** Further kinds to keep as timed and permanent. */
  sessionKinds?: readonly number[];
  /** As for `serve`, but `rateLimit` is 0 by default. */
  limits?: Partial<Limits>;
  /** Sees each entry of the log as it is made. */
  onLog?: (entry: LogEntry) => void;
}

export interface Dev extends Server {
  readonly accounts: DevAccounts;
  /** The example game's Rule System, and the id of one finished game of it. */
  readonly example: SeededRuleSystem & { readonly session: string };
  /** Those of `modules`, in that order. */
  readonly ruleSystems: readonly SeededRuleSystem[];
  /** Holds `<id>.json` and `<digest>.wasm` for the example and for `ruleSystems`. */
  readonly cacheDirectory: string;
  /** With `tls`, the certificate of the authority, for `NODE_EXTRA_CA_CERTS`. */
  readonly caFile: string | undefined;
  /** With those options, their public keys. */
  readonly opponent: string | undefined;
  readonly matchmaker: string | undefined;
  readonly clock: DevClock;
  readonly faults: DevFaults;
  /** Stamps by the relay's clock, mines as far as the kind needs, and signs, as the first account by default. */
  sign(
    template: Pick<EventTemplate, 'kind'> & Partial<EventTemplate>,
    account?: DevAccount,
  ): Promise<NostrEvent>;
  /** The latest 2,000 entries and up to 1,000 older problems, or those of them after a `seq`. */
  log(after?: number): LogEntry[];
  /** Replaces the opponent's script, at once and in every game. */
  scriptOpponent(script: OpponentScript): void;
  /** Saves events, blobs, the clock and the opponent's script, and returns an id that can be reverted to any number of times. */
  snapshot(): Promise<number>;
  /** Clears the faults too, and closes every WebSocket with code 1001. */
  revert(snapshot: number): Promise<void>;
  /** As `revert`, to the seed and the machine's time. */
  reset(): Promise<void>;
  /** Cuts every client's WebSocket without a closing handshake. */
  disconnect(): void;
}
