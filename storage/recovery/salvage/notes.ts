// The settings and notes of a damaged store: its role, deletions, moderation lists and origins.

import * as v from 'valibot';
import type { LogNotes, LogOptions } from '../../../relay/store/event-log.js';
import { FORMAT } from '../../../relay/store/lmdb/settings.js';
import { FIRST_KEY } from '../../../relay/store/lmdb/table.js';
import { Note, notesUnder, readNote, writeNote } from '../../../relay/store/notes.js';
import { refuseNewerFormat } from '../../../shared/failure.js';
import { parseJson } from '../../../shared/json.js';
import { MAX_KIND } from '../../../shared/nostr/event.js';
import { count, integerIn } from '../../../shared/schemas.js';
import { inBatches } from '../../batches.js';
import { type LooseNote, looseNotes, noteIn } from './loose.js';
import type { OldTables } from './old-tables.js';

const SETTINGS = v.object({
  format: count,
  role: v.picklist(['timing', 'archive']),
  sessionKinds: v.array(integerIn(0, MAX_KIND)),
});
const COUNTERS = v.object({ head: count });
/** These tell of work under way in the old store, or of its clock, its account or its records' numbers. */
const LEFT_BEHIND: readonly string[] = [
  Note.restoring,
  Note.adopting,
  Note.accounted,
  Note.vanishing,
  Note.roll,
  'clock/',
];
/** These hold a time that only grows. */
const BARS: readonly string[] = [Note.deleted, Note.vanished];
const PERMISSIONS = `${Note.moderationList}allowed-`;

function startsWithAny(key: string, starts: readonly string[]): boolean {
  return starts.some((start) => key.startsWith(start));
}

function settingsIn(text: string | undefined): v.InferOutput<typeof SETTINGS> | undefined {
  const settings = parseJson(text ?? '');
  return v.is(SETTINGS, settings) ? settings : undefined;
}

export interface OldMeta {
  settings: LogOptions | undefined;
  /** The number of the last event that was ever stored. */
  head: number | undefined;
}

/** The settings come from the table, or else from the newest copy on any page. */
export function readMeta(tables: OldTables): OldMeta {
  const texts = [...tables.entries('meta')].map(([key, value]) => noteIn(key, value)?.value);
  const head = texts.map((text) => parseJson(text ?? '')).find((value) => v.is(COUNTERS, value))?.head;
  // The copy with a checksum sorts last.
  let found = texts.map(settingsIn).findLast(Boolean);
  let age = -1;
  for (const [, page] of found ? [] : tables.file.pages()) {
    for (const note of looseNotes(tables.file, page, ['settings'])) {
      const settings = note.age >= age && settingsIn(note.value);
      if (settings) [found, age] = [settings, note.age];
    }
  }
  refuseNewerFormat('the event store', found?.format ?? 0, FORMAT);
  return { settings: found && { role: found.role, sessionKinds: found.sessionKinds }, head };
}

/** Only an archive notes where its games came from. */
export function showsOrigins({ file }: OldTables): boolean {
  for (const [, page] of file.pages()) for (const _ of looseNotes(file, page, [Note.origin])) return true;
  return false;
}

export interface SalvagedNotes {
  /** Undefined if it cannot be told. */
  lost: number | undefined;
  /** How many came from freed pages, and may be out of date. */
  old: number;
  wasRestoring: boolean;
  hadAccount: boolean;
}

function* strayNotes(tables: OldTables): Generator<LooseNote & { isInUse: boolean }> {
  for (const [number, page] of tables.file.pages()) {
    for (const note of looseNotes(tables.file, page, Object.values(Note))) {
      const isInUse = tables.brokenPages.has(number);
      // A permission on a freed page may have been taken back since.
      if (!isInUse && note.key.startsWith(PERMISSIONS)) continue;
      if (tables.presence('notes', Buffer.from(note.key), page) !== 'absent') yield { ...note, isInUse };
    }
  }
}

export async function salvageNotes(tables: OldTables, log: LogNotes): Promise<SalvagedNotes> {
  const result = { found: 0, old: 0 };
  const passedOver = new Set<string>();
  function* soundNotes(): Generator<[string, string]> {
    for (const [key, value] of tables.entries('notes')) {
      const note = noteIn(key, value);
      // The first entry of a chain is counted among the table's, and is no note.
      if (note || key.toString('hex') === FIRST_KEY) result.found++;
      if (!note) continue;
      if (startsWithAny(note.key, LEFT_BEHIND)) passedOver.add(note.key);
      else yield [note.key, note.value];
    }
  }
  const sizeOf = ([key, value]: [string, string]): number => key.length + value.length;
  await inBatches(soundNotes(), sizeOf, (notes) => log.setNotes(new Map(notes)));

  const [wasRestoring, hadAccount] = [passedOver.has(Note.restoring), passedOver.has(Note.accounted)];
  const isWhole = tables.wasReadWhole('notes') && result.found === tables.sizeOf('notes');
  await inBatches(
    isWhole ? [] : strayNotes(tables),
    ({ key, value }) => sizeOf([key, value]),
    async (notes) => {
      const taken = new Map<string, string>();
      for (const { key, value, isInUse } of notes) {
        if (startsWithAny(key, LEFT_BEHIND)) {
          if (!passedOver.has(key)) result.found++;
          passedOver.add(key);
          continue;
        }
        const known = taken.get(key) ?? (await readNote(log, key));
        if (known === undefined) result.found++;
        if (known === undefined && !isInUse) result.old++;
        const isLater = startsWithAny(key, BARS) ? Number(value) > Number(known) : isInUse;
        if (known === undefined || isLater) taken.set(key, value);
      }
      await log.setNotes(taken);
    },
  );
  const size = tables.sizeOf('notes');
  return {
    old: result.old,
    wasRestoring,
    hadAccount,
    lost: size === undefined ? undefined : Math.max(size - result.found, 0),
  };
}

/** Freed pages may hold gift wraps for a key that has vanished. Only an erasure finds those. */
export async function eraseAgain(log: LogNotes): Promise<void> {
  for await (const [pubkey, upTo] of notesUnder(log, Note.vanished))
    await writeNote(log, Note.vanishing + pubkey, upTo);
}
