import { Socket } from 'node:net';
import type pg from 'pg';
import type { Clock } from '../../../shared/clock.js';
import { Failure, messageOf, refuseNewerFormat } from '../../../shared/failure.js';
import type { Sql, SqlSchema } from '../../../shared/sql.js';
import { connectionStringOf, describeDatabase } from './address.js';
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

/** One node's connections to PostgreSQL. They come back unaided after any fault. */
export class PostgresDatabase {
  /** For writes and live delivery, which must never queue behind queries. */
  readonly prompt: PostgresPool;
  readonly bulk: PostgresPool;
  readonly watchers: Set<DatabaseWatcher> = new Set();
  private readonly heartbeat: Heartbeat;
  private readonly sockets: Set<Socket> = new Set();
  private closing: Promise<void> | undefined;

  /** `clock` is the one whose drift is watched. */
  static async open(url: string, clock: Clock = Date.now): Promise<PostgresDatabase> {
    const database = new PostgresDatabase(url, describeDatabase(url), clock);
    try {
      await database.heartbeat.start();
      await database.checkServer();
      return database;
    } catch (error) {
      await database.close();
      throw database.failureFrom(error);
    }
  }

  private constructor(
    url: string,
    /** Holds no secret. */
    readonly description: string,
    clock: Clock,
  ) {
    const config: pg.ClientConfig = {
      connectionString: connectionStringOf(url),
      application_name: 'rulekeep',
      keepAlive: true,
      stream: () => this.newSocket(),
    };
    const monitor: PoolMonitor = {
      outage: () => (this.heartbeat.isSilent ? new Error(SILENT) : undefined),
      answered: () => this.heartbeat.heardElsewhere(),
    };
    this.prompt = new PostgresPool(config, PROMPT_CONNECTIONS, monitor);
    this.bulk = new PostgresPool(config, BULK_CONNECTIONS, monitor);
    this.heartbeat = new Heartbeat({
      config,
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
      // A server that does not answer the goodbye would keep the process alive.
      for (const socket of this.sockets) socket.destroy();
    });
    return this.closing;
  }

  private newSocket(): Socket {
    const socket = new Socket();
    this.sockets.add(socket);
    return socket.once('close', () => this.sockets.delete(socket));
  }

  private async checkServer(): Promise<void> {
    const [server] = await this.bulk.query<{ version: number; encoding: string }>(
      `SELECT current_setting('server_version_num')::int / 10000 AS version,
        current_setting('server_encoding') AS encoding`,
    );
    if (!server || server.version < OLDEST_SERVER)
      throw new Error(`PostgreSQL ${OLDEST_SERVER} or later is needed`);
    if (server.encoding !== 'UTF8') throw new Error(`its encoding is ${server.encoding}, and must be UTF8`);
  }
}
