// The copy that a migration writes. It keeps every seq, and whatever shows that an event was damaged or lost.

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { RootDatabase } from 'lmdb';
import { Failure } from '../../../../shared/failure.js';
import type { EventHead } from '../../event-log.js';
import { encodeTail, Prefix } from '../../index-keys.js';
import { unindexedEvents } from '../audit/audit.js';
import { EXPIRY_TERM, encodeEntry, expiryEntry } from '../entries.js';
import { encodeRecord } from '../record.js';
import { writeSettings } from '../settings.js';
import {
  checkedNote,
  encodePlace,
  FIRST_KEY,
  FIRST_NOTE,
  keysOf,
  type LmdbTables,
  openTables,
  soundRecord,
  textOf,
} from '../tables.js';
import { type LmdbWriteView, withView } from '../write-view.js';
import { type Format1Log, soundEvent } from './log.js';

/** A larger transaction is faster, and leaves more free pages behind. */
const MAX_TRANSACTION_BYTES = 2 * 1024 * 1024;
/** Of the whole migration's time. */
const COPY_SHARE = 0.65;
const TAIL_DIGITS: readonly number[] = [100, 112];

export class Draft {
  /** Events that were damaged or lost already. */
  damaged: number = 0;
  private readonly tables: LmdbTables;
  private records: number = 0;
  private lastSeq: number = 0;

  constructor(
    private readonly old: Format1Log,
    root: RootDatabase,
    private readonly progress: (fraction: number) => void,
  ) {
    this.tables = root.transactionSync(() => openTables(root));
  }

  async fill(): Promise<void> {
    const head = await this.old.head();
    while (this.write((view) => this.copyEvents(view))) {
      this.progress((COPY_SHARE * this.lastSeq) / Math.max(head, this.lastSeq));
      await nextTurn();
    }
    await this.copyEvidence();
    const { notes } = this.old.tables;
    // The old totals are kept, since they may be all that tells of a loss.
    this.write(({ counters }) =>
      Object.assign(counters, this.old.counters(), { head: Math.max(head, this.lastSeq) }),
    );
    for await (const keys of keysOf(notes, FIRST_NOTE)) {
      this.write((view) => {
        for (const key of keys) view.setNote(key, String(notes.get(key)));
      });
    }
    this.write(({ counters }) => writeSettings(this.tables.meta, this.old.settings, counters.head));
  }

  /** Throws unless the draft holds the same events under the same numbers, the same notes, and an index of them all. */
  async compare(): Promise<void> {
    const { events, notes } = this.old.tables;
    const differs = (what: string): Error => new Error(`the copy differs from the original in ${what}`);
    let seen = 0;
    for await (const seqs of keysOf(events, 0)) {
      for (const seq of seqs) {
        const json = String(events.get(seq));
        const record = soundRecord(this.tables, seq);
        if (record ? textOf(record) !== json : soundEvent(json) || !this.tables.events.doesExist(seq))
          throw differs(`record ${seq}`);
      }
      seen += seqs.length;
      this.progress(COPY_SHARE + (0.1 * seen) / this.records);
    }
    if (seen !== this.tables.events.getKeysCount()) throw differs('the number of its events');
    for await (const keys of keysOf(notes, FIRST_NOTE)) {
      for (const key of keys) {
        const copy = this.tables.notes.get(key);
        if (!copy || checkedNote(copy) !== String(notes.get(key))) throw differs(`the note ${key}`);
      }
    }
    const { sessionKinds } = this.old;
    const onProgress = (fraction: number): void => this.progress(COPY_SHARE + 0.1 + 0.25 * fraction);
    // Other faults are those of the original, and are left for `check` to report.
    for await (const { problem, detail } of unindexedEvents(
      { tables: this.tables, sessionKinds },
      onProgress,
    )) {
      if (problem === 'missing') throw differs(`its index: ${detail}`);
    }
  }

  private write<T>(change: (view: LmdbWriteView) => T): T {
    return this.tables.root.transactionSync(() => withView(this.tables, this.old.sessionKinds, change));
  }

  /** Says whether there may be more. */
  private copyEvents(view: LmdbWriteView): boolean {
    let bytes = 0;
    for (const { key: seq, value } of this.old.tables.events.getRange({ start: this.lastSeq + 1 })) {
      if (!(Number.isSafeInteger(seq) && seq > this.lastSeq && seq < 2 ** 40)) {
        throw new Failure(
          'failed',
          `the event store is damaged after record ${this.lastSeq}; run "rulekeep salvage"`,
        );
      }
      const json = value.toString();
      const event = soundEvent(json);
      if (event) view.put({ event, json }, seq, true);
      else this.tables.events.putSync(seq, encodeRecord('unsound', seq, json.replaceAll('\0', ' ')));
      this.damaged += Number(!event);
      this.records++;
      this.lastSeq = seq;
      bytes += value.length;
      if (bytes >= MAX_TRANSACTION_BYTES) return true;
    }
    return false;
  }

  /** The ids and index entries of the events that could not be copied, so that what asks for them fails. */
  private async copyEvidence(): Promise<void> {
    const byTail = new Map<string, EventHead>();
    for await (const ids of keysOf(this.old.tables.ids, FIRST_KEY)) {
      const heads = ids.flatMap((id) => (this.tables.ids.doesExist(id) ? [] : (this.old.headOf(id) ?? [])));
      const lacking = heads.filter(
        ({ id, seq, bytes }) => ids.includes(id) && bytes > 0 && !soundRecord(this.tables, seq),
      );
      if (lacking.length === 0) continue;
      this.write(() => {
        for (const head of lacking) {
          this.tables.ids.putSync(head.id, encodePlace({ ...head, cost: head.bytes }));
          this.damaged += Number(!this.tables.events.doesExist(head.seq));
          byTail.set(encodeTail(head), head);
        }
      });
    }
    if (byTail.size === 0) return;
    for await (const keys of keysOf(this.old.tables.index, FIRST_KEY)) {
      const found = keys.flatMap((key) =>
        TAIL_DIGITS.flatMap((digits) => {
          const head = byTail.get(key.slice(-digits));
          return head ? { term: key.slice(0, -digits), head } : [];
        }),
      );
      if (found.length > 0)
        this.write((view) => found.map(({ term, head }) => this.copyEntry(view, term, head)));
    }
  }

  private copyEntry({ index }: LmdbWriteView, term: string, head: EventHead): void {
    const entry = encodeEntry(head, head.seq, head.bytes, head.expiresAt !== undefined);
    if (term.startsWith(EXPIRY_TERM)) index.add(EXPIRY_TERM, expiryEntry(entry, head.expiresAt ?? 0));
    else if (!term.startsWith(Prefix.author(''))) index.add(term, entry);
  }
}
