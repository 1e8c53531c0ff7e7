import { resolve } from 'node:path';
import type { RootDatabase } from 'lmdb';
import { commit } from '../../../shared/lmdb.js';
import type { Filter } from '../../../shared/nostr/filter.js';
import type { WireText } from '../../socket/text-frames.js';
import { BaseLog } from '../base-log.js';
import {
  type AppendOutcome,
  type ClientWrite,
  type EventHead,
  type EventLog,
  type LogOptions,
  type LogUsage,
  type LogWatcher,
  MAX_SINCE_BYTES,
  type Match,
  type NewEvent,
  NO_QUOTA,
  type Quota,
  type Role,
  type StoredEvent,
  type Written,
} from '../event-log.js';
import { settleLogSettings } from '../log-settings.js';
import { applyCopies, type Removed } from '../write-rules.js';
import { Entry, EXPIRY_TERM } from './entries.js';
import { fileNumber } from './environment.js';
import { isLargeBatch, isLargeRemoval } from './large-work.js';
import { TermReader } from './merge.js';
import { type OpenOptions, openMigrated } from './open.js';
import { decodeRecord, isSoundEvent } from './record.js';
import { Scan, type ScanSource } from './scan.js';
import { FORMAT, PLAIN_SETTINGS, readSettings, writeSettings } from './settings.js';
import {
  checkedNote,
  DISCARDED,
  damageOf,
  factsOf,
  holdsSound,
  type LmdbTables,
  notesIn,
  openTables,
  readCounters,
  readHead,
  readRecord,
  soundRecord,
  textOf,
} from './tables.js';
import { callFor, type WriteCall, WriteThread } from './write-thread.js';
import { type LmdbWriteView, withView } from './write-view.js';

/** How soon a watcher learns of what another process has committed. */
const POLL_MS = 100;
const EXPIRED_PER_PAGE = 256;

/** The embedded event store. Several processes may open one directory. */
export class LmdbLog extends BaseLog implements EventLog, ScanSource {
  readonly tables: LmdbTables;
  readonly role: Role;
  /** Grows when another process declares a kind. */
  readonly sessionKinds: Set<number> = new Set();

  private settingsBytes: number | undefined;
  private poll: NodeJS.Timeout | undefined;

  /** Makes the store if it is absent, and migrates one of format 1. The caller syncs a new directory's name. */
  static async open(directory: string, options: OpenOptions = {}): Promise<LmdbLog> {
    const root = await openMigrated(directory, options);
    try {
      return new LmdbLog(
        root,
        options,
        new WriteThread({ directory: resolve(directory), file: fileNumber(directory) }),
      );
    } catch (error) {
      await root.close();
      throw error;
    }
  }

  private constructor(
    root: RootDatabase,
    options: LogOptions,
    private readonly thread: WriteThread,
  ) {
    super();
    [this.tables, this.role] = root.transactionSync(() => {
      const tables = openTables(root);
      const settings = settleLogSettings(readSettings(tables.meta), options, FORMAT);
      writeSettings(tables.meta, settings, readHead(tables));
      return [tables, settings.role] as const;
    });
    this.learnSessionKinds();
  }

  override async append(batch: readonly NewEvent[], quota: Quota): Promise<AppendOutcome[]> {
    const outcomes = await (isLargeBatch(this, batch)
      ? this.onThread<AppendOutcome[]>(callFor('copies', batch, quota))
      : super.append(batch, quota));
    for (const [index, entry] of batch.entries()) {
      if (outcomes[index] === 'duplicate' && this.isMendedBy(entry)) outcomes[index] = await this.mend(entry);
    }
    return outcomes;
  }

  override async admit(batch: readonly ClientWrite[], quota: Quota): Promise<Written[]> {
    const isLarge = isLargeBatch(this, batch);
    // A batch of light writes does not wait for the thread to start.
    if (isLarge) void this.thread.warmUp();
    const results = await (isLarge && this.thread.isReady
      ? this.onThread<Written[]>(callFor('clients', batch, quota))
      : super.admit(batch, quota));
    for (const [index, { event, json, mends }] of batch.entries()) {
      if (results[index]?.outcome !== 'duplicate' || !this.isMendedBy({ event, json, mends })) continue;
      results[index] = { outcome: await this.mend({ event, json, mends }) };
    }
    return results;
  }

  override readyForHeavyWrites(): Promise<void> {
    return this.thread.warmUp();
  }

  async broadcast(json: string): Promise<void> {
    for (const watcher of this.watchers) watcher.ephemeral(json);
  }

  async has(id: string): Promise<boolean> {
    // Every write asks this just before its kind is judged.
    this.learnSessionKinds();
    return holdsSound(this.tables, id);
  }

  async head(): Promise<number> {
    this.tables.root.resetReadTxn();
    return readHead(this.tables);
  }

  scan(filter: Filter, upTo: number, address?: string): AsyncIterable<EventHead[]> {
    return new Scan(this, filter, upTo, address, true).pages() as AsyncIterable<EventHead[]>;
  }

  override matches(filter: Filter, upTo: number, address?: string): AsyncIterable<Match[]> {
    return new Scan(this, filter, upTo, address, false).pages();
  }

  override tally(
    filter: Filter,
    upTo: number,
    address: string,
    onPlain: (count: number) => void,
  ): AsyncIterable<Match[]> {
    return new Scan(this, filter, upTo, address, false).tally(onPlain);
  }

  read(seqs: readonly number[], address?: string): Promise<StoredEvent[]> {
    return this.readAs('utf8', seqs, address);
  }

  override readForWire(seqs: readonly number[], address?: string): Promise<StoredEvent<WireText>[]> {
    return this.readAs('latin1', seqs, address) as Promise<StoredEvent<WireText>[]>;
  }

  private async readAs(
    encoding: 'utf8' | 'latin1',
    seqs: readonly number[],
    address?: string,
  ): Promise<StoredEvent[]> {
    if (this.slices.isSpent()) await this.slices.next(address);
    const events: StoredEvent[] = [];
    for (const seq of seqs) {
      const record = readRecord(this.tables, seq);
      if (record) events.push({ seq, json: textOf(record, encoding) });
    }
    return events;
  }

  async since(seq: number, maxEvents: number): Promise<StoredEvent[]> {
    this.tables.root.resetReadTxn();
    this.learnSessionKinds();
    const events: StoredEvent[] = [];
    let bytes = 0;
    for (const { key, value } of this.tables.events.getRange({ start: seq + 1, limit: maxEvents })) {
      if (!isSoundEvent(value, key)) {
        if (events.length > 0) break;
        throw damageOf(this.tables, this.placeOfDamage(key, value, seq), value);
      }
      events.push({ seq: key, json: textOf(value) });
      bytes += value.length;
      if (bytes >= MAX_SINCE_BYTES) break;
    }
    return events;
  }

  async *expired(now: number): AsyncGenerator<string[]> {
    const reader = new TermReader(this.tables, EXPIRY_TERM, '', EXPIRED_PER_PAGE, EXPIRED_PER_PAGE);
    const isDue = (): boolean => reader.advance() && Entry.expiry(reader.entries, reader.at) <= now;
    for (let hasMore = isDue(); hasMore; ) {
      const ids: string[] = [];
      for (let seen = 0; hasMore && seen < EXPIRED_PER_PAGE; seen++, hasMore = isDue()) {
        if (this.sessionKinds.has(Entry.kind(reader.entries, reader.at))) continue;
        const record = soundRecord(this.tables, Entry.seq(reader.entries, reader.at));
        if (record) ids.push(factsOf(record).id);
      }
      yield ids;
    }
  }

  /** Gives up an event whose record is damaged or gone. The next rebuild clears what points at it. */
  discard(seq: number): Promise<void> {
    const { events, meta } = this.tables;
    return this.write(() => {
      if (soundRecord(this.tables, seq) || meta.doesExist(DISCARDED + seq)) return;
      events.removeSync(seq);
      meta.putSync(DISCARDED + seq, Buffer.alloc(0));
    });
  }

  override watch(watcher: LogWatcher): () => void {
    this.poll ??= setInterval(() => this.wakeWatchers(), POLL_MS).unref();
    return super.watch(watcher);
  }

  async usage(): Promise<LogUsage> {
    this.tables.root.resetReadTxn();
    const { events, bytes } = readCounters(this.tables);
    return { events, bytes };
  }

  notes(prefix: string): AsyncIterable<[string, string]> {
    return notesIn(this.tables.notes, prefix, checkedNote);
  }

  setNotes(notes: ReadonlyMap<string, string | undefined>): Promise<void> {
    return this.write((view) => {
      for (const [key, value] of notes) {
        if (value === undefined) this.tables.notes.removeSync(key);
        else view.setNote(key, value);
      }
    });
  }

  clockFault(): undefined {
    return undefined;
  }

  async close(): Promise<void> {
    clearInterval(this.poll);
    await this.thread.close();
    await this.tables.root.close();
  }

  protected override removeSome(ids: readonly string[]): Promise<Removed> {
    return isLargeRemoval(this.tables, ids)
      ? this.onThread({ rules: 'removals', ids })
      : super.removeSome(ids);
  }

  protected write<T>(change: (view: LmdbWriteView) => T): Promise<T> {
    return commit(this.tables.root, () => {
      this.learnSessionKinds();
      return withView(this.tables, this.sessionKinds, change);
    });
  }

  private async onThread<T>(call: WriteCall): Promise<T> {
    const result = await this.thread.write(call);
    this.tables.root.resetReadTxn();
    this.wakeWatchers();
    return result as T;
  }

  /** Kinds are only ever added, so the length of the settings tells whether they have changed. */
  private learnSessionKinds(): void {
    const bytes = this.tables.meta.getBinaryFast(PLAIN_SETTINGS)?.length;
    if (bytes === this.settingsBytes) return;
    for (const kind of readSettings(this.tables.meta)?.sessionKinds ?? []) this.sessionKinds.add(kind);
    this.settingsBytes = bytes;
  }

  /** Where a walk can go on from. If it is the key that is damaged, going on from it would pass over sound records. */
  private placeOfDamage(key: number, record: Buffer, after: number): number {
    const seq = decodeRecord(record)?.seq ?? key;
    return seq > after && seq <= readHead(this.tables) ? seq : after + 1;
  }

  private isMendedBy({ event, mends }: NewEvent): boolean {
    return mends === true || !holdsSound(this.tables, event.id);
  }

  /** The event had its room already. The rules apply again, since it may have been replaced or deleted meanwhile. */
  private mend(entry: NewEvent): Promise<AppendOutcome> {
    return this.write((view) => {
      if (!view.has(entry.event.id) || !this.isMendedBy(entry)) return 'duplicate';
      view.takeOut(entry);
      return applyCopies(view, [{ ...entry, mends: true }], NO_QUOTA)[0] as AppendOutcome;
    });
  }
}
