import type { RelayContext } from './context.js';
import type { Intake } from './intake.js';
import type { LiveFeed } from './live-feed.js';
import type { RelayStats } from './stats.js';
import type { StoreFaults } from './store-fault.js';

/** What all connections of one relay share. */
export interface RelayParts {
  context: RelayContext;
  intake: Intake;
  feed: LiveFeed;
  faults: StoreFaults;
  stats: RelayStats;
}
