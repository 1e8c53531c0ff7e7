// A timing store's record of when it was served, and of its gaps. It is one note, so any older copy of it is whole, and
// says only that the store has been away since.

import * as v from 'valibot';
import { parseJson } from '../../shared/json.js';
import { isRecord } from '../../shared/nostr/event.js';
import { filterOf } from '../../shared/nostr/filter.js';
import { type Gap, joined, type Span } from '../../shared/receipt/gaps.js';
import type { LogNotes, LogReader } from '../store/event-log.js';
import { Note, readNote } from '../store/notes.js';

/** So many of the latest gaps stay as they are, and the older ones are joined into as many. */
export const EXACT_GAPS = 100;
/** Format 2 dated a break by the clock, and stamps may lie ahead of that. */
const FORMAT_2_AHEAD_SECONDS = 6;

const NODE = v.object({
  sinceMs: v.number(),
  /** All its gaps before this are on record. */
  atMs: v.number(),
  /** The first stamp that it may still store. */
  from: v.number(),
});

export interface Move {
  endedAtMs: number;
  /** Since when the old store took no moves, if it is known to have lost none. */
  awayAtMs?: number;
}

export const MOVE_SCHEMA: v.GenericSchema<Move> = v.object({
  endedAtMs: v.number(),
  awayAtMs: v.optional(v.number()),
});

const RECORD = v.object({
  /** Counts the changes that nodes have made. */
  serial: v.number(),
  /** Where the store was at the last of them. */
  place: v.optional(v.string()),
  /** Those that have not left, and have not been given up. */
  nodes: v.record(v.string(), NODE),
  /** The latest time that any node has noted, or 0. */
  atMs: v.number(),
  /** The `from` of the last node to write. */
  from: v.number(),
  /** When a game event last came, or a node joined. */
  busyAtMs: v.number(),
  /** Counts the times that an operator has accepted a clock. */
  accepted: v.number(),
  /** The start of a break that has no end yet. The next node to write ends it. */
  brokenFrom: v.optional(v.number()),
  /** That break is only this move, and so a pause if it ends soon. */
  move: v.optional(MOVE_SCHEMA),
  /** The number of the last event that the store did not get as it is served now. */
  afterSeq: v.number(),
  gaps: v.array(v.object({ kind: v.picklist(['pause', 'break']), from: v.number(), to: v.number() })),
});

export type NodeEntry = v.InferOutput<typeof NODE>;
export type TimerRecord = v.InferOutput<typeof RECORD>;

const NEW: TimerRecord = {
  serial: 0,
  nodes: {},
  atMs: 0,
  from: 0,
  busyAtMs: 0,
  accepted: 0,
  afterSeq: 0,
  gaps: [],
};
export const UNKNOWN_PAST: TimerRecord = { ...NEW, brokenFrom: 0 };

/** A damaged note tells nothing of the past. */
export function recordIn(note: string | undefined): TimerRecord | undefined {
  if (note === undefined) return undefined;
  const record = parseJson(note);
  return v.is(RECORD, record) ? record : UNKNOWN_PAST;
}

export function withGaps(record: TimerRecord, added: readonly Gap[]): TimerRecord {
  if (added.length === 0) return record;
  const all = joined([...record.gaps, ...added], Number.POSITIVE_INFINITY);
  const older = all.splice(0, Math.max(0, all.length - EXACT_GAPS));
  return { ...record, gaps: [...joined(older, EXACT_GAPS), ...all] };
}

/** The first stamp that the store may lack, if it has lost all that came after this record was written. */
export function firstDoubt({ nodes, from, brokenFrom = from }: TimerRecord): number {
  return Math.min(from, brokenFrom, ...Object.values(nodes).map((node) => node.from));
}

async function newestGameStamp(log: LogNotes & LogReader, head: number): Promise<number | undefined> {
  const filter = filterOf({ kinds: [...log.sessionKinds], limit: 1 });
  for await (const [newest] of log.matches(filter, head)) if (newest) return newest.created_at;
  return undefined;
}

/** What can be said of a store without the note. Format 2 noted its last break, and not when it last ran. */
async function firstRecord(log: LogNotes & LogReader): Promise<TimerRecord> {
  const head = await log.head();
  const newest = await newestGameStamp(log, head);
  if (newest === undefined) return NEW;
  const history = parseJson((await readNote(log, Note.history)) ?? '');
  if (!isRecord(history)) return { ...UNKNOWN_PAST, afterSeq: head };
  const since = Number(history.since);
  const to = since + FORMAT_2_AHEAD_SECONDS;
  return {
    ...NEW,
    atMs: 1000 * (Number(await readNote(log, Note.clockMark)) || 0),
    from: newest + 1,
    brokenFrom: newest + 1,
    afterSeq: Number(history.afterSeq),
    gaps: since > 0 ? [{ kind: 'break', from: 0, to }] : [],
  };
}

/** It never rejects: a record that cannot be read vouches for nothing. */
export function readTimerRecord(log: LogNotes & LogReader): Promise<TimerRecord> {
  return readNote(log, Note.timer)
    .then((note) => recordIn(note) ?? firstRecord(log))
    .catch(() => UNKNOWN_PAST);
}

/** Changes the record in one transaction. `first` stands in for one that is not there yet. */
export async function changeRecord<Change extends { record: TimerRecord }>(
  log: LogNotes & LogReader,
  first: TimerRecord,
  change: (record: TimerRecord) => Change,
): Promise<Change> {
  const [changed, hasOldNotes] = await log.changeNotes((view) => {
    const result = change(recordIn(view.note(Note.timer)) ?? first);
    view.setNote(Note.timer, JSON.stringify(result.record));
    return [result, view.note(Note.history) !== undefined] as const;
  });
  // They must not speak for the store again, if it ever loses its record.
  const oldNotes = new Map([Note.history, Note.clockMark].map((key) => [key, undefined]));
  if (hasOldNotes) await log.setNotes(oldNotes).catch(() => {});
  return changed;
}

/**
 * Puts on record that the store may lack events. The break begins at `from`, or else where the record ends. It has no
 * end until a server writes, since only that knows its clock and window, and the old server may run until then.
 */
export async function noteBreak(
  log: LogNotes & LogReader,
  from: number = Number.POSITIVE_INFINITY,
): Promise<void> {
  if (log.role !== 'timing') return;
  const afterSeq = await log.head();
  await changeRecord(log, await readTimerRecord(log), (record) => ({
    record: { ...record, afterSeq, brokenFrom: Math.min(from, firstDoubt(record)), move: undefined },
  }));
}

/** The same, where it is known that all the missing events are stamped within these spans. */
export async function noteBreaksIn(log: LogNotes & LogReader, spans: readonly Span[]): Promise<void> {
  if (log.role !== 'timing' || spans.length === 0) return;
  const breaks = spans.map((span): Gap => ({ kind: 'break', ...span }));
  await changeRecord(log, await readTimerRecord(log), (record) => ({ record: withGaps(record, breaks) }));
}

/** The note for a copy of the store, without what is about its machines. Read it before the events that are copied. */
export async function notesForCopy(log: LogNotes & LogReader): Promise<[key: string, value: string][]> {
  const record = await readTimerRecord(log);
  if (log.role !== 'timing' || firstDoubt(record) === 0) return [];
  const from = firstDoubt(record);
  return [[Note.timer, JSON.stringify({ ...NEW, from, brokenFrom: from, gaps: record.gaps })]];
}
