// The types of a connection to a relay. Whatever is named here must keep working in every later release.

import type { EventTemplate, NostrEvent } from '../../../shared/nostr/event.js';
import type { WireFilter } from '../../../shared/nostr/filter.js';
import type { SubscriptionHandlers } from '../relay/follow.js';

export type { SubscriptionHandlers };

/** The shape of NIP-07, which `window.nostr` and the signers of `nostr-tools` have. */
export interface Signer {
  getPublicKey(): string | Promise<string>;
  signEvent(template: EventTemplate): NostrEvent | Promise<NostrEvent>;
}

/** An event before it is stamped, mined and signed. */
export interface Draft {
  kind: number;
  tags?: string[][];
  content?: string;
}

/** A draft, or a function that makes it anew for each stamp. */
export type Drafting = Draft | ((createdAt: number) => Draft | Promise<Draft>);

export interface ConnectionOptions {
  /** A `ws(s)://` or `http(s)://` address. */
  relay: string;
  /** Who logs in (NIP-42), if the relay asks for that. By default, a key made for the connection. */
  signer?: Signer;
  /** This machine's time in milliseconds, to which the relay's difference is added. `Date.now` by default. */
  clock?: () => number;
}

/** One relay. It reconnects by itself until it is closed. */
export interface Connection {
  /** As `ws(s)://`, without a trailing slash. */
  readonly url: string;
  readonly isOnline: boolean;
  /** Calls `onChange` when the connection is lost or back, until the returned function is called. */
  watchOnline(onChange: (isOnline: boolean) => void): () => void;
  /** The relay's time in whole Unix seconds, as far as it is known. */
  now(): number;
  /** The key that signs the receipts of its games, if it signs any. It is read anew, and else is the last that was read. */
  timingKey(): Promise<string | undefined>;
  /** Stamps, mines, signs and sends, and resolves with the event once the relay has it. */
  publish(draft: Drafting, signer: Signer): Promise<NostrEvent>;
  /** The authentic matches, oldest first. It rejects rather than give a part. */
  query(filter: WireFilter): Promise<NostrEvent[]>;
  /** Stored and new matches, until the returned function is called. */
  subscribe(filter: WireFilter, handlers: SubscriptionHandlers): () => void;
  close(): void;
}
