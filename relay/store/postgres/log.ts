// The shared event store. Any number of nodes may open one database.

import { Failure } from '../../../shared/failure.js';
import { type Logger, silentLogger } from '../../../shared/logger.js';
import type { Filter } from '../../../shared/nostr/filter.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { hexList } from '../../../shared/sql.js';
import { Batcher } from '../../batcher.js';
import { BaseLog } from '../base-log.js';
import type {
  EventHead,
  EventLog,
  LogOptions,
  LogUsage,
  LogWatcher,
  NewEvent,
  Quota,
  StoredEvent,
  Written,
} from '../event-log.js';
import { type LogSettings, settleLogSettings } from '../log-settings.js';
import type { WriteView } from '../write-view.js';
import {
  clearTraces,
  discardRow,
  isDamaged,
  mendRow,
  soundRows,
  TEXT_COLUMNS,
  type TextRow,
} from './damage.js';
import type { PostgresDatabase } from './database.js';
import { BULK_CONNECTIONS } from './database.js';
import { EPHEMERAL_TOPIC, EphemeralLog } from './ephemeral.js';
import { poolInTurns } from './query-turns.js';
import { expiredIds, readEvents, scanDatabase } from './scan.js';
import { hexOf, LOG_SCHEMA, selectSince } from './schema.js';
import { PostgresWriteView, ReadSet } from './write-view.js';
import { arrayOf, type LogState, lockLog, readState, readUnknown, saveView } from './writes.js';

export interface PostgresLogOptions extends LogOptions {
  /** Makes nothing, and fails if the tables are not there. */
  mustExist?: boolean;
  logger?: Logger;
}

const FORMAT: number = LOG_SCHEMA.steps.length;
const IDS_PER_LOOKUP = 2048;
const NOTES_PER_READ = 1000;
const UPKEEP_MS = 2000;
// Sashité's clients take "created_at" or "timestamp" in a refusal for an error of their own clock.
const CLOCK_FAULT = "this node's clock disagrees with its database's; try again later";

const FIND_IDS = `SELECT seq, kind, encode(id, 'hex') AS id,
  CASE WHEN kind = ANY ($2::int[]) THEN json END AS json FROM rulekeep_events e WHERE e.id = ANY (${hexList('$1')})`;
const SINCE = selectSince('rulekeep_events', TEXT_COLUMNS);
const READ_NOTES = `SELECT key, value FROM rulekeep_notes
  WHERE key >= decode($1, 'hex') AND key < decode($2, 'hex') ORDER BY key LIMIT ${NOTES_PER_READ}`;

function settle(state: LogState, options: LogOptions): LogSettings {
  return settleLogSettings(state.settings === null ? undefined : JSON.parse(state.settings), options, FORMAT);
}

/** Writes only what has changed, so that a node starts and reads while a synchronous standby is away. */
async function keepSettings({ prompt }: PostgresDatabase, options: LogOptions): Promise<LogSettings> {
  const state = await readState(prompt);
  const present = settle(state, options);
  if (JSON.stringify(present) === state.settings) return present;
  return prompt.transaction(async (transaction) => {
    const settings = settle(await lockLog(transaction), options);
    transaction.atCommit('UPDATE rulekeep_log SET settings = $1 WHERE only_row', [JSON.stringify(settings)]);
    return settings;
  });
}

export class PostgresLog extends BaseLog implements EventLog {
  private readonly upkeep: NodeJS.Timeout = setInterval(() => this.keepUp(), UPKEEP_MS).unref();
  private readonly states: Batcher<void, LogState>;
  private readonly lookups: Batcher<string, boolean>;
  private readonly poolFor: ReturnType<typeof poolInTurns>;

  /** Takes over the database, and closes it with itself or when opening fails. */
  static async open(database: PostgresDatabase, options: PostgresLogOptions = {}): Promise<PostgresLog> {
    try {
      if (options.mustExist && (await database.versionOf(LOG_SCHEMA)) === 0) {
        throw new Failure('usage', `there is no store in ${database.description}`);
      }
      await database.migrate(LOG_SCHEMA);
      const settings = await keepSettings(database, options);
      const watchers = new Set<LogWatcher>();
      const deliver = (json: string): void => {
        for (const watcher of watchers) watcher.ephemeral(json);
      };
      const ephemeral = await EphemeralLog.open(database.prompt, deliver, options.logger ?? silentLogger);
      return new PostgresLog(database, ephemeral, watchers, settings);
    } catch (error) {
      await database.close();
      throw database.failureFrom(error);
    }
  }

  private constructor(
    readonly database: PostgresDatabase,
    private readonly ephemeral: EphemeralLog,
    watchers: Set<LogWatcher>,
    settings: LogSettings,
  ) {
    super(settings, watchers);
    this.poolFor = poolInTurns(database.bulk, BULK_CONNECTIONS, this.slices);
    this.states = new Batcher(async (calls) =>
      Array(calls.length).fill(this.adopt(await readState(database.prompt))),
    );
    this.lookups = new Batcher(
      async (ids) => {
        const rows = await database.prompt.query<TextRow>(FIND_IDS, [
          ids.join(),
          arrayOf([Kind.ruleSystem, ...this.sessionKinds]),
        ]);
        const found = new Set(
          rows.flatMap((row) => (row.json !== null && isDamaged(row, this.sessionKinds) ? [] : row.id)),
        );
        return ids.map((id) => found.has(id));
      },
      { maxWeight: IDS_PER_LOOKUP },
    );
    database.watchers.add({
      notified: (topic) => (topic === EPHEMERAL_TOPIC ? void ephemeral.catchUp() : this.wakeWatchers()),
      ticked: () => {
        void ephemeral.catchUp();
        this.wakeWatchers();
      },
    });
  }

  discard(seq: number): Promise<void> {
    return this.database.prompt.transaction((transaction) => discardRow(transaction, seq));
  }

  broadcast(json: string): Promise<void> {
    return this.ephemeral.broadcast(json);
  }

  has(id: string): Promise<boolean> {
    return this.lookups.add(id);
  }

  async head(): Promise<number> {
    return (await this.states.add()).head;
  }

  scan(filter: Filter, upTo: number, address?: string): AsyncIterable<EventHead[]> {
    return scanDatabase(this.poolFor(address), filter, upTo, this.sessionKinds);
  }

  async read(seqs: readonly number[], address?: string): Promise<StoredEvent[]> {
    return soundRows(await readEvents(this.poolFor(address), seqs), this.sessionKinds, true);
  }

  async since(seq: number, maxEvents: number, address?: string): Promise<StoredEvent[]> {
    const sql = address === undefined ? this.database.prompt : this.poolFor(address);
    return soundRows(await sql.query(SINCE, [seq, maxEvents]), this.sessionKinds, false);
  }

  expired(now: number): AsyncIterable<string[]> {
    return expiredIds(this.poolFor(), now, this.sessionKinds);
  }

  async usage(): Promise<LogUsage> {
    const { events, bytes } = await this.states.add();
    return { events, bytes };
  }

  async *notes(prefix: string, address?: string): AsyncGenerator<[string, string]> {
    const sql = address === undefined ? this.database.bulk : this.poolFor(address);
    for (let start = hexOf(prefix); ; ) {
      const range = [start, `${hexOf(prefix)}ff`];
      const page = await sql.query<{ key: Buffer; value: Buffer }>(READ_NOTES, range);
      for (const { key, value } of page) yield [key.toString(), value.toString()];
      if (page.length < NOTES_PER_READ) return;
      start = `${page.at(-1)?.key.toString('hex')}00`;
    }
  }

  clockFault(): string | undefined {
    return this.database.hasClockDrifted ? CLOCK_FAULT : undefined;
  }

  close(): Promise<void> {
    clearInterval(this.upkeep);
    this.database.watchers.clear();
    return this.database.close();
  }

  protected override async writeBatch(batch: readonly NewEvent[], quota: Quota): Promise<Written[]> {
    for (const entry of batch.filter(({ mends }) => mends)) {
      await this.database.prompt.transaction((transaction) =>
        clearTraces(transaction, entry, this.sessionKinds),
      );
    }
    return super.writeBatch(batch, quota);
  }

  protected async mend(entry: NewEvent): Promise<Written> {
    const isMended = await this.database.prompt.transaction((transaction) => mendRow(transaction, entry));
    return { outcome: isMended ? 'stored' : 'duplicate' };
  }

  /** Throws once a later version has migrated the store. */
  private adopt(state: LogState): LogState {
    for (const kind of settle(state, {}).sessionKinds) this.sessionKinds.add(kind);
    return state;
  }

  /** For a node that serves. A fault here shows in every other call too, so it is not reported. */
  private keepUp(): void {
    if (this.watchers.size > 0) void Promise.allSettled([this.states.add(), this.ephemeral.prune()]);
  }

  /** Two round trips as a rule: the lock with the reads, then the writes with the commit. */
  protected write<T>(change: (view: WriteView) => T): Promise<T> {
    const readSet = new ReadSet();
    const dryRun = new PostgresWriteView(readSet, { head: 0, events: 0, bytes: 0 }, this.sessionKinds);
    return this.database.prompt.transaction(async (transaction) => {
      change(dryRun);
      const [state] = await Promise.all([lockLog(transaction), readUnknown(transaction, readSet, dryRun)]);
      this.adopt(state);
      for (;;) {
        const view = new PostgresWriteView(readSet, state, this.sessionKinds);
        const result = change(view);
        if (!view.wasDryRun) return saveView(transaction, view).then(() => result);
        await readUnknown(transaction, readSet, view);
      }
    });
  }
}
