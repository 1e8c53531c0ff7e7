// One node's connections to PostgreSQL. They come back unaided after any fault.

import type { Clock } from '../../../shared/clock.js';
import { Failure, messageOf, refuseNewerFormat } from '../../../shared/failure.js';
import { type Logger, pairsOf } from '../../../shared/logger.js';
import type { Sql, SqlSchema } from '../../../shared/sql.js';
import { type DatabaseAddress, parseDatabaseAddress } from './address.js';
import { Dialer, isAboutTls } from './dialer.js';
import { Heartbeat } from './heartbeat.js';
import { type PoolMonitor, PostgresPool } from './pool.js';

export interface DatabaseWatcher {
  notified(topic: string): void;
  /** Called several times a second, since a NOTIFY can be lost. */
  ticked(): void;
}

const PROMPT_CONNECTIONS = 5;
export const BULK_CONNECTIONS = 6;
const OLDEST_SERVER = 15;
/** "rulekeep" in ASCII. */
const MIGRATION_LOCK = "x'72756c656b656570'::bigint";
const SILENT = 'the database does not answer';

/** A connection that is less safe than its URL suggests must not go unmentioned for want of a log. */
const processWarnings: Logger = (_level, message, fields) =>
  process.emitWarning([message, ...pairsOf(fields)].join(' '));

export class PostgresDatabase {
  /** For writes and live delivery, which must never queue behind queries. */
  readonly prompt: PostgresPool;
  readonly bulk: PostgresPool;
  readonly watchers: Set<DatabaseWatcher> = new Set();
  /** Holds no secret. */
  readonly description: string;
  private readonly heartbeat: Heartbeat;
  private readonly dialer: Dialer;
  private closing: Promise<void> | undefined;

  /** `clock` is the one whose drift is watched. */
  static async open(
    url: string,
    clock: Clock = Date.now,
    logger: Logger = processWarnings,
  ): Promise<PostgresDatabase> {
    const database = new PostgresDatabase(parseDatabaseAddress(url), clock, logger);
    try {
      await database.heartbeat.start();
      await database.checkServer(logger);
      return database;
    } catch (error) {
      await database.close();
      throw database.failureFrom(error);
    }
  }

  private constructor(address: DatabaseAddress, clock: Clock, logger: Logger) {
    const dialer = new Dialer(address, logger);
    this.dialer = dialer;
    this.description = address.description;
    const monitor: PoolMonitor = {
      outage: () => (this.heartbeat.isSilent ? new Error(SILENT) : undefined),
      answered: () => this.heartbeat.heardElsewhere(),
      refused: (error) => isAboutTls(error) && this.heartbeat.redial(),
    };
    this.prompt = new PostgresPool(dialer, PROMPT_CONNECTIONS, monitor);
    this.bulk = new PostgresPool(dialer, BULK_CONNECTIONS, monitor);
    this.heartbeat = new Heartbeat({
      dialer,
      clock,
      notified: (topic) => {
        for (const watcher of this.watchers) watcher.notified(topic);
      },
      ticked: () => {
        for (const watcher of this.watchers) watcher.ticked();
      },
      fellSilent: () => {
        for (const pool of [this.prompt, this.bulk]) pool.abandonCalls(new Error(SILENT));
      },
    });
  }

  get hasClockDrifted(): boolean {
    return this.heartbeat.hasDrifted;
  }

  /** One line for the operator, from whatever went wrong while opening. */
  failureFrom(error: unknown): Failure {
    if (error instanceof Failure) return error;
    const cause = /client password must be/.test(messageOf(error))
      ? 'it asks for a password'
      : messageOf(error);
    return new Failure('unavailable', `cannot use the database ${this.description}: ${cause}`);
  }

  /** 0 if the tables are not there. Tables of a later version are refused. */
  async versionOf(schema: SqlSchema, sql: Sql = this.bulk): Promise<number> {
    const tables = await sql.query("SELECT 1 WHERE to_regclass('rulekeep_versions') IS NOT NULL");
    const text = 'SELECT version FROM rulekeep_versions WHERE part = $1';
    const [row] = tables.length === 0 ? [] : await sql.query<{ version: number }>(text, [schema.part]);
    const version = row?.version ?? 0;
    refuseNewerFormat(`the ${schema.part} in ${this.description}`, version, schema.steps.length);
    return version;
  }

  /** All steps or none. Of several nodes that start at once, one migrates while the others wait. */
  async migrate(schema: SqlSchema): Promise<void> {
    if ((await this.versionOf(schema)) === schema.steps.length) return;
    await this.bulk.transaction(async (sql) => {
      await sql.query(`SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`);
      await sql.query(
        'CREATE TABLE IF NOT EXISTS rulekeep_versions (part text PRIMARY KEY, version int NOT NULL)',
      );
      for (const step of schema.steps.slice(await this.versionOf(schema, sql))) await sql.query(step);
      sql.atCommit(
        'INSERT INTO rulekeep_versions VALUES ($1, $2) ON CONFLICT (part) DO UPDATE SET version = $2',
        [schema.part, schema.steps.length],
      );
    });
  }

  close(): Promise<void> {
    this.closing ??= Promise.all([this.prompt.close(), this.bulk.close()]).then(() => {
      this.heartbeat.stop();
      this.dialer.close();
    });
    return this.closing;
  }

  private async checkServer(logger: Logger): Promise<void> {
    const [server] = await this.bulk.query<{
      version: number;
      encoding: string;
      syncs: boolean;
      lacksStandby: boolean;
    }>(
      `SELECT current_setting('server_version_num')::int / 10000 AS version,
        current_setting('server_encoding') AS encoding, current_setting('fsync')::bool AS syncs,
        current_setting('synchronous_standby_names') <> ''
          AND NOT EXISTS (SELECT FROM pg_stat_replication WHERE coalesce(sync_state, 'sync') IN ('sync', 'quorum'))
          AS "lacksStandby"`,
    );
    if (!server || server.version < OLDEST_SERVER)
      throw new Error(`PostgreSQL ${OLDEST_SERVER} or later is needed`);
    if (server.encoding !== 'UTF8') throw new Error(`its encoding is ${server.encoding}, and must be UTF8`);
    if (!server.syncs)
      logger('warn', 'the database has fsync off, so a power cut can lose acknowledged events');
    if (server.lacksStandby) {
      logger('warn', "the database's synchronous standby is away, so no write succeeds until it is back");
    }
  }
}
