import { mkdir } from 'node:fs/promises';
import { open } from 'lmdb';
import { commit, DURABLE_OPTIONS } from '../../../shared/lmdb.js';
import type { Filter } from '../../../shared/nostr/filter.js';
import { TimeSlices } from '../../time-slices.js';
import { BaseLog } from '../base-log.js';
import {
  type EventHead,
  type EventLog,
  type LogOptions,
  type LogUsage,
  type LogWatcher,
  MAX_SINCE_BYTES,
  type Role,
  type StoredEvent,
} from '../event-log.js';
import { expiredIds } from '../index-keys.js';
import { type LogSettings, settleLogSettings } from '../log-settings.js';
import { scanTables } from './scan.js';
import { type LmdbTables, LmdbWriteView, openTables, readCounters } from './tables.js';

const FORMAT = 1;
/** How soon a watcher learns of what another process has committed. */
const POLL_MS = 100;
const NOTES_PER_READ = 1000;
const LMDB_OPTIONS = {
  noSubdir: false,
  ...DURABLE_OPTIONS,
  // Each commit rewrites the free pages held in memory, and a large batch leaves thousands. The rest stay on disk.
  maxFreeSpaceToRetain: 1000,
};

/** The embedded event store. Several processes may open one directory. */
export class LmdbLog extends BaseLog implements EventLog {
  readonly role: Role;
  readonly sessionKinds: ReadonlySet<number>;
  private readonly slices: TimeSlices = new TimeSlices();
  private poll: NodeJS.Timeout | undefined;

  /** The caller syncs a new directory's name. */
  static async open(directory: string, options: LogOptions = {}): Promise<LmdbLog> {
    await mkdir(directory, { recursive: true });
    const root = open({ path: directory, ...LMDB_OPTIONS });
    try {
      const { tables, settings } = root.transactionSync(() => {
        const tables = openTables(root);
        const stored = tables.meta.get('settings');
        const settings = settleLogSettings(stored && JSON.parse(stored), options, FORMAT);
        if (JSON.stringify(settings) !== stored) tables.meta.putSync('settings', JSON.stringify(settings));
        return { tables, settings };
      });
      return new LmdbLog(tables, settings);
    } catch (error) {
      await root.close();
      throw error;
    }
  }

  private constructor(
    readonly tables: LmdbTables,
    settings: LogSettings,
  ) {
    super();
    this.role = settings.role;
    this.sessionKinds = new Set(settings.sessionKinds);
  }

  async broadcast(json: string): Promise<void> {
    for (const watcher of this.watchers) watcher.ephemeral(json);
  }

  async has(id: string): Promise<boolean> {
    return this.tables.ids.doesExist(id);
  }

  async head(): Promise<number> {
    this.tables.root.resetReadTxn();
    return readCounters(this.tables).head;
  }

  scan(filter: Filter, upTo: number, address?: string): AsyncIterable<EventHead[]> {
    return scanTables(this.tables, this.slices, filter, upTo, address);
  }

  async read(seqs: readonly number[], address?: string): Promise<StoredEvent[]> {
    if (this.slices.isSpent()) await this.slices.next(address);
    const events: StoredEvent[] = [];
    for (const seq of seqs) {
      const json = this.tables.events.get(seq);
      if (json !== undefined) events.push({ seq, json });
    }
    return events;
  }

  async since(seq: number, maxEvents: number): Promise<StoredEvent[]> {
    this.tables.root.resetReadTxn();
    const events: StoredEvent[] = [];
    let bytes = 0;
    for (const { key, value } of this.tables.events.getRange({ start: seq + 1, limit: maxEvents })) {
      events.push({ seq: key, json: value });
      bytes += value.length;
      if (bytes >= MAX_SINCE_BYTES) break;
    }
    return events;
  }

  expired(now: number): AsyncIterable<string[]> {
    return expiredIds(async (range) => [...this.tables.index.getKeys(range)], now, this.sessionKinds);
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

  async *notes(prefix: string): AsyncGenerator<[string, string]> {
    this.tables.root.resetReadTxn();
    for (let start = prefix, exclusiveStart = false; ; exclusiveStart = true) {
      const range = { start, exclusiveStart, end: `${prefix}\x7f`, limit: NOTES_PER_READ };
      const page = [...this.tables.notes.getRange(range)];
      for (const { key, value } of page) {
        start = key;
        yield [key, value];
      }
      if (page.length < NOTES_PER_READ) return;
    }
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
    await this.tables.root.close();
  }

  protected write<T>(change: (view: LmdbWriteView) => T): Promise<T> {
    return commit(this.tables.root, () => {
      const view = new LmdbWriteView(this.tables, this.sessionKinds);
      const result = change(view);
      view.saveCounters();
      return result;
    });
  }
}
