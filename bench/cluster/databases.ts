// The PostgreSQL databases that the cluster's benchmark fills and keeps between runs.

import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { type NewEvent, NO_QUOTA } from '../../relay/store/event-log.js';
import { PostgresDatabase } from '../../relay/store/postgres/database.js';
import { PostgresLog } from '../../relay/store/postgres/log.js';
import { type RunningRelay, rulekeep, type StartRelay, thisBuild } from '../speed/relays.js';
import { linesOf, progress, type Work } from '../speed/work.js';

const FILL_BATCH = 1000;

export async function runSql<Row>(url: string, text: string): Promise<Row[]> {
  const client = new pg.Client({ connectionString: url });
  await client.connect();
  try {
    return (await client.query(text)).rows;
  } finally {
    await client.end();
  }
}

export async function openLog(url: string): Promise<PostgresLog> {
  return PostgresLog.open(await PostgresDatabase.open(url));
}

export function entryOf(line: Buffer): NewEvent {
  const json = line.toString();
  return { json, event: JSON.parse(json) };
}

/** Databases on one server. Those that hold a history are kept between runs, and each use gets a copy. */
export class Databases {
  constructor(
    private readonly serverUrl: string,
    private readonly work: Work,
  ) {}

  async withCopy<T>(storeSize: number, use: (url: string) => Promise<T>): Promise<T> {
    const { url, drop } = await this.copy(storeSize);
    return use(url).finally(drop);
  }

  /** One more node on that database, with the flags of the embedded one. */
  nodeOn(url: string): StartRelay {
    const start = rulekeep(this.work, thisBuild(), 'auto', { RULEKEEP_DATABASE: url });
    return async () => ({ ...(await start(0)), name: 'on PostgreSQL' });
  }

  /** A node with a database to itself. */
  readonly loneNode: StartRelay = async (storeSize): Promise<RunningRelay> => {
    const { url, drop } = await this.copy(storeSize);
    const node = await this.nodeOn(url)(0);
    return { ...node, stop: () => node.stop().then(drop) };
  };

  private urlOf(name: string): string {
    return Object.assign(new URL(this.serverUrl), { pathname: `/${name}` }).href;
  }

  private async copy(storeSize: number): Promise<{ url: string; drop(): Promise<void> }> {
    const name = `bench_run_${randomBytes(4).toString('hex')}`;
    const history = await this.history(storeSize);
    await runSql(this.serverUrl, `CREATE DATABASE ${name} TEMPLATE ${history} STRATEGY FILE_COPY`);
    const drop = async (): Promise<void> =>
      void (await runSql(this.serverUrl, `DROP DATABASE ${name} (FORCE)`));
    return { url: this.urlOf(name), drop };
  }

  private async history(storeSize: number): Promise<string> {
    const name = `bench_history_${storeSize}`;
    if ((await runSql(this.serverUrl, `SELECT FROM pg_database WHERE datname = '${name}'`)).length > 0)
      return name;
    const file = await this.work.history(storeSize);
    progress(`making the database ${name}`);
    const draft = `${name}_draft`;
    await runSql(this.serverUrl, `DROP DATABASE IF EXISTS ${draft}`);
    await runSql(this.serverUrl, `CREATE DATABASE ${draft}`);
    const log = await openLog(this.urlOf(draft));
    const batch: NewEvent[] = [];
    for (const line of linesOf(file)) {
      if (batch.push(entryOf(line)) === FILL_BATCH) await log.append(batch.splice(0), NO_QUOTA);
    }
    await log.append(batch, NO_QUOTA);
    await log.close();
    // What autovacuum would have done over the life of such a store.
    await runSql(this.urlOf(draft), 'VACUUM ANALYZE');
    await runSql(this.serverUrl, `ALTER DATABASE ${draft} RENAME TO ${name}`);
    return name;
  }
}
