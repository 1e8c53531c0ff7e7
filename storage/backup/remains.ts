// Reads a backup that may be damaged.

import { randomUUID } from 'node:crypto';
import { readdir } from 'node:fs/promises';
import * as v from 'valibot';
import type { LogNotes } from '../../relay/store/event-log.js';
import { Note, notesUnder, readNote } from '../../relay/store/notes.js';
import { isHex64 } from '../../shared/hex.js';
import { parseJson } from '../../shared/json.js';
import type { GapEntry } from '../recovery/account/entry.js';
import { lossInNote } from './loss-notes.js';
import {
  DamagedBackup,
  findManifest,
  identityOfList,
  isList,
  LIST_NAMES,
  type ListName,
  MANIFEST_NAME,
  type Manifest,
} from './manifest.js';
import { type BackedUpBlob, BackupReader, BLOB, linesIn } from './reader.js';

/** Notes that are never taken back, and whose value, if it is a time, only grows. */
const LASTING_NOTES: readonly string[] = [
  Note.sealed,
  Note.deleted,
  Note.vanished,
  Note.vanishRequest,
  Note.origin,
  Note.club,
];
const MODERATION_NOTES: readonly string[] = [Note.moderationList, Note.moderationRecord];

/** What can be had of a backup that may be damaged. Events and blobs prove themselves, so their lists need not. */
export class BackupRemains {
  /** One line for each damaged file. */
  readonly damage: string[] = [];
  manifest: Manifest | undefined;
  private readonly sound: Set<ListName> = new Set();
  private files: string[] = [];

  private constructor(readonly path: string) {}

  static async open(path: string): Promise<BackupRemains> {
    const remains = new BackupRemains(path);
    remains.files = (await readdir(path)).filter(isList);
    await remains.noteDamage(async () => {
      remains.manifest = await findManifest(path);
      if (!remains.manifest && remains.files.length > 0)
        throw new DamagedBackup(path, `it has no ${MANIFEST_NAME}`);
    });
    for (const name of LIST_NAMES) {
      await remains.noteDamage(async () => {
        if (!remains.manifest) return;
        await remains.reader(remains.manifest).verifyList(name);
        remains.sound.add(name);
      });
    }
    return remains;
  }

  get isEmpty(): boolean {
    return !this.manifest && this.files.length === 0;
  }

  /** The identity of the store that it was made from. The notes have it too, in case the manifest is damaged. */
  async statedIdentity(): Promise<string | undefined> {
    if (this.manifest?.identity) return this.manifest.identity;
    for await (const line of this.lines('notes')) {
      const note = parseJson(line);
      if (Array.isArray(note) && note[0] === Note.identity && isHex64(note[1])) return note[1];
    }
    return undefined;
  }

  /** The identity of a store that is filled from it. */
  async identity(): Promise<string> {
    const list = this.manifest?.events.file ?? this.files.find((name) => name.startsWith('events'));
    return (await this.statedIdentity()) ?? identityOfList(list ?? randomUUID());
  }

  /** The caller checks each. */
  eventLines(): AsyncGenerator<string> {
    return this.lines('events');
  }

  /** The caller hashes each file. */
  async *blobs(): AsyncGenerator<BackedUpBlob> {
    for await (const line of this.lines('blobs')) {
      const value = parseJson(line);
      if (v.is(BLOB, value)) yield value;
    }
  }

  async *notes(): AsyncGenerator<[key: string, value: string]> {
    if (this.manifest && this.sound.has('notes')) yield* this.reader(this.manifest).notes();
  }

  /** The deletions and origins that the store lacks, and the moderation lists unless the store's are newer. */
  async *notesLackingIn(log: LogNotes): AsyncGenerator<[key: string, value: string]> {
    let [ours, theirs] = ['', ''];
    for await (const [change] of notesUnder(log, Note.moderationRecord))
      ours = Note.moderationRecord + change;
    for await (const [key] of this.notes())
      if (key.startsWith(Note.moderationRecord) && key > theirs) theirs = key;
    const starts = theirs >= ours ? [...LASTING_NOTES, ...MODERATION_NOTES] : LASTING_NOTES;
    for await (const [key, value] of this.notes()) {
      if (!starts.some((start) => key.startsWith(start))) continue;
      const held = await readNote(log, key);
      if (held === undefined || (held === '' && value !== '') || Number(held) < Number(value))
        yield [key, value];
    }
  }

  /** Whether it holds all that was in the gap: it reaches that far, or was made later and carried all of it over. */
  async covers(gap: GapEntry): Promise<boolean> {
    const { head, created = '' } = this.manifest ?? {};
    if (head === undefined || this.damage.length > 0) return false;
    for await (const [key] of this.notes()) if (lossInNote(key)?.what === 'gap') return false;
    return head >= gap.seq || Date.parse(created) > gap.noticedAtMs;
  }

  private reader(manifest: Manifest): BackupReader {
    return new BackupReader(this.path, manifest, { progress: () => {} });
  }

  private async noteDamage(look: () => Promise<void>): Promise<void> {
    try {
      await look();
    } catch (error) {
      if (!(error instanceof DamagedBackup)) throw error;
      this.damage.push(error.message);
    }
  }

  /** Where the manifest is no guide, every list of that name is read. */
  private async *lines(name: ListName): AsyncGenerator<string> {
    const named = this.sound.has(name) ? this.manifest?.[name].file : undefined;
    for (const file of named ? [named] : this.files.filter((found) => found.startsWith(name))) {
      try {
        yield* linesIn(this.path, file);
      } catch (error) {
        if (named || !(error instanceof DamagedBackup)) throw error;
      }
    }
  }
}
