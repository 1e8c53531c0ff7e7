// What a store has on record against each of its sources. It lasts until it is mended, or the operator accepts it.

import type { LogNotes } from '../../relay/store/event-log.js';
import { Note, readNote } from '../../relay/store/notes.js';
import { sha256Hex } from '../../shared/hex.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { counted } from '../../shared/printable.js';

/** Something that a source was seen to do. What could not be checked is never one. */
export interface SourceFinding {
  what: 'ruleSystem' | 'module' | 'game' | 'receipt' | 'key';
  /** The Rule System, the digest, the game's session, or the key that the source had. */
  id: string;
  reason: string;
  /** The first of the events that are lost, or the two receipts. Accepting an alarm accepts no others. */
  events?: string[];
  /** The number of all that are lost. */
  count?: number;
  /** The proof, which the archive's own game could not take. */
  receipt?: NostrEvent;
}

export interface Alarm extends SourceFinding {
  source: string;
  /** When it was found, in seconds. */
  since: number;
  isAccepted?: boolean;
}

export type Withholdable = 'ruleSystem' | 'module' | 'game';

export interface SourceRecord {
  /** The key that the source is expected to announce, and the one that it did announce last. */
  key?: string;
  announcedKey?: string;
  /** The digest at which the last look at its modules ended. */
  lastModule?: string;
  /** No pass has been finished since this one failed. */
  silence?: { since: number; isAccepted?: boolean };
  alarms: Alarm[];
  /** What it has shown, and now says that it withholds. */
  withheld?: { [what in Withholdable]?: string[] };
}

/** Small, since any visitor can have it read. It leaves out what was accepted. */
export interface SourceSummary {
  source: string;
  alarms: number;
  first: Pick<Alarm, 'what' | 'id' | 'reason'>[];
  silentSince?: number;
  withheld?: number;
}

const SUMMED_UP = 3;
const MAX_NAMED_WITHHELD = 10;
const SUMMARIES = `${Note.watch}summary/`;

const nameOf = (source: string): string => sha256Hex(source).slice(0, 32);

/** The key of a note about the source, or the start of such keys. */
export function noteAbout(source: string, subject: string): string {
  return `${Note.watch}${nameOf(source)}/${subject}`;
}

export function openAlarms(record: SourceRecord | undefined): Alarm[] {
  return record?.alarms.filter(({ isAccepted }) => !isAccepted) ?? [];
}

/** Nothing for a source that this store has never read. */
export async function readSourceRecord(log: LogNotes, source: string): Promise<SourceRecord | undefined> {
  const text = await readNote(log, noteAbout(source, 'record'));
  return text === undefined ? undefined : JSON.parse(text);
}

/** One transaction, so that a follower and its operator undo none of each other's changes. */
export function changeSourceRecord<T>(
  log: LogNotes,
  source: string,
  change: (record: SourceRecord) => T,
): Promise<T> {
  return log.changeNotes((view) => {
    const key = noteAbout(source, 'record');
    const before = view.note(key);
    const record: SourceRecord = before === undefined ? { alarms: [] } : JSON.parse(before);
    const result = change(record);
    const after = JSON.stringify(record);
    if (after === before) return result;
    const open = openAlarms(record);
    const summary: SourceSummary = {
      source,
      alarms: open.length,
      first: open.slice(0, SUMMED_UP).map(({ what, id, reason }) => ({ what, id, reason })),
      silentSince: record.silence?.isAccepted ? undefined : record.silence?.since,
      withheld: Object.values(record.withheld ?? {}).flat().length,
    };
    view.setNote(key, after);
    view.setNote(SUMMARIES + nameOf(source), JSON.stringify(summary));
    return result;
  });
}

/** Of every source that any process has mirrored into this store. */
export async function readSummaries(log: LogNotes): Promise<SourceSummary[]> {
  const summaries: SourceSummary[] = [];
  for await (const [, text] of log.notes(SUMMARIES)) summaries.push(JSON.parse(text));
  return summaries;
}

/** For a pass that has failed at `now`, or with nothing, for one that was finished. */
export function noteSilence(log: LogNotes, source: string, now: number | undefined): Promise<void> {
  return changeSourceRecord(log, source, (record) => {
    record.silence = now === undefined ? undefined : (record.silence ?? { since: now });
  });
}

/** Without `ids` it accepts all, and the source's silence too. Gives what it has accepted. */
export function acceptAlarms(
  log: LogNotes,
  source: string,
  ids?: readonly string[],
): Promise<{ alarms: Alarm[]; silentSince?: number }> {
  return changeSourceRecord(log, source, (record) => {
    const alarms = openAlarms(record).filter(({ id }) => ids?.includes(id) ?? true);
    for (const alarm of alarms) alarm.isAccepted = true;
    if (alarms.some(({ what }) => what === 'key')) {
      record.key = record.announcedKey;
      record.alarms = record.alarms.filter(({ what }) => what !== 'key');
    }
    if (ids || !record.silence || record.silence.isAccepted) return { alarms };
    record.silence.isAccepted = true;
    return { alarms, silentSince: record.silence.since };
  });
}

const SUBJECTS: Readonly<Record<SourceFinding['what'], string>> = {
  ruleSystem: 'Rule System',
  module: 'module',
  game: 'game',
  receipt: 'game',
  key: 'key',
};

export function alarmText({ what, id, reason }: Pick<Alarm, 'what' | 'id' | 'reason'>): string {
  return `${SUBJECTS[what]} ${id}: ${reason}`;
}

export function withheldText(what: Withholdable, ids: readonly string[]): string {
  const named =
    ids.slice(0, MAX_NAMED_WITHHELD).join(', ') + (ids.length > MAX_NAMED_WITHHELD ? ' and more' : '');
  return `it says that it withholds ${counted(ids.length, SUBJECTS[what])} that it has served before: ${named}`;
}
