/** What the server writes into a game's page for its script. The moves and the verdict rest on none of it. */
export interface GamePageData {
  /** What the players call themselves, by key. */
  names: Record<string, string>;
  /** The digest of the game's module, if the operator stands behind it. */
  ownDigest?: string;
  isTimedHere: boolean;
  /** The key of this server's receipts, if it is the game's timing relay. */
  relayKey?: string;
  nowMs: number;
}
