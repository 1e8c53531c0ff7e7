// A store's account of its permanent events and blobs. An entry is written only after what it names is durable, and
// never on the way to an OK: so a crash can leave the account behind the store, but never ahead of it.

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { BlobStore, Stored } from '../../../blossom/store/blob-store.js';
import { Batcher } from '../../../relay/batcher.js';
import type { EventLog } from '../../../relay/store/event-log.js';
import { Note, readNote, writeNote } from '../../../relay/store/notes.js';
import { noteBreak } from '../../../relay/timer/record.js';
import { messageOf, unavailable } from '../../../shared/failure.js';
import type { Logger } from '../../../shared/logger.js';
import { isPermanentRecord, walkLog } from '../../log-walk.js';
import {
  type Books,
  type CompareOptions,
  compareBlobs,
  EventComparison,
  type SoundPage,
} from './comparison.js';
import { type Entry, encodeEntries, entryFor, type Mark, NO_ID } from './entry.js';
import { keepIdentity } from './identity.js';
import { clubsOf, orDamage } from './lookup.js';
import { LossRecord } from './loss-record.js';
import { agreesWith, isBehind } from './mark.js';
import { readEntries, readMark, type Shelf } from './shelf.js';
import { watchBlobReads, watchEventReads } from './sightings.js';

export interface AccountOptions {
  log: EventLog;
  blobs: BlobStore;
  shelf: Shelf;
  logger: Logger;
  /** Whether every user of this event store has this shelf, so that the store may note that it has an account. */
  isOnlyShelf: boolean;
  /** Another process follows the log at once. If this one did too, each event would be entered twice. */
  isSecond?: boolean;
}

const BLANK: Mark = { what: 'mark', id: NO_ID, seq: 0, blobs: 0, entriesBytes: 0, lossesBytes: 0 };
const ENTRIES_PER_WRITE = 4096;
const LAST_SEQ = 2 ** 48 - 1;
const EVENTS_PER_TURN = 256;
const IN_TURNS: CompareOptions = { pace: () => nextTurn() };

export class Account implements Books {
  readonly log: EventLog;
  readonly blobs: BlobStore;
  readonly shelf: Shelf;
  readonly losses: LossRecord;
  /** How many entries it lacked when it was compared with the stores. */
  added: number = 0;
  private wasMissing: boolean = false;
  /** Until it is kept, what is found stays in memory. */
  private isKept: boolean = false;
  private readonly newBlobs: Entry[] = [];
  private readonly flushes: Batcher = new Batcher(() => this.flush());
  private needsAllBlobs: boolean = false;
  /** The shelf is read even without news, for the sake of what other processes have put on record. */
  private mustLook: boolean = true;
  /** Why the last write failed. */
  private failure: unknown;
  private gathering: NodeJS.Timeout | undefined;
  private stopWatching: (() => void) | undefined;
  private followedTo: number = 0;

  constructor(private readonly options: AccountOptions) {
    this.log = options.log;
    this.blobs = options.blobs;
    this.shelf = options.shelf;
    this.losses = new LossRecord(this.log, this.blobs, options.logger, () => this.flushSoon());
    watchBlobReads(this);
    watchEventReads(this);
  }

  /** `missing`: the store had an account and it was gone, so an earlier loss cannot be seen. */
  get state(): 'kept' | 'missing' | 'none' {
    if (this.wasMissing) return 'missing';
    return this.isKept ? 'kept' : 'none';
  }

  get description(): string {
    return this.shelf.description;
  }

  /**
   * Holds the stores against the mark, in constant time, and in full only if they disagree. Then it follows them.
   * A store without an account gets one if `mayBegin`.
   */
  async open(mayBegin: boolean): Promise<void> {
    // The note is written after the mark and read before it, since another process may be beginning the account.
    const isNoted = (await orDamage(readNote(this.log, Note.accounted))) !== undefined;
    const mark = await readMark(this.shelf);
    await this.losses.sync(this.shelf, false);
    const isBlank = !(await this.hasEntries());

    this.wasMissing = isBlank && (mark ? mark.entriesBytes > 0 || mark.id !== NO_ID : isNoted);
    if (this.wasMissing) {
      const account = this.description;
      this.options.logger('warn', 'the account is gone, so earlier losses cannot be seen', { account });
    }
    const isNew = isBlank && (!mark || this.wasMissing);
    if (isNew && !mayBegin) return;
    this.isKept = true;
    this.blobs.onStored = (stored) => this.noteBlob(stored);
    this.needsAllBlobs = isBlank;
    await this.tolerate(async () => {
      // The mark comes first, so that no power cut leaves the note without an account.
      if (isBlank && !mark) await this.shelf.writeMark(encodeEntries([BLANK]), true);
      if (mayBegin && !isNoted && this.options.isOnlyShelf) await writeNote(this.log, Note.accounted, '');
      if (mayBegin) await keepIdentity(this);
    });
    if (mark ? this.wasMissing || !(await agreesWith(this, mark)) : !isBlank)
      await this.tolerate(() => this.settle(mark));
    this.watch();
  }

  /** For a store that is about to go back in time on purpose. */
  async beginAnew(): Promise<void> {
    await this.shelf.clear();
    if (this.options.isOnlyShelf) await writeNote(this.log, Note.accounted, undefined);
    await this.open(true);
  }

  /** Throws the reason if the account cannot be written. */
  async probe(): Promise<void> {
    await this.shelf.probe?.();
    if (this.failure && !(await this.save())) throw this.failure;
  }

  entries(): AsyncIterable<Entry> {
    return readEntries(this.shelf, 'entries');
  }

  async enter(entries: readonly Entry[]): Promise<void> {
    if (!this.isKept || entries.length === 0) return;
    if (!this.needsAllBlobs) this.added += entries.length;
    await this.tolerate(() => this.append(entries));
  }

  /** Gives every sound event. By its end, what is lost or damaged is on record. */
  async *compareEvents(options: CompareOptions = {}): AsyncGenerator<SoundPage> {
    const comparison = new EventComparison(this, options);
    yield* comparison.walk();
    await this.save();
    const upTo = this.followedTo;
    await comparison.judge();
    if (this.isKept) await comparison.complete(upTo);
  }

  /** The same for the records of blobs. */
  async compareBlobs(options: CompareOptions = {}): Promise<void> {
    await this.save();
    await compareBlobs(this, options);
  }

  /** Puts on record that so many events are gone which were not permanent. None of them came after `seq`. */
  recordGap(count: number, seq: number = LAST_SEQ): void {
    if (count > 0) this.losses.add([{ what: 'gap', seq, count, noticedAtMs: Date.now() }]);
  }

  /** Writes all that is known so far. Says whether that worked; the reason is in the log. */
  async save(): Promise<boolean> {
    if (this.isKept) await this.tolerate(() => this.flushes.add());
    return !this.failure;
  }

  /** For work that must not end without its record. */
  async mustSave(): Promise<void> {
    if (!(await this.save()))
      throw unavailable(`cannot write the account in ${this.description}`, this.failure);
  }

  async close(): Promise<void> {
    this.stopWatching?.();
    this.stopWatching = undefined;
    clearTimeout(this.gathering);
    await this.save();
    this.isKept = false;
    await this.shelf.close();
  }

  private async hasEntries(): Promise<boolean> {
    for await (const _ of this.entries()) return true;
    return false;
  }

  /** The stores go on without their account, which catches up once it can be written again. */
  private async tolerate(work: () => Promise<void>): Promise<void> {
    try {
      await work();
      this.failure = undefined;
    } catch (error) {
      const fields = { account: this.description, cause: messageOf(error) };
      if (!this.failure) this.options.logger('warn', 'the account could not be brought up to date', fields);
      this.failure = error;
    }
  }

  private watch(): void {
    const poll = setInterval(() => {
      this.mustLook = true;
      this.flushSoon();
    }, this.shelf.pollMs).unref();
    const grown = (): unknown => this.options.isSecond || this.flushSoon();
    const unwatch = this.log.watch({ grown, ephemeral: () => {} });
    this.stopWatching = (): void => {
      clearInterval(poll);
      unwatch();
    };
    this.flushSoon();
  }

  private noteBlob({ record, created }: Stored): void {
    const entry: Entry = { what: 'blob', id: record.sha256 };
    if (created) this.newBlobs.push(entry);
    this.losses.set(entry, 'held');
    this.flushSoon();
  }

  private flushSoon(): void {
    if (!this.stopWatching || this.gathering) return;
    const flush = async (): Promise<void> => {
      await this.save();
      this.gathering = undefined;
    };
    this.gathering = setTimeout(flush, this.failure ? this.shelf.pollMs : this.shelf.gatherMs).unref();
  }

  /** Names what is lost and enters what the account lacks. Only then may a new mark hide the disagreement. */
  private async settle(mark: Mark | undefined): Promise<void> {
    const head = await this.log.head();
    const comparison = new EventComparison(this, IN_TURNS);
    for await (const _ of comparison.walk());
    const lost = await comparison.judge();
    const { seq = 0 } = mark ?? {};
    // The account may lag, so a store that has gone back may lack more than is named, even once that is mended.
    if (seq > head || this.wasMissing)
      await noteBreak(this.log, this.wasMissing ? 0 : undefined).catch(() => {});
    this.recordGap(seq - head - lost.filter((entry) => entry.seq > head && entry.seq <= seq).length, seq);
    const { added } = this;
    await comparison.complete(head);
    await compareBlobs(this, IN_TURNS);
    if (this.added > added)
      this.options.logger('warn', 'the account was incomplete, and was made up from the store');
    await this.losses.sync(this.shelf, true);
    // If a power cut brought the higher mark back, it would tell of a loss again after the repair.
    await this.writeMark(NO_ID, head, true);
  }

  private async flush(): Promise<void> {
    this.losses.noteSettings();
    const hasNews = this.losses.hasUnsaved || this.newBlobs.length > 0;
    if (!hasNews && !this.mustLook && (await this.log.head()) === this.followedTo) return;
    const mark = await readMark(this.shelf);
    const mustSync = this.mustLook || this.losses.hasUnsaved || mark?.lossesBytes !== this.losses.bytes;
    this.mustLook = false;
    if (mustSync) await this.losses.sync(this.shelf, true);
    if (!mark || (await isBehind(this, mark))) return this.settle(mark);
    if (this.needsAllBlobs) await compareBlobs(this, IN_TURNS);
    await this.follow(mark, hasNews || this.needsAllBlobs);
    this.needsAllBlobs = false;
  }

  /** Enters the new blobs, and the permanent events behind the mark. */
  private async follow(mark: Mark, hasNews: boolean): Promise<void> {
    const blobs = this.newBlobs.length;
    let entries = this.newBlobs.slice();
    let { id } = mark;
    let seq = await this.log.head();
    const clubs = await clubsOf(this.log);
    // A damaged record is for a comparison to name.
    for await (const page of walkLog(this.log, {
      after: mark.seq,
      eventsPerPage: EVENTS_PER_TURN,
      onDamaged: () => {},
    })) {
      for (const stored of page) {
        seq = Math.max(seq, stored.seq);
        if (!isPermanentRecord(stored.json, this.log.sessionKinds, clubs)) continue;
        const entry = entryFor(JSON.parse(stored.json), stored.seq);
        entries.push(entry);
        id = entry.id;
        if (this.losses.lists(id)) await this.losses.recheck(entry);
      }
      await nextTurn();
      if (entries.length < ENTRIES_PER_WRITE) continue;
      await this.append(entries);
      await this.writeMark(id, page.at(-1)?.seq ?? seq);
      entries = [];
    }
    if (entries.length > 0) await this.append(entries);
    this.newBlobs.splice(0, blobs);
    if (hasNews || seq > mark.seq) await this.writeMark(id, seq);
    this.followedTo = seq;
  }

  private append(entries: readonly Entry[]): Promise<void> {
    return this.shelf.append('entries', encodeEntries(entries));
  }

  private async writeMark(id: string, seq: number, isDurable: boolean = false): Promise<void> {
    const { blobs } = await this.blobs.totals();
    const entriesBytes = (await this.shelf.sizeOf('entries')) ?? 0;
    const mark: Mark = { what: 'mark', id, seq, blobs, entriesBytes, lossesBytes: this.losses.bytes };
    await this.shelf.writeMark(encodeEntries([mark]), isDurable);
    this.followedTo = seq;
  }
}
