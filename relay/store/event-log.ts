// What an event store is to its callers: `LogReader`, `LogWriter` and `LogNotes`. Ask for the narrowest that will do.

import type { NostrEvent } from '../../shared/nostr/event.js';
import type { Filter } from '../../shared/nostr/filter.js';
import type { TimeSlices } from '../fairness/time-slices.js';
import type { WireText } from '../wire-text.js';

/** A timing store vouches for when its session events arrived; an archive holds copies from elsewhere. */
export type Role = 'timing' | 'archive';

export interface LogOptions {
  /** Fixed when the store is made (timing by default). Opening it in the other role fails. */
  role?: Role;
  /** Further kinds to keep as timed and permanent. The store remembers them for ever. */
  sessionKinds?: readonly number[];
}

/** One client. The events that share this object take effect in their order. */
export interface Sender {
  readonly address: string;
}

/** An event on its way into a store, with its sender. One object goes the whole way, and each step adds what it finds. */
export interface NewEvent {
  event: NostrEvent;
  json: string;
  /** A copy has none, and so is not held to the bounds on one sender. */
  sender?: Sender;
  /** A named publisher's event may use the quota's reserve. */
  isPublisher?: boolean;
  /** It is a request to vanish (NIP-62) from this relay. */
  vanishes?: boolean;
  /** The stored copy is known to be damaged, and this one takes its place. */
  mends?: boolean;
  /** For a ply that counts towards the bound on one step: its session and signer, and the step. */
  slot?: { player: string; step: number };
  /** For a small, well-formed move in a properly founded game: its founding and signer. */
  seat?: string;
  /** What its sender's address has had of the reserve, before this batch. */
  reserveTaken?: number;
  /** This much has been freed for it, by removing events that it deletes. */
  frees?: number;
  /** What an earlier `admit` answered, if that left it unfinished. */
  progress?: number;
}

export interface Quota {
  bytes: number;
  /** Events that are not permanent are taken only while the store holds less than this. `bytes` by default. */
  ordinaryBytes?: number;
  /** Room beyond `bytes`, for named publishers and games under way. */
  reserveBytes: number;
}

export const NO_QUOTA: Quota = { bytes: Number.POSITIVE_INFINITY, reserveBytes: 0 };

export type AppendOutcome =
  'stored' | 'duplicate' | 'superseded' | 'deleted' | 'full' | 'crowded' | 'flooded' | 'sealed' | 'moved';

export interface Written {
  /** `later` asks for the write again, with this `progress`. The first of a batch always gets further. */
  outcome: AppendOutcome | 'later';
  progress?: number;
  /** What the store has grown by, which is less than the event's cost if it replaced another. */
  addedBytes?: number;
  isFromReserve?: boolean;
}

/** What an index knows of an event: enough to screen, count and order it without reading it. */
export interface Match {
  seq: number;
  created_at: number;
  kind: number;
  /** The size of its JSON, or a little more. */
  bytes: number;
  expiresAt: number | undefined;
}

export interface EventHead extends Match {
  id: string;
}

export interface StoredEvent<Text extends string = string> {
  seq: number;
  json: Text;
}

/** Runs one transaction of a long piece of work, when its turn has come. */
export type InTurn = <T>(step: () => Promise<T>) => Promise<T>;

export interface LogWatcher {
  /** The log may have grown. Only a hint: read `since` to learn what is new. */
  grown(): void;
  ephemeral(json: string): void;
}

/** The other processes of one server. An embedded store has no other way to reach them at once. */
export interface Siblings {
  /** Passes on an ephemeral event, or without one, that the log has grown. It never rejects. */
  tell(ephemeral?: string): Promise<void>;
  listen(watcher: LogWatcher): void;
}

/** What a change of notes sees of the store. */
export interface NoteView {
  note(key: string): string | undefined;
  setNote(key: string, value: string | undefined): void;
}

export interface LogUsage {
  events: number;
  /** What counts against the quota. */
  bytes: number;
}

export interface Counters extends LogUsage {
  head: number;
}

/** `since` stops after the event that brings its answer to this size. */
export const MAX_SINCE_BYTES = 1024 * 1024;
export const MAX_PAGE_EVENTS = 256;

/**
 * Events in the order of their commits, numbered by `seq` from 1. Numbers are never reused.
 * A store that cannot answer throws; it never answers with less.
 */
export interface LogReader {
  readonly role: Role;
  readonly sessionKinds: ReadonlySet<number>;
  /** The main thread's time for readers. Their other work shares it with the scans, so that a turn has one slice. */
  readonly slices: TimeSlices;

  /** False for an event whose record is damaged. */
  has(id: string): Promise<boolean>;
  /** The number of the last commit, from any process. */
  head(): Promise<number>;
  /**
   * Pages of every match with `seq <= upTo`: newest first, ties by lowest id, each once.
   * `filter.limit` is only a hint of how much the caller will take. No transaction is held between pages.
   * Where the store shares out its time, `address` (a client's) says whose share this is.
   */
  scan(filter: Filter, upTo: number, address?: string): AsyncIterable<EventHead[]>;
  /** The same without the ids, which the embedded store would have to read from each record. */
  matches(filter: Filter, upTo: number, address?: string): AsyncIterable<Match[]>;
  /**
   * The same for a count, in any order. Matches that are not private and never expire need no screening, so the store
   * may give only their number, to `onPlain`.
   */
  tally(
    filter: Filter,
    upTo: number,
    address: string,
    onPlain: (count: number) => void,
  ): AsyncIterable<Match[]>;
  /** In the order asked, leaving out those removed meanwhile. */
  read(seqs: readonly number[], address?: string): Promise<StoredEvent[]>;
  /** The same as bytes of UTF-8, which spares the embedded store decoding them. */
  readUndecoded(seqs: readonly number[], address?: string): Promise<StoredEvent<WireText>[]>;
  /** The next events after `seq`, oldest commit first. Empty only at the end of the log. */
  since(seq: number, maxEvents: number, address?: string): Promise<StoredEvent[]>;
  /** Pages of the ids of events whose expiry is at or before `now`, less those whose kind has become permanent. */
  expired(now: number): AsyncIterable<string[]>;
  /** Returns the function that ends the watch. */
  watch(watcher: LogWatcher): () => void;
  usage(): Promise<LogUsage>;
}

/** Each change is made whole or not at all, and resolves once it is synced to disk. */
export interface LogWriter {
  /** Applies the batch in order. With senders it is a short transaction, however much their events delete or replace. */
  admit(batch: readonly NewEvent[], quota: Quota): Promise<Written[]>;
  /** `admit` for copies, of which none is ever put off. */
  append(batch: readonly NewEvent[], quota: Quota): Promise<AppendOutcome[]>;
  /** Resolves when a heavy write can begin at once. It never rejects. */
  readyForHeavyWrites(): Promise<void>;
  /** Hands an ephemeral event to every watcher of this log, on every node, without storing it. */
  broadcast(json: string): Promise<void>;
  /** Removes those of the events that are not permanent, in short transactions. Gives the bytes that it has freed. */
  remove(ids: readonly string[], inTurn?: InTurn): Promise<number>;
  /** Gives up a record that is damaged or gone. The next rebuild of the indexes clears what points at it. */
  discard(seq: number): Promise<void>;
}

/** Small durable facts kept beside the events, such as deletions and bans. Keys are ASCII, of at most 512 bytes. */
export interface LogNotes {
  /** Those whose key has this start. */
  notes(prefix: string, address?: string): AsyncIterable<[key: string, value: string]>;
  /** `undefined` removes the note. */
  setNotes(notes: ReadonlyMap<string, string | undefined>): Promise<void>;
  /** Reads and sets notes in one transaction, in its place among all writes. It may run `change` more than once. */
  changeNotes<T>(change: (view: NoteView) => T): Promise<T>;
}

export interface EventLog extends LogReader, LogWriter, LogNotes {
  /** Why this node must not vouch for arrival times just now, if its clock has drifted from the store's. */
  clockFault(): string | undefined;
  close(): Promise<void>;
}
