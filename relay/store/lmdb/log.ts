// The embedded event store. Several processes may open one directory.

import { resolve } from 'node:path';
import { commit } from '../../../shared/lmdb.js';
import type { Filter } from '../../../shared/nostr/filter.js';
import type { WireText } from '../../wire-text.js';
import { BaseLog } from '../base-log.js';
import {
  type EventHead,
  type EventLog,
  type LogUsage,
  type LogWatcher,
  MAX_PAGE_EVENTS,
  MAX_SINCE_BYTES,
  type Match,
  type NewEvent,
  NO_QUOTA,
  type Quota,
  type Siblings,
  type StoredEvent,
  type Written,
} from '../event-log.js';
import { type LogSettings, settleLogSettings } from '../log-settings.js';
import { applyWrites, type Removed } from '../write-rules.js';
import { EXPIRY_TERM, IndexEntry } from './entries.js';
import { fileNumber } from './environment.js';
import { isLargeBatch, isLargeRemoval } from './large-work.js';
import { TermReader } from './merge.js';
import { type OpenOptions, openMigrated } from './open.js';
import { decodeRecord, isSoundEvent } from './record.js';
import { Scan } from './scan.js';
import { FORMAT, PLAIN_SETTINGS, readSettings, writeSettings } from './settings.js';
import { openTable } from './table.js';
import {
  DISCARDED,
  damageOf,
  factsOf,
  holdsSound,
  type LmdbTables,
  markRemoved,
  notesIn,
  openTables,
  readCounters,
  readHead,
  readRecord,
  recordText,
  soundRecord,
} from './tables.js';
import { callFor, type WriteCall, WriteThread } from './write-thread.js';
import { type LmdbWriteView, withView } from './write-view.js';

/** How soon a watcher learns of what a process has committed that is no sibling. */
const POLL_MS = 100;

export class LmdbLog extends BaseLog implements EventLog {
  private settingsBytes: number | undefined;
  private poll: NodeJS.Timeout | undefined;

  /** Makes the store if it is absent, and migrates one of an earlier format. The caller syncs a new directory's name. */
  static async open(directory: string, options: OpenOptions = {}): Promise<LmdbLog> {
    const root = await openMigrated(directory, options);
    try {
      return root.transactionSync(() => {
        const stored = readSettings(openTable(root, 'meta', false));
        const settings = settleLogSettings(stored, options, FORMAT);
        const tables = openTables(root, stored === undefined);
        writeSettings(tables.meta, settings, readHead(tables));
        const thread = new WriteThread({ directory: resolve(directory), file: fileNumber(directory) });
        return new LmdbLog(tables, thread, settings, options.siblings);
      });
    } catch (error) {
      await root.close();
      throw error;
    }
  }

  private constructor(
    readonly tables: LmdbTables,
    private readonly thread: WriteThread,
    settings: LogSettings,
    private readonly siblings: Siblings | undefined,
  ) {
    super(settings);
    siblings?.listen({ grown: () => this.wakeWatchers(), ephemeral: (json) => this.handOn(json) });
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

  override readUndecoded(seqs: readonly number[], address?: string): Promise<StoredEvent<WireText>[]> {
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
      if (record) events.push({ seq, json: recordText(record, encoding) });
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
      events.push({ seq: key, json: recordText(value) });
      bytes += value.length;
      if (bytes >= MAX_SINCE_BYTES) break;
    }
    return events;
  }

  async usage(): Promise<LogUsage> {
    this.tables.root.resetReadTxn();
    const { events, bytes } = readCounters(this.tables);
    return { events, bytes };
  }

  notes(prefix: string): AsyncIterable<[string, string]> {
    return notesIn(this.tables.notes, prefix);
  }

  clockFault(): undefined {
    return undefined;
  }

  override async admit(batch: readonly NewEvent[], quota: Quota): Promise<Written[]> {
    const results = await super.admit(batch, quota);
    void this.siblings?.tell();
    return results;
  }

  override readyForHeavyWrites(): Promise<void> {
    return this.thread.warmUp();
  }

  async broadcast(json: string): Promise<void> {
    this.handOn(json);
    await this.siblings?.tell(json);
  }

  async *expired(now: number): AsyncGenerator<string[]> {
    const reader = new TermReader(this.tables, EXPIRY_TERM, '', MAX_PAGE_EVENTS, MAX_PAGE_EVENTS);
    const isDue = (): boolean => reader.advance() && IndexEntry.expiry(reader.entries, reader.at) <= now;
    for (let hasMore = isDue(); hasMore; ) {
      const ids: string[] = [];
      for (let seen = 0; hasMore && seen < MAX_PAGE_EVENTS; seen++, hasMore = isDue()) {
        if (this.sessionKinds.has(IndexEntry.kind(reader.entries, reader.at))) continue;
        const record = soundRecord(this.tables, IndexEntry.seq(reader.entries, reader.at));
        if (record) ids.push(factsOf(record).id);
      }
      yield ids;
    }
  }

  discard(seq: number): Promise<void> {
    const { events, meta } = this.tables;
    return this.write(() => {
      if (soundRecord(this.tables, seq) || meta.doesExist(DISCARDED + seq)) return;
      events.removeSync(seq);
      markRemoved(this.tables, seq);
      meta.putSync(DISCARDED + seq, Buffer.alloc(0));
    });
  }

  override watch(watcher: LogWatcher): () => void {
    this.poll ??= setInterval(() => this.wakeWatchers(), POLL_MS).unref();
    return super.watch(watcher);
  }

  async close(): Promise<void> {
    clearInterval(this.poll);
    await this.thread.close();
    await this.tables.root.close();
  }

  protected override writeBatch(batch: readonly NewEvent[], quota: Quota): Promise<Written[]> {
    if (!isLargeBatch(this, batch)) return super.writeBatch(batch, quota);
    void this.thread.warmUp();
    // Clients do not wait for the thread to start.
    if (batch[0]?.sender && !this.thread.isReady) return super.writeBatch(batch, quota);
    return this.onThread(callFor(batch, quota));
  }

  protected override removeSome(ids: readonly string[]): Promise<Removed> {
    return isLargeRemoval(this.tables, ids) ? this.onThread({ ids }) : super.removeSome(ids);
  }

  protected write<T>(change: (view: LmdbWriteView) => T): Promise<T> {
    return commit(this.tables.root, () => {
      this.learnSessionKinds();
      return withView(this.tables, this.sessionKinds, change);
    });
  }

  private handOn(ephemeral: string): void {
    for (const watcher of this.watchers) watcher.ephemeral(ephemeral);
  }

  private async onThread<T>(call: WriteCall): Promise<T> {
    const result = await this.thread.write(call);
    this.tables.root.resetReadTxn();
    return result as T;
  }

  /** The event had its room already. The rules apply again, since it may have been replaced or deleted meanwhile. */
  protected mend({ event, json, vanishes, mends }: NewEvent): Promise<Written> {
    return this.write((view) => {
      if (!view.has(event.id) || (!mends && holdsSound(this.tables, event.id)))
        return { outcome: 'duplicate' };
      view.takeOut({ event, json });
      const [written] = applyWrites(view, [{ event, json, vanishes, mends: true }], NO_QUOTA);
      return { outcome: (written as Written).outcome };
    });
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
}
