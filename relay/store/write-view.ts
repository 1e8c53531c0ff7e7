// What the write rules see of a store, and what every store derives from an event in the same way.

import { hash } from 'node:crypto';
import { KIB } from '../../shared/limit.js';
import { type NostrEvent, tagValue } from '../../shared/nostr/event.js';
import { isIndexedTag } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { addressOf, expiryOf, retentionOf } from '../../shared/nostr/retention.js';
import type { EventHead, NewEvent, NoteView } from './event-log.js';
import { Note } from './notes.js';

/** What the rules need to know of a stored event. */
export interface Held extends Pick<NostrEvent, 'id' | 'pubkey' | 'kind' | 'created_at'> {
  /** Its `storageCost`. */
  cost: number;
  /** The first `p` tag of a gift wrap. */
  recipient?: string;
}

/** A store, as seen from inside one write transaction. It sees its own writes. */
export interface WriteView extends NoteView {
  readonly sessionKinds: ReadonlySet<number>;
  has(id: string): boolean;
  find(id: string): Held | undefined;
  /** The version of a replaceable event that is stored under an `addressKey`. */
  holderOf(key: string): Held | undefined;
  /** The sum of the stored events' costs. */
  usedBytes(): number;
  /** Gives the event's number. */
  insert(entry: NewEvent): number;
  remove(held: Held): void;
}

export const INDEX_ENTRY_BYTES = 100;
export const FIXED_INDEX_ENTRIES = 5;

/** The name and first value of each tag that a filter can ask for. */
export function indexedTags(event: NostrEvent): [name: string, value: string][] {
  const tags: [string, string][] = [];
  for (const [name, value] of event.tags) {
    if (name !== undefined && value !== undefined && isIndexedTag(name)) tags.push([name, value]);
  }
  return tags;
}

/** What an event counts against the quota: its text and its index entries, since tiny tags cost most there. */
export function storageCost({ event, json }: NewEvent): number {
  let entries = FIXED_INDEX_ENTRIES;
  for (const tag of event.tags) if (tag.length > 1 && isIndexedTag(tag[0] as string)) entries++;
  return Buffer.byteLength(json) + INDEX_ENTRY_BYTES * entries;
}

export function headFor(
  { event, json }: NewEvent,
  seq: number,
  sessionKinds: ReadonlySet<number>,
): EventHead {
  const { id, created_at, kind } = event;
  return {
    seq,
    id,
    created_at,
    kind,
    bytes: Buffer.byteLength(json),
    expiresAt: expiryOf(event, sessionKinds),
  };
}

/** Addresses have any length, so stores know them by digest. Other events have none. */
export function addressKey(event: NostrEvent, sessionKinds: ReadonlySet<number>): string | undefined {
  return retentionOf(event.kind, sessionKinds) === 'replaceable'
    ? hash('sha256', addressOf(event))
    : undefined;
}

export function heldOf(entry: NewEvent): Held {
  const { id, pubkey, kind, created_at } = entry.event;
  const recipient = kind === Kind.giftWrap ? tagValue(entry.event, 'p') : undefined;
  return { id, pubkey, kind, created_at, cost: storageCost(entry), recipient };
}

/** What a note counts against the quota and against its sender. */
export const NOTE_COST = 250;

/** How much a short transaction may look up and remove, in the bytes of `storageCost`. */
export const MAX_WORK_BYTES: number = 128 * KIB;
/** Of the work of finding and removing a large event. */
const LOOK_UP_SHARE: number = 1 / 16;

/**
 * One transaction's view, with a tally of its work. What an event deletes or replaces can be far larger than the event,
 * so the rules ask `isSpent` before they look at another stored one.
 */
export class WriteWork {
  private workBytes: number = 0;
  private noteBytes: number;

  constructor(
    readonly view: WriteView,
    private readonly maxBytes: number = Number.POSITIVE_INFINITY,
    /** Several senders wait for this transaction. */
    private readonly isShared: boolean = false,
  ) {
    this.noteBytes = Number(view.note(Note.noteBytes) ?? 0);
  }

  get isSpent(): boolean {
    return this.workBytes >= this.maxBytes;
  }

  /** Whether a removal is so long that it waits for a transaction without other senders. It then counts as its look-up. */
  putsOff({ cost }: Held): boolean {
    if (!this.isShared || cost <= this.maxBytes) return false;
    this.workBytes -= cost * (1 - LOOK_UP_SHARE);
    return true;
  }

  /** All that counts against the quota. */
  get usedBytes(): number {
    return this.view.usedBytes() + this.noteBytes;
  }

  find(id: string): Held | undefined {
    return this.count(this.view.find(id));
  }

  holderOf(address: string): Held | undefined {
    return this.count(this.view.holderOf(address));
  }

  /** Notes outlast the events that cause them, so they are counted apart. */
  setNote(key: string, value: string): void {
    const before = this.view.note(key);
    if (before === value) return;
    this.view.setNote(key, value);
    if (before === undefined) this.noteBytes += NOTE_COST;
  }

  /** Ends the transaction's work. */
  saveNoteBytes(): void {
    const total = String(this.noteBytes);
    if (total !== (this.view.note(Note.noteBytes) ?? '0')) this.view.setNote(Note.noteBytes, total);
  }

  private count(held: Held | undefined): Held | undefined {
    this.workBytes += held?.cost ?? NOTE_COST;
    return held;
  }
}
