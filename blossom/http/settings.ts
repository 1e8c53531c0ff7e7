// What the Blossom routes need from the server around them.

import type { IncomingMessage } from 'node:http';
import type { Clock } from '../../shared/clock.js';
import type { Logger } from '../../shared/logger.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { Refusal } from '../../shared/nostr/refusal.js';
import type { BlobLimits } from '../limits.js';
import type { BlobStore } from '../store/blob-store.js';
import type { HttpRefusal } from './refusal.js';

/** Throws a `Failure`: `usage` if the address is not allowed, `unavailable` if the origin failed. */
export type UrlFetcher = (
  url: string,
  limits: { maxBytes: number; signal: AbortSignal },
) => Promise<AsyncIterable<Uint8Array>>;

export interface BlossomSettings {
  /** The store itself enforces the quota. */
  store: BlobStore;
  limits: BlobLimits;
  clock: Clock;
  logger: Logger;
  /** The `http(s)` origin under which clients reach this server. */
  publicUrl: (request: IncomingMessage) => string;
  /** Whom a request counts against when places are shared out. The socket's address by default. */
  clientOf?: (request: IncomingMessage) => string;
  mayUpload: (pubkey: string) => Refusal | undefined;
  checkSignature: (token: NostrEvent, request: IncomingMessage) => boolean | Promise<boolean>;
  isWithheld: (sha256: string) => boolean;
  /** Told of each refusal before it is sent. */
  onRefusal?: (request: IncomingMessage, refusal: HttpRefusal) => void;
  /** Without it there is no `PUT /mirror`. */
  fetchUrl?: UrlFetcher;
}
