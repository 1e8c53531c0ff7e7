// The copy that a migration writes. It keeps every seq, and whatever shows that an event was damaged or lost.

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { RootDatabase } from 'lmdb';
import { Failure } from '../../../../shared/failure.js';
import type { LogSettings } from '../../log-settings.js';
import { unindexedEvents } from '../audit/audit.js';
import { HEADER_BYTES } from '../record.js';
import { writeSettings } from '../settings.js';
import { FIRST_KEY, keysOf } from '../table.js';
import {
  DISCARDED,
  decodeNote,
  encodePlace,
  knownPlace,
  type LmdbTables,
  lastSeq,
  markRemoved,
  noteKey,
  openTables,
  recordText,
  soundRecord,
} from '../tables.js';
import { type LmdbWriteView, withView } from '../write-view.js';
import type { NamedPlace, OldStore } from './old-store.js';

/** A larger transaction is faster, and leaves more free pages behind. */
const MAX_TRANSACTION_BYTES = 2 * 1024 * 1024;
/** Of the whole migration's time. */
const COPY_SHARE = 0.65;

export class DraftStore {
  /** Events that were damaged or lost already. */
  damaged: number = 0;
  private readonly tables: LmdbTables;
  private readonly sessionKinds: ReadonlySet<number>;
  private records: number = 0;
  private lastKey: number = 0;
  private lastSeq: number = 0;

  constructor(
    private readonly old: OldStore,
    private readonly settings: LogSettings,
    root: RootDatabase,
    private readonly progress: (fraction: number) => void,
  ) {
    this.tables = root.transactionSync(() => openTables(root, true));
    this.sessionKinds = new Set(settings.sessionKinds);
  }

  async fill(): Promise<void> {
    const { events, meta } = this.old.tables;
    const totals = this.old.counters();
    const head = totals?.head ?? lastSeq(events);
    while (this.write((view) => this.copyEvents(view))) {
      this.progress((COPY_SHARE * this.lastSeq) / Math.max(head, this.lastSeq));
      await nextTurn();
    }
    const discarded = new Set(meta.getKeys({ start: DISCARDED, end: `${DISCARDED}:` }));
    await this.copyEvidence(discarded);
    // The old totals are kept, since they may be all that tells of a loss.
    this.write(({ counters }) => Object.assign(counters, totals, { head: Math.max(head, this.lastSeq) }));
    await this.copyNotes();
    this.write(() => {
      for (const key of discarded) {
        this.tables.meta.putSync(key, Buffer.alloc(0));
        markRemoved(this.tables, Number(key.slice(DISCARDED.length)));
      }
    });
    this.write(({ counters }) => writeSettings(this.tables.meta, this.settings, counters.head));
  }

  /** Throws unless the draft holds the same events under the same numbers, the same notes, and an index of them all. */
  async compare(): Promise<void> {
    const { events, notes } = this.old.tables;
    const differs = (what: string): Error => new Error(`the copy differs from the original in ${what}`);
    let seen = 0;
    for await (const keys of keysOf(events, 0)) {
      for (const key of keys) {
        const value = events.get(key) as Buffer;
        const record = soundRecord(this.tables, key);
        // Each format's value ends with the event's text, which spares nearly all of them a second parse.
        const text = record?.subarray(HEADER_BYTES, record.length);
        if (text?.equals(value.subarray(this.old.format === 1 ? 0 : HEADER_BYTES))) continue;
        const found = this.old.eventIn(key, value);
        const copy = this.tables.events.get(found.seq);
        if (!copy || ('entry' in found ? recordText(copy) !== found.entry.json : !copy.equals(found.remains)))
          throw differs(`record ${found.seq}`);
      }
      seen += keys.length;
      this.progress(COPY_SHARE + (0.1 * seen) / this.records);
    }
    if (seen !== this.tables.events.getKeysCount()) throw differs('the number of its events');
    for await (const keys of keysOf(notes, FIRST_KEY)) {
      for (const key of keys) {
        const note = this.old.noteIn(notes.get(key) as Buffer, key);
        if (!note || noteKey(note[0]) !== key) continue;
        const copy = this.tables.notes.find(key).value;
        if (!copy || decodeNote(copy)[1] !== note[1]) throw differs(`the note ${note[0]}`);
      }
    }
    const onProgress = (fraction: number): void => this.progress(COPY_SHARE + 0.1 + 0.25 * fraction);
    // Other faults are those of the original, and are left for `check` to report.
    for await (const { problem, detail } of unindexedEvents(
      { tables: this.tables, sessionKinds: this.sessionKinds },
      onProgress,
    )) {
      if (problem === 'missing') throw differs(`its index: ${detail}`);
    }
  }

  private write<T>(change: (view: LmdbWriteView) => T): T {
    return this.tables.root.transactionSync(() => withView(this.tables, this.sessionKinds, change));
  }

  /** Says whether there may be more. */
  private copyEvents(view: LmdbWriteView): boolean {
    let bytes = 0;
    for (const { key, value } of this.old.tables.events.getRange({
      start: this.lastKey,
      exclusiveStart: true,
    })) {
      const found = this.old.eventIn(key, value);
      const { seq } = found;
      if (!(key > this.lastKey && Number.isSafeInteger(seq) && seq > this.lastSeq && seq < 2 ** 40)) {
        throw new Failure(
          'failed',
          `the event store is damaged after record ${this.lastSeq}; run "rulekeep salvage"`,
        );
      }
      if ('entry' in found) view.put(found.entry, seq, true);
      else this.tables.events.putSync(seq, found.remains);
      this.damaged += Number('remains' in found);
      this.records++;
      [this.lastKey, this.lastSeq] = [key, seq];
      bytes += value.length;
      if (bytes >= MAX_TRANSACTION_BYTES) return true;
    }
    return false;
  }

  /** One under a damaged key gets its own back, unless it has been written anew. */
  private async copyNotes(): Promise<void> {
    const { notes } = this.tables;
    const damaged = new Map<string, Buffer>();
    for await (const keys of keysOf(this.old.tables.notes, FIRST_KEY)) {
      this.write((view) => {
        for (const key of keys) {
          const bytes = this.old.tables.notes.get(key) as Buffer;
          const note = this.old.noteIn(bytes, key);
          if (!note) damaged.set(key, bytes);
          else if (noteKey(note[0]) === key || view.note(note[0]) === undefined) view.setNote(...note);
        }
      });
    }
    // A damaged note stays so: it gets its place in the chain, and then its old bytes.
    this.write(() => {
      for (const [key, bytes] of damaged) notes.set(key, bytes);
      for (const [key, bytes] of damaged) notes.table.putSync(key, bytes);
    });
  }

  /** The ids and index entries of the events that could not be copied, so that what asks for them fails. */
  private async copyEvidence(discarded: ReadonlySet<string>): Promise<void> {
    const { tables } = this;
    const lacking: NamedPlace[] = [];
    for await (const ids of keysOf(this.old.tables.ids, FIRST_KEY)) {
      for (const id of ids) {
        const place = knownPlace(tables, id) ? undefined : this.old.placeOf(id);
        if (place && !soundRecord(tables, place.seq) && !discarded.has(DISCARDED + place.seq))
          lacking.push({ ...place, id });
      }
    }
    if (lacking.length === 0) return;
    this.write(() => lacking.map((place) => tables.ids.set(place.id, encodePlace(place))));
    this.damaged += lacking.filter(({ seq }) => !tables.events.doesExist(seq)).length;
    for await (const found of this.old.entriesOf(lacking))
      if (found.length > 0) this.write(({ index }) => found.map(([term, entry]) => index.add(term, entry)));
  }
}
