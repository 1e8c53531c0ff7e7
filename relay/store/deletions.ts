// Deletion (NIP-09) and vanishing (NIP-62) inside a write. The notes outlast their targets, and bar a target that
// arrives after the request.

import { hash } from 'node:crypto';
import { isHex64 } from '../../shared/hex.js';
import { type NostrEvent, tagValue } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { isDeletable, vanishes } from '../../shared/nostr/retention.js';
import { isClubEvent } from './clubs.js';
import { Note } from './notes.js';
import type { Held, WriteView, WriteWork } from './write-view.js';

/** An event's id, or the `addressKey` of one of the signer's own replaceable events. */
export type Target = { id: string } | { address: string };

function deletionKey(signer: string, id: string): string {
  return `${Note.deleted}${signer}/${id}`;
}

function isCovered(view: WriteView, noteKey: string, event: NostrEvent): boolean {
  const upTo = view.note(noteKey);
  return upTo !== undefined && event.created_at <= Number(upTo);
}

function cover(work: WriteWork, noteKey: string, request: NostrEvent): void {
  if (!isCovered(work.view, noteKey, request)) work.setNote(noteKey, String(request.created_at));
}

export function wasDeleted(view: WriteView, event: NostrEvent, address: string | undefined): boolean {
  if (!vanishes(event.kind, view.sessionKinds) || isClubEvent(view, event)) return false;
  if (isCovered(view, Note.vanished + event.pubkey, event)) return true;
  if (!isDeletable(event.kind, view.sessionKinds)) return false;
  if (view.note(deletionKey(event.pubkey, event.id)) !== undefined) return true;
  const recipient = event.kind === Kind.giftWrap ? tagValue(event, 'p') : undefined;
  if (isHex64(recipient)) return view.note(deletionKey(recipient, event.id)) !== undefined;
  return address !== undefined && isCovered(view, Note.deleted + address, event);
}

/** What one tag of a deletion request names, if anything. */
export function targetOf(request: NostrEvent, [name, value = '']: readonly string[]): Target | undefined {
  if (name === 'e') return isHex64(value) ? { id: value } : undefined;
  const [kind, pubkey] = name === 'a' ? value.split(':', 2) : [];
  if (pubkey !== request.pubkey) return undefined;
  const start = `${kind}:${pubkey}:`;
  return { address: hash('sha256', start + value.slice(start.length)) };
}

/** Whether a request reaches an event that it names by id. A gift wrap is its recipient's too (NIP-59). */
export function reaches(request: NostrEvent, held: Held, sessionKinds: ReadonlySet<number>): boolean {
  const isTheirs = held.pubkey === request.pubkey || held.recipient === request.pubkey;
  return isTheirs && isDeletable(held.kind, sessionKinds);
}

/** Goes through the request's tags, from the one at `start`, until the work is spent. Says where it stopped. */
export function applyDeletion(work: WriteWork, request: NostrEvent, start: number): number {
  const { view } = work;
  let next = start;
  for (; next < request.tags.length && !work.isSpent; next++) {
    const target = targetOf(request, request.tags[next] as string[]);
    if (!target) continue;
    const isById = 'id' in target;
    const held = isById ? work.find(target.id) : work.holderOf(target.address);
    const isReached =
      held &&
      (isById
        ? reaches(request, held, view.sessionKinds) && !isClubEvent(view, held)
        : held.created_at <= request.created_at);
    if (isReached && work.putsOff(held)) break;
    if (isById) work.setNote(deletionKey(request.pubkey, target.id), '');
    else cover(work, Note.deleted + target.address, request);
    if (isReached) view.remove(held);
  }
  return next;
}

/** `Housekeeping` erases the key's events afterwards. */
export function applyVanishing(work: WriteWork, request: NostrEvent): void {
  cover(work, Note.vanished + request.pubkey, request);
  // This one is removed again, so it is not counted.
  const pending = Note.vanishing + request.pubkey;
  if (!isCovered(work.view, pending, request)) work.view.setNote(pending, String(request.created_at));
}
