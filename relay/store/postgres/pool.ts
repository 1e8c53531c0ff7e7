// Connections to PostgreSQL, whose calls fail at once when the database goes silent.

import pg from 'pg';
import type { SqlPool, SqlTransaction, SqlValue } from '../../../shared/sql.js';
import type { Dialer } from './dialer.js';

const WAIT_FOR_CONNECTION_MS = 5000;
const IDLE_MS = 60_000;
/** Longer than the server's own limit, so this only ends a connection that has died unnoticed. */
const WAIT_FOR_ANSWER_MS = 20_000;

// Every statement is written for one index. A plan made while a table was small would scan it when it is large.
// A node that freezes while it holds a lock is cut off, so that the others can go on.
// Large events are compressed under that lock, and the default method is slow.
// A commit waits for the disk and for any synchronous standby, whatever the server's default is or becomes.
const SESSION_SETTINGS = `
  SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan;
  SET statement_timeout = '15s'; SET idle_in_transaction_session_timeout = '3s';
  SET default_transaction_isolation = 'read committed';
  SELECT set_config(name, 'lz4', false) FROM pg_settings
    WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals);
  SELECT set_config('synchronous_commit',
    CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false)`;

/** Counters and times stay far below 2^53. */
function parserFor(type: number): (text: string) => unknown {
  return type === pg.types.builtins.INT8 ? Number : pg.types.getTypeParser(type, 'text');
}

const CLIENT_SETTINGS: pg.ClientConfig = { pipeline: true, types: { getTypeParser: parserFor } };

export interface PoolMonitor {
  /** While this gives a reason, calls fail at once. */
  outage(): Error | undefined;
  answered(): void;
  /** A new connection could not be made. */
  refused(error: Error): void;
}

export class PostgresPool implements SqlPool {
  private readonly pool: pg.Pool;
  private readonly statementNames: Map<string, string> = new Map();
  private readonly calls: Set<(reason: Error) => void> = new Set();

  constructor(
    dialer: Dialer,
    connections: number,
    private readonly monitor: PoolMonitor,
  ) {
    this.pool = new pg.Pool({
      Client: class extends pg.Client {
        constructor() {
          super({ query_timeout: WAIT_FOR_ANSWER_MS, ...dialer.config(), ...CLIENT_SETTINGS });
        }
      },
      max: connections,
      connectionTimeoutMillis: WAIT_FOR_CONNECTION_MS,
      idleTimeoutMillis: IDLE_MS,
      // A lost connection fails the statements that are on it, and is replaced.
      onConnect: (client) => client.on('error', () => {}).query(SESSION_SETTINGS),
    });
    this.pool.on('error', () => {});
  }

  query<Row>(text: string, values?: readonly SqlValue[]): Promise<Row[]> {
    return this.withClient((client) => this.send(client, text, values));
  }

  transaction<T>(work: (transaction: SqlTransaction) => Promise<T>): Promise<T> {
    return this.withClient(async (client) => {
      const closing: [string, readonly SqlValue[]][] = [];
      const [, result] = await Promise.all([
        client.query('BEGIN'),
        work({
          query: (text, values) => this.send(client, text, values),
          atCommit: (text, values) => closing.push([text, values]),
        }),
      ]);
      const sent = closing.map(([text, values]) => this.send(client, text, values));
      const [{ command }] = await Promise.all([client.query('COMMIT'), ...sent]);
      // The server answers COMMIT with ROLLBACK, and no error, after a statement has failed.
      if (command !== 'COMMIT') throw new Error('the transaction was rolled back');
      return result;
    });
  }

  /** Fails every call that is waiting or running. */
  abandonCalls(reason: Error): void {
    for (const abandon of this.calls) abandon(reason);
  }

  /** Lets running calls finish. */
  async close(): Promise<void> {
    await this.pool.end();
    this.abandonCalls(new Error('the database is closed'));
  }

  private async send<Row>(client: pg.PoolClient, text: string, values?: readonly SqlValue[]): Promise<Row[]> {
    if (!values) return (await client.query(text)).rows;
    const name = this.statementNames.get(text) ?? `rulekeep_${this.statementNames.size}`;
    this.statementNames.set(text, name);
    return (await client.query({ name, text, values: [...values] })).rows;
  }

  private withClient<T>(work: (client: pg.PoolClient) => Promise<T>): Promise<T> {
    const outage = this.monitor.outage();
    if (outage) return Promise.reject(outage);
    return new Promise((resolve, reject) => {
      let held: pg.PoolClient | undefined;
      // Dropping the connection rolls back whatever it had begun.
      const abandon = (reason: Error): void => {
        if (!this.calls.delete(abandon)) return;
        held?.connection.stream.destroy();
        held?.release(true);
        reject(reason);
      };
      const run = async (client: pg.PoolClient): Promise<void> => {
        if (!this.calls.has(abandon)) return client.release();
        held = client;
        const result = await work(client);
        if (this.calls.delete(abandon)) client.release();
        this.monitor.answered();
        resolve(result);
      };
      this.calls.add(abandon);
      const refused = (error: Error): void => {
        this.monitor.refused(error);
        abandon(error);
      };
      this.pool.connect().then(run, refused).catch(abandon);
    });
  }
}
