// The index of a cluster's blobs, in PostgreSQL.

import type { Sql, SqlPool, SqlSchema, SqlTransaction } from '../../../shared/sql.js';
import {
  type BlobIndex,
  type BlobRecord,
  type BlobTotals,
  fitsQuota,
  type ListQuery,
  MAX_UPLOADERS_PER_BLOB,
  type Recorded,
  type Reservation,
  startOfList,
} from '../blob-index.js';

export const BLOB_SCHEMA: SqlSchema = {
  part: 'blob index',
  steps: [
    `CREATE TABLE rulekeep_blob_totals (
      only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
      blobs bigint NOT NULL DEFAULT 0,
      bytes bigint NOT NULL DEFAULT 0,
      bucket_id text
    );
    INSERT INTO rulekeep_blob_totals DEFAULT VALUES;
    CREATE TABLE rulekeep_blobs (
      sha256 text COLLATE "C" PRIMARY KEY,
      size bigint NOT NULL,
      uploaded bigint NOT NULL,
      type text NOT NULL
    );
    CREATE TABLE rulekeep_uploads (
      sha256 text COLLATE "C" NOT NULL REFERENCES rulekeep_blobs,
      pubkey text COLLATE "C" NOT NULL,
      uploaded bigint NOT NULL,
      PRIMARY KEY (sha256, pubkey)
    );
    CREATE INDEX rulekeep_uploads_by_key ON rulekeep_uploads (pubkey, uploaded, sha256);
    CREATE TABLE rulekeep_reservations (
      id text PRIMARY KEY,
      sha256 text NOT NULL,
      size bigint NOT NULL,
      lapses_at timestamptz NOT NULL
    )`,
  ],
};

const TOTALS = 'SELECT blobs, bytes FROM rulekeep_blob_totals WHERE only_row';
const RECORDS = 'SELECT sha256, size, type, uploaded FROM rulekeep_blobs';
const UPLOADERS = 'SELECT pubkey FROM rulekeep_uploads WHERE sha256 = $1 ORDER BY pubkey';
const LIST = `SELECT blob.* FROM (
    SELECT sha256 AS digest FROM rulekeep_uploads
    WHERE pubkey = $1 AND (uploaded, sha256) < ($2, $3) AND uploaded >= $4
    ORDER BY uploaded DESC, sha256 DESC LIMIT $5
  ) page, LATERAL (${RECORDS} WHERE sha256 = digest LIMIT 1) blob ORDER BY uploaded DESC, sha256 DESC`;
const RESERVE = `INSERT INTO rulekeep_reservations VALUES ($1, $2, $3, clock_timestamp() + $4 * interval '1 ms')`;
const END_LAPSED = 'DELETE FROM rulekeep_reservations WHERE lapses_at <= clock_timestamp()';
const COUNT_BLOB = 'UPDATE rulekeep_blob_totals SET blobs = blobs + 1, bytes = bytes + $1 WHERE only_row';
const ADD_UPLOADERS = `INSERT INTO rulekeep_uploads SELECT $1, string_to_table($2, ','), $3`;

async function readTotals(sql: Sql, text: string = TOTALS): Promise<BlobTotals> {
  const [totals] = await sql.query<BlobTotals>(text, []);
  if (!totals) throw new Error('the table rulekeep_blob_totals has lost its row');
  return totals;
}

/** Every writer takes this row first. */
function lockTotals(transaction: SqlTransaction): Promise<BlobTotals> {
  return readTotals(transaction, `${TOTALS} FOR UPDATE`);
}

async function readRecord(sql: Sql, sha256: string): Promise<BlobRecord | undefined> {
  return (await sql.query<BlobRecord>(`${RECORDS} WHERE sha256 = $1`, [sha256]))[0];
}

async function readUploaders(sql: Sql, sha256: string): Promise<string[]> {
  return (await sql.query<{ pubkey: string }>(UPLOADERS, [sha256])).map(({ pubkey }) => pubkey);
}

/** Borrows a pool whose database has the tables of `BLOB_SCHEMA`. */
export class PostgresBlobIndex implements BlobIndex {
  constructor(private readonly sql: SqlPool) {}

  /** The id of the bucket that holds the bytes, once one is bound. */
  async bucketId(): Promise<string | undefined> {
    const text = 'SELECT bucket_id FROM rulekeep_blob_totals WHERE only_row';
    return (await this.sql.query<{ bucket_id: string | null }>(text))[0]?.bucket_id ?? undefined;
  }

  /** Unique to these tables, and the same for all nodes that start together. */
  async idForNewBucket(): Promise<string | undefined> {
    const text = `SELECT encode(sha256(convert_to(concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()),
      current_database(), 'rulekeep_blob_totals'::regclass::oid), 'UTF8')), 'hex') AS id`;
    return (await this.sql.query<{ id: string }>(text))[0]?.id;
  }

  /** The first bucket stands for ever. False if that is another one. */
  async bindBucket(id: string): Promise<boolean> {
    const text = 'UPDATE rulekeep_blob_totals SET bucket_id = $1 WHERE only_row AND bucket_id IS NULL';
    await this.sql.query(text, [id]);
    return (await this.bucketId()) === id;
  }

  get(sha256: string): Promise<BlobRecord | undefined> {
    return readRecord(this.sql, sha256);
  }

  reserve(reservation: Reservation, quota: BlobTotals): Promise<boolean> {
    const { id, sha256, size, lifetimeMs } = reservation;
    return this.sql.transaction(async (transaction) => {
      const [totals, known, , live] = await Promise.all([
        lockTotals(transaction),
        readRecord(transaction, sha256),
        transaction.query(END_LAPSED, []),
        transaction.query<Pick<Reservation, 'sha256' | 'size'>>(
          'SELECT sha256, size FROM rulekeep_reservations',
          [],
        ),
      ]);
      if (known) return true;
      if (!fitsQuota(totals, [...live, reservation], quota)) return false;
      transaction.atCommit(RESERVE, [id, sha256, size, lifetimeMs]);
      return true;
    });
  }

  async release(reservationId: string): Promise<void> {
    await this.sql.query('DELETE FROM rulekeep_reservations WHERE id = $1', [reservationId]);
  }

  record(offered: BlobRecord, uploaders: readonly string[]): Promise<Recorded> {
    return this.sql.transaction(async (transaction) => {
      const [, known, present] = await Promise.all([
        lockTotals(transaction),
        readRecord(transaction, offered.sha256),
        readUploaders(transaction, offered.sha256),
      ]);
      const record = known ?? offered;
      const { sha256, size, uploaded, type } = record;
      if (!known) {
        transaction.atCommit('INSERT INTO rulekeep_blobs VALUES ($1, $2, $3, $4)', [
          sha256,
          size,
          uploaded,
          type,
        ]);
        transaction.atCommit(COUNT_BLOB, [size]);
      }
      const added = [...new Set([...present, ...uploaders])].slice(present.length, MAX_UPLOADERS_PER_BLOB);
      if (added.length > 0) transaction.atCommit(ADD_UPLOADERS, [sha256, added.join(), uploaded]);
      transaction.atCommit('DELETE FROM rulekeep_reservations WHERE sha256 = $1', [sha256]);
      return { record, created: !known };
    });
  }

  uploadersOf(sha256: string): Promise<string[]> {
    return readUploaders(this.sql, sha256);
  }

  list(pubkey: string, query: ListQuery): Promise<BlobRecord[]> {
    const { limit, since = 0 } = query;
    return this.sql.query(LIST, [pubkey, ...startOfList(query), since, limit]);
  }

  page(after: string, limit: number): Promise<BlobRecord[]> {
    return this.sql.query(`${RECORDS} WHERE sha256 > $1 ORDER BY sha256 LIMIT $2`, [after, limit]);
  }

  totals(): Promise<BlobTotals> {
    return readTotals(this.sql);
  }

  async close(): Promise<void> {}
}
