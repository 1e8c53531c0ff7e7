import type { RelayContext } from './context.js';
import type { HeldBytes } from './held-bytes.js';
import type { InputTurns } from './input-turns.js';
import type { Intake } from './intake.js';
import type { LiveFeed } from './live-feed.js';
import type { ReconciliationBudget } from './reconciliation-budget.js';
import type { RelayStats } from './stats.js';
import type { StoreFaults } from './store-fault.js';

/** What all connections of one relay share. */
export interface RelayParts {
  context: RelayContext;
  intake: Intake;
  feed: LiveFeed;
  faults: StoreFaults;
  stats: RelayStats;
  turns: InputTurns;
  /** Input that is not yet a whole message. */
  unfinished: HeldBytes;
  /** Output that readers have not taken yet. */
  backlog: HeldBytes;
  reconciliationBudget: ReconciliationBudget;
}
