// The embedded event store. Several processes may open one directory.

import { resolve } from 'node:path';
import type { RootDatabase } from 'lmdb';
import { commit } from '../../../shared/lmdb.js';
import {
  type EventLog,
  type LogOptions,
  type LogWatcher,
  type NewEvent,
  NO_QUOTA,
  type Quota,
  type Written,
} from '../event-log.js';
import { settleLogSettings } from '../log-settings.js';
import { applyWrites, type Removed } from '../write-rules.js';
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
}
