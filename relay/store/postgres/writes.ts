// The statements of a write to PostgreSQL: the lock, the reads that the rules need, and the changes.

import { Kind } from '../../../shared/nostr/kinds.js';
import { hexList, type Sql, type SqlTransaction } from '../../../shared/sql.js';
import { type Counters, type EventHead, MAX_SINCE_BYTES } from '../event-log.js';
import { indexKeys } from '../index-keys.js';
import { portionsOf } from '../queries.js';
import { CHANNEL } from './heartbeat.js';
import { HEAD_COLUMNS, type HeadRow, headOf, hexOf, JSON_SEPARATOR, jsonList } from './schema.js';
import type { EventRow, NewRow, PostgresWriteView, ReadSet } from './write-view.js';

export interface LogState extends Counters {
  settings: string | null;
}

interface ReadRow extends HeadRow {
  pubkey: string;
  cost: number;
  address: string | null;
  recipient: string | null;
}

const LOG_TOPIC = 'log';

const STATE = 'SELECT head, events, bytes, settings FROM rulekeep_log WHERE only_row';

// No event is read whole, since a deletion may name many large ones. A gift wrap's tags stand at the start of its text.
const READ_COLUMNS = `${HEAD_COLUMNS}, encode(pubkey, 'hex') AS pubkey, cost, encode(address, 'hex') AS address,
  CASE WHEN kind = ${Kind.giftWrap} THEN substring(left(json, 4096) FROM '[[]"p","([^"]*)"') END AS recipient`;
const FIND_EVENTS = `SELECT ${READ_COLUMNS} FROM rulekeep_events e WHERE e.id = ANY (${hexList('$1')})
  UNION ALL SELECT ${READ_COLUMNS} FROM rulekeep_events e WHERE e.address = ANY (${hexList('$2')})`;
const FIND_NOTES = `SELECT key, value FROM rulekeep_notes WHERE key = ANY (${hexList('$1')})`;

const INSERT_EVENTS = `INSERT INTO rulekeep_events
  SELECT seq, created_at, expires_at, kind, cost, decode(id, 'hex'), decode(pubkey, 'hex'), decode(address, 'hex'), json
  FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::int[], $5::int[], $6::text[], $7::text[], $8::text[],
    ${jsonList('$9')}) AS row(seq, created_at, expires_at, kind, cost, id, pubkey, address, json)`;
const DELETE_EVENTS = 'DELETE FROM rulekeep_events WHERE seq = ANY ($1::bigint[]) RETURNING seq, json';
export const INSERT_KEYS = `INSERT INTO rulekeep_index SELECT decode(key, 'hex') FROM string_to_table($1, ',') key`;
export const DELETE_KEYS = `DELETE FROM rulekeep_index WHERE key = ANY (${hexList('$1')})`;
const SET_NOTES = `INSERT INTO rulekeep_notes
  SELECT decode(split_part(note, ':', 1), 'hex'), decode(split_part(note, ':', 2), 'hex')
  FROM string_to_table($1, ',') note ON CONFLICT (key) DO UPDATE SET value = excluded.value`;
const DELETE_NOTES = `DELETE FROM rulekeep_notes WHERE key = ANY (${hexList('$1')})`;
const SAVE_COUNTERS = `UPDATE rulekeep_log SET head = $1, events = $2, bytes = $3 WHERE only_row
  RETURNING pg_notify('${CHANNEL}', '${LOG_TOPIC}')`;

async function stateFrom(sql: Sql, text: string): Promise<LogState> {
  const [state] = await sql.query<LogState>(text, []);
  if (!state) throw new Error('the table rulekeep_log has lost its row');
  return state;
}

export function readState(sql: Sql): Promise<LogState> {
  return stateFrom(sql, STATE);
}

/** Every writer holds this row until it commits, so numbers become visible in order. A sequence would not. */
export function lockLog(transaction: SqlTransaction): Promise<LogState> {
  return stateFrom(transaction, `${STATE} FOR UPDATE`);
}

function rowOf(row: ReadRow): EventRow {
  const { id, pubkey, kind, created_at, cost, address, recipient } = row;
  const held = { id, pubkey, kind, created_at, cost, recipient: recipient ?? undefined };
  return { held, head: headOf(row), address: address ?? undefined };
}

/** Reads what a dry run found unknown. Its statements are sent before it returns. */
export async function readUnknown(sql: Sql, readSet: ReadSet, view: PostgresWriteView): Promise<void> {
  const [ids, addresses, keys] = [
    [...view.byId.unknown],
    [...view.byAddress.unknown],
    [...view.notes.unknown],
  ];
  const [events, notes] = await Promise.all([
    sql.query<ReadRow>(FIND_EVENTS, [ids.join(), addresses.join()]),
    keys.length === 0 ? [] : sql.query<{ key: Buffer; value: Buffer }>(FIND_NOTES, [keys.map(hexOf).join()]),
  ]);
  for (const id of ids) readSet.byId.set(id, undefined);
  for (const address of addresses) readSet.byAddress.set(address, undefined);
  for (const key of keys) readSet.notes.set(key, undefined);
  for (const row of events.map(rowOf)) {
    readSet.byId.set(row.head.id, row);
    if (row.address !== undefined) readSet.byAddress.set(row.address, row);
  }
  for (const { key, value } of notes) readSet.notes.set(key.toString(), value.toString());
}

/** For numbers and hex, which need no quotes. */
export function arrayOf(items: readonly (number | string | undefined)[]): string {
  return `{${items.map((item) => item ?? 'NULL').join()}}`;
}

async function deleteEvents(sql: Sql, heads: readonly EventHead[]): Promise<void> {
  for (const portion of portionsOf(heads, MAX_SINCE_BYTES)) {
    const bySeq = new Map(portion.map((head) => [head.seq, head]));
    const rows = await sql.query<{ seq: number; json: string }>(DELETE_EVENTS, [arrayOf([...bySeq.keys()])]);
    const keys = rows.flatMap(({ seq, json }) => indexKeys(JSON.parse(json), bySeq.get(seq) as EventHead));
    await sql.query(DELETE_KEYS, [keys.join()]);
  }
}

function insertEvents(transaction: SqlTransaction, rows: readonly NewRow[]): void {
  const column = (pick: (row: NewRow) => number | string | undefined): string => arrayOf(rows.map(pick));
  transaction.atCommit(INSERT_EVENTS, [
    column(({ head }) => head.seq),
    column(({ head }) => head.created_at),
    column(({ head }) => head.expiresAt),
    column(({ head }) => head.kind),
    column(({ held }) => held.cost),
    column(({ head }) => head.id),
    column(({ event }) => event.pubkey),
    column(({ address }) => address),
    rows.map(({ json }) => json).join(JSON_SEPARATOR),
  ]);
  const keys = rows.flatMap(({ event, head }) => [...new Set(indexKeys(event, head))]);
  transaction.atCommit(INSERT_KEYS, [keys.join()]);
}

function saveNotes(transaction: SqlTransaction, notes: ReadonlyMap<string, string | undefined>): void {
  const kept: string[] = [];
  const removed: string[] = [];
  for (const [key, value] of notes) {
    if (value === undefined) removed.push(hexOf(key));
    else kept.push(`${hexOf(key)}:${hexOf(value)}`);
  }
  if (kept.length > 0) transaction.atCommit(SET_NOTES, [kept.join()]);
  if (removed.length > 0) transaction.atCommit(DELETE_NOTES, [removed.join()]);
}

export function saveCounters(transaction: SqlTransaction, { head, events, bytes }: Counters): void {
  transaction.atCommit(SAVE_COUNTERS, [head, events, bytes]);
}

/** Writes the difference that the rules have made. */
export async function saveView(transaction: SqlTransaction, view: PostgresWriteView): Promise<void> {
  await deleteEvents(transaction, view.removed);
  if (view.inserted.size > 0) insertEvents(transaction, [...view.inserted.values()]);
  saveNotes(transaction, view.notes.changes);
  if (view.byId.changes.size > 0) saveCounters(transaction, view.counters);
}
