// What the write rules see of a store, and what every store derives from an event in the same way.

import { hash } from 'node:crypto';
import { type NostrEvent, tagValue } from '../../shared/nostr/event.js';
import { isIndexedTag } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { addressOf, expiryOf, retentionOf } from '../../shared/nostr/retention.js';
import type { EventHead, NewEvent, NoteView } from './event-log.js';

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
