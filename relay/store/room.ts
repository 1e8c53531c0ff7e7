// Who may have the store's room. Ordinary events stop first, then Rule Systems and new games. What is left, the
// reserve, is for named publishers and for the moves of games under way.

import { KIB, MIB } from '../../shared/limit.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { retentionOf } from '../../shared/nostr/retention.js';
import type { RelayLimits } from '../limits.js';
import { isClubEvent } from './clubs.js';
import type { LogNotes, LogReader, NewEvent, Quota } from './event-log.js';
import { Note, readNote } from './notes.js';
import { countBeside } from './rolls.js';
import { NOTE_COST, storageCost, type WriteWork } from './write-view.js';

/** As many as a module must be able to answer for. */
export const MAX_PLIES_PER_STEP = 32;
/**
 * A receipt covers at most 20,000 events of a player, so no flood keeps a conclusion out of it.
 * The longest session that a module must answer for has 9,600 plies of each player.
 */
export const MAX_SESSIONS_PER_SIGNER = 100;
export const MAX_PLAY_PER_SIGNER = 19_900;
export const FLOODED: Refusal = new Refusal(
  'blocked',
  `a key may send at most ${MAX_PLAY_PER_SIGNER} plies and conclusions for one game, and ${MAX_SESSIONS_PER_SIGNER} sessions for one founding`,
);
/** The 300 moves of a player, each sent four times. */
const MAX_RESERVE_PER_SEAT: number = 2 * MIB;
/** Above the cost of any move without padding. */
export const MAX_PLAIN_MOVE_BYTES: number = 4 * KIB;
/** No seat and no address gets more than this part of what is left, so a few of them cannot drain the reserve. */
const RESERVE_SHARE = 1 / 4;
const STEPS_PER_NOTE = 64;
const NO_PLIES: number = '0'.charCodeAt(0);
/** Who has vanished, and with which request. */
const VANISHING_NOTES = 2;

/** The most that storing the event can add, with the notes that it causes. */
export function fullCost(entry: NewEvent): number {
  const { kind, tags } = entry.event;
  const deleted = kind === Kind.deletion ? tags.filter(([name]) => name === 'e' || name === 'a').length : 0;
  return (
    storageCost(entry) + NOTE_COST * (deleted + (entry.vanishes ? VANISHING_NOTES : 0) + (entry.slot ? 1 : 0))
  );
}

/** All that counts against the quota, given the bytes of `usage`. */
export async function bytesWithNotes(log: LogNotes, eventBytes: number): Promise<number> {
  return eventBytes + Number((await readNote(log, Note.noteBytes)) ?? 0);
}

/** Whether a move may find no room, even from a seat and an address that have had none of the reserve. */
export async function takesNoMoves(log: LogReader & LogNotes, limits: RelayLimits): Promise<boolean> {
  const left = limits.eventQuotaBytes - (await bytesWithNotes(log, (await log.usage()).bytes));
  return Math.max(left, (left + limits.eventReserveBytes) * RESERVE_SHARE) < MAX_PLAIN_MOVE_BYTES;
}

/** Whether the store can grow by this much for the event, leaving aside the games' use of the reserve. */
export function fits(work: WriteWork, entry: NewEvent, growth: number, quota: Quota): boolean {
  const isPermanent =
    retentionOf(entry.event.kind, work.view.sessionKinds) === 'permanent' ||
    isClubEvent(work.view, entry.event);
  const ownBytes = isPermanent ? quota.bytes : (quota.ordinaryBytes ?? quota.bytes);
  return (
    growth <= 0 ||
    work.usedBytes + growth <= (entry.isPublisher ? quota.bytes + quota.reserveBytes : ownBytes)
  );
}

/** Books a move's cost to its seat, if both the seat and its address are still within their shares. */
export function drawOnReserve(
  work: WriteWork,
  draw: { seat: string; bytes: number; takenByAddress: number },
  quota: Quota,
): boolean {
  const key = Note.reserve + draw.seat;
  const seatBytes = Number(work.view.note(key) ?? 0) + draw.bytes;
  const share = (quota.bytes + quota.reserveBytes - work.usedBytes) * RESERVE_SHARE;
  if (seatBytes > Math.min(share, MAX_RESERVE_PER_SEAT) || draw.takenByAddress + draw.bytes > share)
    return false;
  work.setNote(key, String(seatBytes));
  return true;
}

/** The note that counts one more ply in this slot, or nothing if the slot is full. */
export function withOneMorePly(
  work: WriteWork,
  { player, step }: NonNullable<NewEvent['slot']>,
): [key: string, value: string] | undefined {
  const key = `${Note.plies}${player}/${Math.floor(step / STEPS_PER_NOTE)}`;
  const place = step % STEPS_PER_NOTE;
  const counts = (work.view.note(key) ?? '').padEnd(place + 1, '0');
  const code = counts.charCodeAt(place);
  if (code - NO_PLIES >= MAX_PLIES_PER_STEP) return undefined;
  return [key, counts.slice(0, place) + String.fromCharCode(code + 1) + counts.slice(place + 1)];
}

/** Whether the signer has sent as many events for this session, or sessions for this founding, as one may. */
export function isFlood({ view }: WriteWork, { event }: NewEvent): boolean {
  return (
    countBeside(view, event) >=
    (event.kind === Kind.gameSession ? MAX_SESSIONS_PER_SIGNER : MAX_PLAY_PER_SIGNER)
  );
}
