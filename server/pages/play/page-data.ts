// What the server tells the play page's script.

export interface PlayPageData {
  /** The path that every link starts with; mostly empty. */
  base: string;
  /** Where players must come, if the operator has named an address. */
  publicOrigin?: string;
  /** Whether the relay knows the visitor's address as its own, and so signs receipts for games that name it. */
  isOwnAddress: boolean;
  /** Only listed keys may write. */
  isClosed: boolean;
  /** The operator's. Their modules run unasked. */
  ruleSystems: readonly { id: string; label: string }[];
  /** The key of the club that pairs and rates. */
  club?: string;
  /** The Rule Systems that it serves, if it has said so. Another matchmaker does not, and pairs under any. */
  clubRules?: readonly string[];
  /** The key of the opponent of `dev`. */
  opponent?: string;
}
