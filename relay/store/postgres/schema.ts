// The tables of the event store in PostgreSQL, and the pieces of SQL that its readers share.

import type { SqlSchema } from '../../../shared/sql.js';
import type { EventHead } from '../event-log.js';
import { MAX_SINCE_BYTES } from '../event-log.js';

// `seq` and `json` of the events, the notes and the settings are the truth; all else can be rebuilt from them.
// `rulekeep_index` holds the keys of the embedded store, so every filter is read as ranges of one B-tree, in order.
// Strings that may hold NUL are `bytea`; JSON escapes it.
export const LOG_SCHEMA: SqlSchema = {
  part: 'event store',
  steps: [
    `CREATE TABLE rulekeep_log (
      only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
      head bigint NOT NULL DEFAULT 0,
      events bigint NOT NULL DEFAULT 0,
      bytes bigint NOT NULL DEFAULT 0,
      settings text
    );
    INSERT INTO rulekeep_log DEFAULT VALUES;
    CREATE TABLE rulekeep_events (
      seq bigint PRIMARY KEY,
      created_at bigint NOT NULL,
      expires_at bigint,
      kind int NOT NULL,
      cost int NOT NULL,
      id bytea NOT NULL UNIQUE,
      pubkey bytea NOT NULL,
      address bytea,
      json text NOT NULL
    );
    CREATE UNIQUE INDEX rulekeep_events_address ON rulekeep_events (address) WHERE address IS NOT NULL;
    CREATE TABLE rulekeep_index (key bytea PRIMARY KEY);
    CREATE TABLE rulekeep_notes (key bytea PRIMARY KEY, value bytea NOT NULL);
    CREATE TABLE rulekeep_ephemeral_head (
      only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
      head bigint NOT NULL DEFAULT 0
    );
    INSERT INTO rulekeep_ephemeral_head DEFAULT VALUES;
    CREATE TABLE rulekeep_ephemeral (
      seq bigint PRIMARY KEY,
      sent_at timestamptz NOT NULL DEFAULT now(),
      json text NOT NULL
    )`,
    // From here on each game has a roll. A node that keeps none must stop writing, which the format in the settings sees to.
    `UPDATE rulekeep_log SET settings = replace(settings, '"format":1', '"format":2');
    UPDATE rulekeep_notes SET key = substr(key, 2) WHERE key >= decode('ff', 'hex')`,
  ],
};

/** Joins JSON texts into one parameter, with no escaping: valid JSON holds no such character. */
export const JSON_SEPARATOR = '\x1e';

export function jsonList(parameter: string): string {
  return `string_to_array(${parameter}, E'\\x1e')`;
}

export const HEAD_COLUMNS = `seq, encode(id, 'hex') AS id, created_at, kind, octet_length(json) AS bytes, expires_at`;

export interface HeadRow extends Omit<EventHead, 'expiresAt'> {
  expires_at: number | null;
}

export function headOf({ seq, id, created_at, kind, bytes, expires_at }: HeadRow): EventHead {
  return { seq, id, created_at, kind, bytes, expiresAt: expires_at ?? undefined };
}

/** Up to $2 rows after seq $1, ending with the one that brings them to `MAX_SINCE_BYTES`. */
export function selectSince(table: string, columns: string = 'seq, json'): string {
  return `SELECT ${columns} FROM (
      SELECT *, sum(octet_length(json)) OVER (ORDER BY seq) - octet_length(json) AS bytes_before
      FROM (SELECT * FROM ${table} WHERE seq > $1 ORDER BY seq LIMIT $2) next
    ) sized WHERE bytes_before < ${MAX_SINCE_BYTES} ORDER BY seq`;
}

export function hexOf(text: string): string {
  return Buffer.from(text).toString('hex');
}
