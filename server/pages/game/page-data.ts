// What the server writes into a game's page for its script.

import type { Trust } from '../../../shared/receipt/trust.js';

export interface GamePageData {
  /** What the players call themselves, by key. */
  names: Record<string, string>;
  /** The players' present ratings, by key. */
  ratings: Record<string, number | undefined>;
  /** The digest of the game's module, if the operator stands behind it. */
  ownDigest?: string;
  trust: Trust;
  nowMs: number;
}
