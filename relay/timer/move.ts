// Ends a store's timing for good, and lets the store that is restored from it go on.

import { setTimeout as sleep } from 'node:timers/promises';
import type { StorePlace } from '../context.js';
import type { LogNotes, LogReader } from '../store/event-log.js';
import { Note, readNote, settleNote } from '../store/notes.js';
import { changeRecord, type Move, readTimerRecord, type TimerRecord } from './record.js';
import { MAX_CLEAN_STOP_MS, MAX_UNWATCHED_MS } from './sign-of-life.js';

/** A running server sees the end within a second, and then leaves. One that takes longer is taken for dead. */
const MAX_LEAVING_MS = 10_000;
const POLL_MS = 100;

export async function hasMovedAway(log: LogNotes): Promise<boolean> {
  return (await readNote(log, Note.moved)) !== undefined;
}

/** Since when no move was taken. Nothing, if a server that started at `endedAtMs` would have found a break. */
function awaySince(record: TimerRecord, endedAtMs: number): number | undefined {
  const dead = Object.values(record.nodes).map(({ atMs }) => atMs);
  const [lastMs, maxMs] =
    dead.length > 0 ? [Math.min(...dead), MAX_UNWATCHED_MS] : [record.atMs, MAX_CLEAN_STOP_MS];
  if (record.brokenFrom !== undefined || endedAtMs - lastMs >= maxMs) return undefined;
  return Math.min(lastMs, endedAtMs);
}

/**
 * One note does it: from its transaction on, no process stores a game's event or seals a game for a receipt. It may be
 * called again, and gives the same time.
 */
export async function endTiming(log: LogNotes & LogReader, place: StorePlace): Promise<Move> {
  const endedAtMs = Number(await settleNote(log, Note.moved, String(Date.now())));
  const deadlineMs = performance.now() + MAX_LEAVING_MS;
  let record = await readTimerRecord(log);
  while (Object.keys(record.nodes).length > 0 && performance.now() < deadlineMs) {
    await sleep(POLL_MS);
    record = await readTimerRecord(log);
  }
  await place.mark(false);
  const isOriginal = record.place !== undefined && place.has(record.place);
  return { endedAtMs, awayAtMs: isOriginal ? awaySince(record, endedAtMs) : undefined };
}

/** For a restored store, after `noteBreak`. Its first server decides whether the break may be a pause; a copy's may not. */
export async function noteArrival(log: LogNotes & LogReader, place: StorePlace, move: Move): Promise<void> {
  const mark = await place.mark(true);
  await changeRecord(log, await readTimerRecord(log), (record) => ({
    // The last conclusions may have no receipt yet, and a clock that is behind the old one must wait.
    record: { ...record, afterSeq: 0, atMs: move.endedAtMs, place: mark, move },
  }));
}
