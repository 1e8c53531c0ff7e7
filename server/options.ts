// What a caller of `startServer` can set, and the default address.

import type { RelayIdentity } from '../relay/information.js';
import type { LogOptions } from '../relay/store/event-log.js';
import type { Logger } from '../shared/logger.js';
import type { StoreLocation } from '../storage/stores.js';
import type { Limits } from './limits.js';

export const DEFAULT_HOST = '127.0.0.1';
export const DEFAULT_PORT = 7777;

export interface ServerOptions extends StoreLocation, LogOptions {
  /** 7777 by default; 0 takes a free one. */
  port?: number;
  /** 127.0.0.1 by default. */
  host?: string;
  /** The address under which clients reach the server, where that is not the one it listens on. */
  publicUrl?: string;
  /** Addresses under which the store has timed games, beside those that it remembers. It remembers these too. */
  formerUrls?: readonly string[];
  /** The keys (hex or npub) that may upload, or `any`. Without one, uploads are closed. */
  publishers?: readonly string[];
  /** The keys that may moderate (NIP-86). */
  admins?: readonly string[];
  /** If given, only these keys, publishers, administrators and keys allowed through NIP-86 may write events. */
  writers?: readonly string[];
  /** The only kinds that may be written. */
  kinds?: readonly number[];
  /** Runs one half alone. */
  only?: 'relay' | 'blossom';
  /** `false` turns off the page on which people play. */
  play?: boolean;
  /** The key (hex or npub) of the club that pairs and rates on the pages. The store keeps its events for ever. */
  club?: string;
  /** The addresses or CIDR ranges of proxies whose `X-Forwarded-For` is believed. */
  trustProxy?: readonly string[];
  /** Lets mirroring fetch from private and loopback addresses that the operator has not named. */
  allowPrivate?: boolean;
  /** The secret key (bytes, hex or nsec) that signs receipts. It takes the place of the one that the store has made. */
  serverKey?: string | Uint8Array;
  /** Public keys (hex or npub) of this server that have leaked. Each signs its own end, and is replaced if it is in use. */
  retireKeys?: readonly string[];
  /** The addresses of up to four mirrors of this server, which NIP-11, the pages and their `nevent`s name. */
  mirroredAt?: readonly string[];
  /** What NIP-11 says of the relay. */
  identity?: RelayIdentity;
  limits?: Partial<Limits>;
  /** `wasm` passes over the system's libsecp256k1. */
  signatures?: 'auto' | 'wasm';
  /** Silent by default. */
  logger?: Logger;
}
