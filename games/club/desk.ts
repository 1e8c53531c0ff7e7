// What the parts of a club share.

import type { Signer } from '../../client/network/connection/api.js';
import type { RelayConnection } from '../../client/network/connection/connection.js';
import type { RelayClient } from '../../client/network/relay/client.js';
import type { Logger } from '../../shared/logger.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import type { VerifiedModule } from '../replay/module.js';
import type { GamePlace } from '../replay/sources.js';
import type { RatingAuthority } from './chains.js';

/** What it takes to judge a club's games, which needs no secret. */
export interface Courtroom {
  /** The relay that must have timed a game: by its address, or else as the reader's own store. */
  place: Omit<GamePlace, 'source'>;
  /** An open socket to it, for reading games and ratings. */
  reader(): Promise<RelayClient>;
  /** By the id of their Rule System. */
  modules: ReadonlyMap<string, VerifiedModule & { game: string }>;
  /** As for `replay`: if there are any, no other key's receipts count. */
  witnesses?: readonly string[];
  checkSignature: SignatureCheck;
  timeoutMs?: number;
}

export interface Desk extends Courtroom, RatingAuthority {
  connection: RelayConnection;
  signer: Signer;
  /** Where the latest ratings outlast the process. */
  directory?: string;
  logger: Logger;
}
