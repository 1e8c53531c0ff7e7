import type { SetRecord } from '../shared/negentropy/set.js';
import type { NostrEvent } from '../shared/nostr/event.js';
import type { WireFilter } from '../shared/nostr/filter.js';
import type { Refusal } from '../shared/nostr/refusal.js';
import type { SignatureCheck } from '../shared/nostr/signature.js';
import type { Gap } from '../shared/receipt/gaps.js';
import type { FoundedSession } from '../shared/session/events.js';
import type { EventSource } from '../shared/session/source.js';

export type CopyAnswer = 'accepted' | 'duplicate' | Refusal;

export interface CopyOptions {
  /** The chain of origin, recorded for each session. */
  origin?: readonly string[];
  /** Players' moves and conclusions that their timing relay took. They count, whatever their work or padding. */
  areTimedPlay?: boolean;
  /** Unless they are permanent, they leave the last part of the quota to games and Rule Systems. */
  areRelated?: boolean;
}

/** What an archive knows of a game that it has copied whole and directly from its timing relay. */
export interface DirectCopy {
  /** The last second of which the copy is known to hold every event. */
  closed: number;
  /** `self` in that relay's NIP-11. The receipt records it. */
  timerKey?: string;
  /** When that relay was away, by its own receipts. */
  gaps: Gap[];
}

/** An archive's receipts. */
export interface Witness {
  /** The archive's public key. */
  key: string;
  /** Signs for the events up to `closed`, and seals the game up to them. `partial`: there are later ones. */
  sign(session: string, copy: DirectCopy): Promise<'current' | 'partial' | 'unsigned'>;
  /**
   * Stores another server's receipt, if it is authentic and true of the game as the archive holds it. One by the key that
   * the players of `game` named also seals it, since anyone who gets that relay's address can announce its key.
   */
  keep(receipt: NostrEvent, game?: FoundedSession): Promise<boolean>;
}

/** The stores that a mirror fills. Every write is durable once it resolves, and a failing store throws. */
export interface MirrorTarget {
  readonly sessionKinds: ReadonlySet<number>;
  /** Only an archive has one. */
  readonly witness?: Witness;
  checkSignature: SignatureCheck;
  has(id: string): Promise<boolean>;
  /** Every held match, newest first, ties by lowest id. */
  records(filter: WireFilter): AsyncIterable<readonly SetRecord[]>;
  events(filter: WireFilter): AsyncIterable<NostrEvent>;
  /** For the events of one game, of which it gives all or throws `Damaged`. */
  source: EventSource;
  /** Checks and keeps the events, in order. */
  copy(events: readonly NostrEvent[], options?: CopyOptions): Promise<CopyAnswer[]>;
  /** Keeps authentic events, each stage after the one before. It begins only if all fit, and stops at a refusal. */
  copyGame(stages: readonly NostrEvent[][], origin?: readonly string[]): Promise<Refusal | undefined>;
  hasModule(digest: string): Promise<boolean>;
  /** An error of `bytes` passes through. */
  keepModule(digest: string, bytes: AsyncIterable<Uint8Array>, publisher: string): Promise<'kept' | Refusal>;
}
