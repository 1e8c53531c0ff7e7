import { hash } from 'node:crypto';
import { isHex64 } from '../../shared/hex.js';
import { type NostrEvent, newestFirst, tagValues } from '../../shared/nostr/event.js';
import { isIndexedTag } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { addressOf, expiryOf, isDeletable, retentionOf } from '../../shared/nostr/retention.js';
import type { AppendOutcome, EventHead, NewEvent, Quota } from './event-log.js';
import { Note } from './notes.js';

/** A store, as seen from inside one write transaction. It sees its own writes. */
export interface WriteView {
  readonly sessionKinds: ReadonlySet<number>;
  has(id: string): boolean;
  find(id: string): NostrEvent | undefined;
  /** The version of a replaceable event that is stored under an `addressKey`. */
  holderOf(key: string): NostrEvent | undefined;
  note(key: string): string | undefined;
  setNote(key: string, value: string): void;
  usedBytes(): number;
  insert(entry: NewEvent): void;
  remove(event: NostrEvent): void;
}

const INDEX_ENTRY_BYTES = 100;
const FIXED_INDEX_ENTRIES = 5;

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
  return Buffer.byteLength(json) + INDEX_ENTRY_BYTES * (FIXED_INDEX_ENTRIES + indexedTags(event).length);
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

function isCovered(view: WriteView, noteKey: string, event: NostrEvent): boolean {
  const upTo = view.note(noteKey);
  return upTo !== undefined && event.created_at <= Number(upTo);
}

function cover(view: WriteView, noteKey: string, request: NostrEvent): void {
  if (!isCovered(view, noteKey, request)) view.setNote(noteKey, String(request.created_at));
}

function wasDeleted(view: WriteView, event: NostrEvent, address: string | undefined): boolean {
  if (retentionOf(event.kind, view.sessionKinds) === 'permanent' || event.kind === Kind.vanish) return false;
  if (isCovered(view, Note.vanished + event.pubkey, event)) return true;
  if (!isDeletable(event.kind, view.sessionKinds)) return false;
  if (view.note(`${Note.deleted}${event.pubkey}/${event.id}`) !== undefined) return true;
  return address !== undefined && isCovered(view, Note.deleted + address, event);
}

// The notes outlast their targets, and bar a target that arrives after the request.
function applyDeletion(view: WriteView, request: NostrEvent): void {
  for (const id of tagValues(request, 'e').filter(isHex64)) {
    view.setNote(`${Note.deleted}${request.pubkey}/${id}`, '');
    const target = view.find(id);
    if (target?.pubkey === request.pubkey && isDeletable(target.kind, view.sessionKinds)) view.remove(target);
  }
  for (const named of tagValues(request, 'a')) {
    const [kind, pubkey, ...identifier] = named.split(':');
    if (pubkey !== request.pubkey) continue;
    const address = hash('sha256', `${kind}:${pubkey}:${identifier.join(':')}`);
    cover(view, Note.deleted + address, request);
    const target = view.holderOf(address);
    if (target && target.created_at <= request.created_at) view.remove(target);
  }
}

function continuesGame(view: WriteView, event: NostrEvent): boolean {
  if (event.kind !== Kind.ply && event.kind !== Kind.conclusion) return false;
  const sessionId = event.tags.find((tag) => tag[0] === 'e' && tag[3] === 'game_session')?.[1];
  const session = isHex64(sessionId) ? view.find(sessionId) : undefined;
  return session?.kind === Kind.gameSession && tagValues(session, 'p').includes(event.pubkey);
}

function fits(view: WriteView, entry: NewEvent, quota: Quota): boolean {
  const excess = view.usedBytes() + storageCost(entry) - quota.bytes;
  if (excess <= 0) return true;
  return excess <= quota.reserveBytes && (entry.isPublisher === true || continuesGame(view, entry.event));
}

/** Duplicates, deletion, replacement and the quota, decided once for every store and every way in. */
export function applyWrite(view: WriteView, entry: NewEvent, quota: Quota): AppendOutcome {
  const { event } = entry;
  if (view.has(event.id)) return 'duplicate';
  const address = addressKey(event, view.sessionKinds);
  if (wasDeleted(view, event, address)) return 'deleted';
  const holder = address === undefined ? undefined : view.holderOf(address);
  if (holder && newestFirst(holder, event) < 0) return 'superseded';
  if (!fits(view, entry, quota)) return 'full';

  if (holder) view.remove(holder);
  view.insert(entry);
  if (event.kind === Kind.deletion) applyDeletion(view, event);
  if (entry.vanishes) {
    cover(view, Note.vanished + event.pubkey, event);
    cover(view, Note.vanishing + event.pubkey, event);
  }
  return 'stored';
}

export function applyRemoval(view: WriteView, id: string): void {
  const event = view.find(id);
  if (event && retentionOf(event.kind, view.sessionKinds) !== 'permanent') view.remove(event);
}
