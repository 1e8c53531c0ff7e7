// Duplicates, deletion, replacement and the quota, decided once for every store and every way in.

import { newestFirst } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { retentionOf } from '../../shared/nostr/retention.js';
import { isClubEvent } from './clubs.js';
import { applyDeletion, applyVanishing, wasDeleted } from './deletions.js';
import type { NewEvent, Quota, Sender, Written } from './event-log.js';
import { Note } from './notes.js';
import { enrolWritten } from './rolls.js';
import { drawOnReserve, fits, fullCost, isFlood, withOneMorePly } from './room.js';
import { breaksSeal, comesAfterMove } from './seals.js';
import {
  addressKey,
  type Held,
  MAX_WORK_BYTES,
  storageCost,
  type WriteView,
  WriteWork,
} from './write-view.js';

export interface Removed {
  done: number;
  freedBytes: number;
}

/** Anyone may ask to vanish, even where they may not write. So a client's request replaces its last one. */
function isSoleVanishing(write: NewEvent): boolean {
  return write.vanishes === true && write.sender !== undefined;
}

function predecessorOf(work: WriteWork, write: NewEvent, address: string | undefined): Held | undefined {
  if (address !== undefined) return work.holderOf(address);
  const id = isSoleVanishing(write) ? work.view.note(Note.vanishRequest + write.event.pubkey) : undefined;
  return id === undefined ? undefined : work.find(id);
}

/** The request is stored last, so one that a crash cuts short is no duplicate when it is sent again. */
function carryOutDeletion(work: WriteWork, write: NewEvent, addedBytes: number): Written {
  const progress = applyDeletion(work, write.event, write.progress ?? 0);
  if (progress < write.event.tags.length) return { outcome: 'later', progress };
  work.view.insert(write);
  return { outcome: 'stored', addedBytes };
}

function applyWrite(work: WriteWork, write: NewEvent, quota: Quota, takenByAddress: number): Written {
  const { view } = work;
  const { event, slot, seat } = write;
  if (view.has(event.id)) return { outcome: 'duplicate' };
  if (breaksSeal(view, write)) return { outcome: 'sealed' };
  if (comesAfterMove(view, write)) return { outcome: 'moved' };
  const address = addressKey(event, view.sessionKinds);
  if (wasDeleted(view, event, address)) {
    // A deletion that had begun leaves its notes behind.
    return {
      outcome: 'deleted',
      addedBytes: write.progress ? fullCost(write) - storageCost(write) : undefined,
    };
  }
  const touchesOthers = address !== undefined || event.kind === Kind.deletion || write.vanishes;
  if (touchesOthers && work.isSpent) return { outcome: 'later', progress: write.progress };

  const replaced = predecessorOf(work, write, address);
  if (replaced && newestFirst(replaced, event) < 0) return { outcome: 'superseded' };
  if (replaced && work.putsOff(replaced)) return { outcome: 'later' };
  const plyCount = slot && withOneMorePly(work, slot);
  if (slot && !plyCount) return { outcome: 'crowded' };
  if (write.sender && isFlood(work, write)) return { outcome: 'flooded' };

  const addedBytes = fullCost(write) - (replaced?.cost ?? 0);
  // A deletion that has begun is finished, whatever has filled the store since.
  const isFromReserve = !write.progress && !fits(work, write, addedBytes - (write.frees ?? 0), quota);
  if (isFromReserve && !(seat && drawOnReserve(work, { seat, bytes: addedBytes, takenByAddress }, quota))) {
    return { outcome: 'full' };
  }

  if (event.kind === Kind.deletion) return carryOutDeletion(work, write, addedBytes);
  if (replaced) view.remove(replaced);
  enrolWritten(view, write, view.insert(write));
  if (plyCount) work.setNote(...plyCount);
  if (write.vanishes) applyVanishing(work, event);
  if (isSoleVanishing(write)) work.setNote(Note.vanishRequest + event.pubkey, event.id);
  return { outcome: 'stored', addedBytes, isFromReserve };
}

/** The first write of a lone sender always gets further. Events that neither delete nor replace wait only for their own sender's. */
export function applyWrites(view: WriteView, batch: readonly NewEvent[], quota: Quota): Written[] {
  // Copies have no bound on their work, so none is left for later.
  const first = batch[0]?.sender;
  const isShared = batch.some(({ sender }) => sender !== first);
  const work = new WriteWork(view, first && MAX_WORK_BYTES, isShared);
  const putOff = new Set<Sender | undefined>();
  const drawn = new Map<string | undefined, number>();
  const results = batch.map((write): Written => {
    const { sender, progress, reserveTaken = 0 } = write;
    if (putOff.has(sender)) return { outcome: 'later', progress };
    const drawnBytes = drawn.get(sender?.address) ?? 0;
    const written = applyWrite(work, write, quota, reserveTaken + drawnBytes);
    if (written.outcome === 'later') putOff.add(sender);
    if (written.isFromReserve) drawn.set(sender?.address, drawnBytes + (written.addedBytes ?? 0));
    return written;
  });
  work.saveNoteBytes();
  return results;
}

/** Removes the first of the events, as many as make a short transaction, and says how many it has dealt with. */
export function applyRemovals(view: WriteView, ids: readonly string[]): Removed {
  const usedBytes = view.usedBytes();
  const work = new WriteWork(view, MAX_WORK_BYTES);
  let done = 0;
  for (; done < ids.length && !work.isSpent; done++) {
    const held = work.find(ids[done] as string);
    if (held && retentionOf(held.kind, view.sessionKinds) !== 'permanent' && !isClubEvent(view, held))
      view.remove(held);
  }
  return { done, freedBytes: usedBytes - view.usedBytes() };
}
