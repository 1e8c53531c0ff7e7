// Holds the rows and the index in PostgreSQL against the events, and repairs them.

import { hexList, type Sql, type SqlTransaction } from '../../../shared/sql.js';
import { trueEventIn } from '../../true-id.js';
import type { LogUsage } from '../event-log.js';
import type { IndexAudit, IndexFault } from '../index-audit.js';
import { decodeTail, indexKeys } from '../index-keys.js';
import type { PostgresLog } from './log.js';
import { readRanges } from './scan.js';
import { selectSince } from './schema.js';
import { type NewRow, rowFor } from './write-view.js';
import { arrayOf, DELETE_KEYS, INSERT_KEYS, lockLog, readState, saveCounters } from './writes.js';

interface AuditedRow {
  seq: number;
  json: string;
  created_at: number;
  /** -1 for none. */
  expires_at: number;
  kind: number;
  cost: number;
  id: string;
  pubkey: string;
  address: string;
}

/** One page's faults, and where the next page begins. */
interface Page<Position> {
  faults: IndexFault[];
  next: Position | undefined;
}

const EVENTS_PER_PAGE = 256;
const KEYS_PER_PAGE = 512;
const ROWS_PER_SUM = 100_000;
/** A key's tail, without and with an expiry. */
const TAIL_DIGITS: readonly number[] = [100, 112];

const COLUMNS = `seq, json, created_at, coalesce(expires_at, -1) AS expires_at, kind, cost,
  encode(id, 'hex') AS id, encode(pubkey, 'hex') AS pubkey, coalesce(encode(address, 'hex'), '') AS address`;
const ROWS_SINCE = selectSince('rulekeep_events', COLUMNS);
const ROWS_AMONG = selectSince(
  '(SELECT * FROM rulekeep_events WHERE seq = ANY ($3::bigint[])) named',
  COLUMNS,
);
const FIND_KEYS = `SELECT encode(key, 'hex') AS hex FROM rulekeep_index WHERE key = ANY (${hexList('$1')})`;
const SET_COLUMNS = `UPDATE rulekeep_events SET created_at = $2, expires_at = nullif($3::bigint, -1), kind = $4, cost = $5,
  id = decode($6, 'hex'), pubkey = decode($7, 'hex'), address = decode(nullif($8, ''), 'hex') WHERE seq = $1`;
const SUM = `SELECT max(seq) AS last, count(*) AS events, coalesce(sum(cost), 0) AS bytes
  FROM (SELECT seq, cost FROM rulekeep_events WHERE seq > $1 ORDER BY seq LIMIT ${ROWS_PER_SUM}) page`;

/** What the row should hold, or nothing if its text is no event. */
function derive(
  { seq, json, expires_at }: AuditedRow,
  sessionKinds: ReadonlySet<number>,
): NewRow | undefined {
  const event = trueEventIn(json);
  if (!event) return undefined;
  // An event that was stored before its kind became permanent keeps the expiry that it had then.
  return rowFor({ event, json }, seq, expires_at < 0 ? sessionKinds : new Set());
}

async function auditEvents(
  transaction: SqlTransaction,
  log: PostgresLog,
  after: number,
  mends: boolean,
): Promise<Page<number>> {
  const rows = await transaction.query<AuditedRow>(ROWS_SINCE, [after, EVENTS_PER_PAGE]);
  const faults: IndexFault[] = [];
  const owners = new Map<string, string>();
  for (const row of rows) {
    const derived = derive(row, log.sessionKinds);
    if (!derived) continue;
    const { event, head, held, address = '' } = derived;
    for (const key of indexKeys(event, head)) owners.set(key, event.id);
    const { created_at, expiresAt = -1, kind, id } = head;
    const right = {
      created_at,
      expires_at: expiresAt,
      kind,
      cost: held.cost,
      id,
      pubkey: held.pubkey,
      address,
    };
    if (Object.entries(right).every(([name, value]) => row[name as keyof AuditedRow] === value)) continue;
    faults.push({ problem: 'missing', detail: `the row of event ${event.id} disagrees with the event` });
    if (mends) transaction.atCommit(SET_COLUMNS, [row.seq, ...Object.values(right)]);
  }
  for (const { hex } of await transaction.query<{ hex: string }>(FIND_KEYS, [[...owners.keys()].join()])) {
    owners.delete(hex);
  }
  for (const id of new Set(owners.values())) {
    faults.push({ problem: 'missing', detail: `event ${id} is missing from an index` });
  }
  if (mends && owners.size > 0) transaction.atCommit(INSERT_KEYS, [[...owners.keys()].join()]);
  return { faults, next: rows.at(-1)?.seq };
}

function seqsNamedBy(key: string): number[] {
  return TAIL_DIGITS.filter((digits) => key.length > digits).map(
    (digits) => decodeTail(key.slice(-digits)).seq,
  );
}

async function auditKeys(
  transaction: SqlTransaction,
  log: PostgresLog,
  start: string,
  mends: boolean,
): Promise<Page<string>> {
  const [keys = []] = await readRanges(transaction, [{ start, end: 'ff'.repeat(256), limit: KEYS_PER_PAGE }]);
  const strays = new Set(keys);
  const seqs = arrayOf(keys.flatMap(seqsNamedBy));
  for (let after: number | undefined = 0; after !== undefined; ) {
    const rows: AuditedRow[] = await transaction.query(ROWS_AMONG, [after, KEYS_PER_PAGE, seqs]);
    for (const row of rows) {
      const derived = derive(row, log.sessionKinds);
      const own = derived
        ? indexKeys(derived.event, derived.head)
        : keys.filter((key) => seqsNamedBy(key).includes(row.seq));
      for (const key of own) strays.delete(key);
    }
    after = strays.size === 0 ? undefined : rows.at(-1)?.seq;
  }
  if (mends && strays.size > 0) transaction.atCommit(DELETE_KEYS, [[...strays].join()]);
  return {
    faults: [...strays].map((key) => ({
      problem: 'stray',
      detail: `the index entry ${key} belongs to no event`,
    })),
    next: keys.length < KEYS_PER_PAGE ? undefined : `${keys.at(-1)}00`,
  };
}

async function recount(sql: Sql): Promise<LogUsage & { head: number }> {
  const totals = { head: 0, events: 0, bytes: 0 };
  for (;;) {
    const [page] = await sql.query<LogUsage & { last: number | null }>(SUM, [totals.head]);
    if (!page || page.last === null) return totals;
    totals.head = page.last;
    totals.events += page.events;
    totals.bytes += page.bytes;
  }
}

async function auditCounters(transaction: SqlTransaction, mends: boolean): Promise<IndexFault[]> {
  if (!mends) await transaction.query('SET TRANSACTION ISOLATION LEVEL REPEATABLE READ');
  const stored = await (mends ? lockLog : readState)(transaction);
  const counted = await recount(transaction);
  counted.head = Math.max(counted.head, stored.head);
  const wrong = (['head', 'events', 'bytes'] as const).filter((name) => stored[name] !== counted[name]);
  if (mends && wrong.length > 0) saveCounters(transaction, counted);
  return wrong.map((name) => ({
    problem: 'counter',
    detail: `the counter "${name}" says ${stored[name]}, and the events give ${counted[name]}`,
    ...(name === 'events' &&
      stored.events > counted.events && { lostEvents: stored.events - counted.events }),
  }));
}

/** Each page is judged in a snapshot, and judged again under the writers' lock only if it is to be mended. */
async function* audit(log: PostgresLog, mends: boolean): AsyncGenerator<IndexFault> {
  const pool = log.database.bulk;
  async function* pages<Position>(
    first: Position,
    judge: (
      transaction: SqlTransaction,
      log: PostgresLog,
      at: Position,
      mends: boolean,
    ) => Promise<Page<Position>>,
  ): AsyncGenerator<IndexFault> {
    for (let next: Position | undefined = first; next !== undefined; ) {
      const at: Position = next;
      let page = await pool.transaction(async (transaction) => {
        await transaction.query('SET TRANSACTION ISOLATION LEVEL REPEATABLE READ');
        return judge(transaction, log, at, false);
      });
      if (mends && page.faults.length > 0) {
        page = await pool.transaction(async (transaction) => {
          await lockLog(transaction);
          return judge(transaction, log, at, true);
        });
      }
      yield* page.faults;
      next = page.next;
    }
  }
  yield* pages(0, auditEvents);
  yield* pages('00', auditKeys);
  const faults = await pool.transaction((transaction) => auditCounters(transaction, false));
  yield* mends && faults.length > 0
    ? await pool.transaction((transaction) => auditCounters(transaction, true))
    : faults;
}

export function postgresAudit(log: PostgresLog): IndexAudit {
  return { compare: () => audit(log, false), rebuild: () => audit(log, true) };
}
