import type { RelayContext } from './context.js';
import type { LiveFeed } from './read/live-feed.js';
import type { ReconciliationBudget } from './read/reconciliation-budget.js';
import type { HeldBytes } from './socket/held-bytes.js';
import type { InputTurns } from './socket/input-turns.js';
import type { RelayStats } from './stats.js';
import type { StoreFaults } from './store/faults.js';
import type { Intake } from './write/pipeline.js';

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
