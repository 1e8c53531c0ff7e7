import { resolve } from 'node:path';
import type { RootDatabase } from 'lmdb';
import { commit } from '../../../shared/lmdb.js';
import {
  type AppendOutcome,
  type ClientWrite,
  type EventLog,
  type LogOptions,
  type LogWatcher,
  type NewEvent,
  NO_QUOTA,
  type Quota,
  type Written,
} from '../event-log.js';
import { settleLogSettings } from '../log-settings.js';
import { applyCopies, type Removed } from '../write-rules.js';
import { Entry, EXPIRY_TERM } from './entries.js';
import { fileNumber } from './environment.js';
import { isLargeBatch, isLargeRemoval } from './large-work.js';
import { TermReader } from './merge.js';
import { type OpenOptions, openMigrated } from './open.js';
import { LmdbReader } from './reader.js';
import { FORMAT, readSettings, writeSettings } from './settings.js';
import { openTable } from './table.js';
import {
  DISCARDED,
  factsOf,
  holdsSound,
  type LmdbTables,
  markRemoved,
  openTables,
  readHead,
  soundRecord,
} from './tables.js';
import { callFor, type WriteCall, WriteThread } from './write-thread.js';
import { type LmdbWriteView, withView } from './write-view.js';

/** How soon a watcher learns of what another process has committed. */
const POLL_MS = 100;
const EXPIRED_PER_PAGE = 256;

/** The embedded event store. Several processes may open one directory. */
export class LmdbLog extends LmdbReader<LmdbTables> implements EventLog {
  private poll: NodeJS.Timeout | undefined;

  /** Makes the store if it is absent, and migrates one of an earlier format. The caller syncs a new directory's name. */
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
    const [tables, settings] = root.transactionSync(() => {
      const stored = readSettings(openTable(root, 'meta', false));
      const settings = settleLogSettings(stored, options, FORMAT);
      const tables = openTables(root, stored === undefined);
      writeSettings(tables.meta, settings, readHead(tables));
      return [tables, settings] as const;
    });
    super(tables, settings);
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
      markRemoved(this.tables, seq);
      meta.putSync(DISCARDED + seq, Buffer.alloc(0));
    });
  }

  override watch(watcher: LogWatcher): () => void {
    this.poll ??= setInterval(() => this.wakeWatchers(), POLL_MS).unref();
    return super.watch(watcher);
  }

  setNotes(notes: ReadonlyMap<string, string | undefined>): Promise<void> {
    return this.write((view) => {
      for (const [key, value] of notes) view.setNote(key, value);
    });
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
