// Rows whose text has changed. A permanent event is held against its id whenever it is read.

import type { NostrEvent } from '../../../shared/nostr/event.js';
import { retentionOf } from '../../../shared/nostr/retention.js';
import { hasValidSignature } from '../../../shared/nostr/signature.js';
import type { SqlTransaction } from '../../../shared/sql.js';
import { trueEventIn } from '../../true-id.js';
import { DamagedEvent } from '../damaged-event.js';
import type { NewEvent, StoredEvent } from '../event-log.js';
import { encodeTail, indexKeys } from '../index-keys.js';
import { headFor, storageCost } from '../write-view.js';
import { lockLog, saveCounters } from './writes.js';

export interface TextRow extends StoredEvent {
  id: string;
  kind: number;
}

export const TEXT_COLUMNS = `seq, json, kind, encode(id, 'hex') AS id`;

const BY_ID = `SELECT ${TEXT_COLUMNS} FROM rulekeep_events e WHERE e.id = decode($1, 'hex')`;
const BY_SEQ = `SELECT ${TEXT_COLUMNS}, cost FROM rulekeep_events WHERE seq = $1`;
const DELETE_RANGE = `DELETE FROM rulekeep_index WHERE key >= decode($1, 'hex') AND key < decode($1 || 'ff', 'hex') RETURNING 1`;
/** The start of a key's tail, up to the end of the id. */
const TIME_AND_ID_DIGITS = 76;

function eventIn({ json, id }: TextRow): NostrEvent | undefined {
  const event = trueEventIn(json);
  return event?.id === id ? event : undefined;
}

export function isDamaged(row: TextRow, sessionKinds: ReadonlySet<number>): boolean {
  return retentionOf(row.kind, sessionKinds) === 'permanent' && !eventIn(row);
}

/** The rows before the first damaged one. That one throws if it comes first, or if `all` are needed. */
export function soundRows(
  rows: readonly TextRow[],
  sessionKinds: ReadonlySet<number>,
  all: boolean,
): StoredEvent[] {
  const at = rows.findIndex((row) => isDamaged(row, sessionKinds));
  const damaged = rows[at];
  if (damaged && (all || at === 0)) throw new DamagedEvent(damaged.seq, damaged.id);
  return (damaged ? rows.slice(0, at) : rows).map(({ seq, json }) => ({ seq, json }));
}

/** Puts the sound copy in place of a damaged text, and says whether it did. */
export async function mendRow(
  transaction: SqlTransaction,
  { event, json, mends }: NewEvent,
): Promise<boolean> {
  const [row] = await transaction.query<TextRow>(BY_ID, [event.id]);
  if (!row || row.json === json || (!mends && eventIn(row))) return false;
  transaction.atCommit('UPDATE rulekeep_events SET json = $2 WHERE seq = $1', [row.seq, json]);
  return true;
}

/** A row that went missing has left its keys and its share of the counters, unless they were rebuilt since. */
export async function clearTraces(
  transaction: SqlTransaction,
  entry: NewEvent,
  sessionKinds: ReadonlySet<number>,
): Promise<void> {
  const state = await lockLog(transaction);
  if ((await transaction.query(BY_ID, [entry.event.id])).length > 0) return;
  const head = headFor(entry, 0, sessionKinds);
  const rest = encodeTail(head).length - TIME_AND_ID_DIGITS;
  const starts = indexKeys(entry.event, head).map((key) => key.slice(0, -rest));
  const deleted = await Promise.all(starts.map((start) => transaction.query(DELETE_RANGE, [start])));
  if (deleted.flat().length === 0) return;
  saveCounters(transaction, {
    head: state.head,
    events: state.events - 1,
    bytes: state.bytes - storageCost(entry),
  });
}

/** Removes the row unless it is sound. Its keys stay until the indexes are rebuilt. */
export async function discardRow(transaction: SqlTransaction, seq: number): Promise<void> {
  const state = await lockLog(transaction);
  const [row] = await transaction.query<TextRow & { cost: number }>(BY_SEQ, [seq]);
  const event = row && eventIn(row);
  if (!row || (event && (await hasValidSignature(event)))) return;
  transaction.atCommit('DELETE FROM rulekeep_events WHERE seq = $1', [seq]);
  saveCounters(transaction, { head: state.head, events: state.events - 1, bytes: state.bytes - row.cost });
}
