// Ephemeral events on their way between nodes.

import type { Logger } from '../../../shared/logger.js';
import type { Sql } from '../../../shared/sql.js';
import { Batcher } from '../../batcher.js';
import { MAX_SINCE_BYTES, type StoredEvent } from '../event-log.js';
import { CHANNEL } from './heartbeat.js';
import { JSON_SEPARATOR, jsonList, selectSince } from './schema.js';

export const EPHEMERAL_TOPIC = 'ephemeral';

const KEEP_SECONDS = 300;
const KEEP_BYTES = 256 * 1024 * 1024;
const EVENTS_PER_READ = 256;
const ROWS_PER_PRUNE = 5000;

// A row's number is the count of bytes sent up to its end, which makes both the bound and a gap plain to see.
const SEND = `WITH counter AS (
    UPDATE rulekeep_ephemeral_head SET head = head + $2 WHERE only_row RETURNING head - $2 AS before
  ), sent AS (
    INSERT INTO rulekeep_ephemeral (seq, json)
    SELECT before + sum(octet_length(json)) OVER (ORDER BY place), json
    FROM counter, unnest(${jsonList('$1')}) WITH ORDINALITY AS event(json, place)
  ) SELECT pg_notify('${CHANNEL}', '${EPHEMERAL_TOPIC}')`;
const HEAD = 'SELECT head FROM rulekeep_ephemeral_head WHERE only_row';
const SINCE = selectSince('rulekeep_ephemeral');
const PRUNE = `WITH pruned AS (
    DELETE FROM rulekeep_ephemeral WHERE seq = ANY (ARRAY(
      SELECT seq FROM (SELECT seq, sent_at FROM rulekeep_ephemeral ORDER BY seq LIMIT ${ROWS_PER_PRUNE}) oldest
      WHERE sent_at < now() - interval '${KEEP_SECONDS} seconds' OR seq <= (${HEAD}) - ${KEEP_BYTES}
    )) RETURNING 1
  ) SELECT count(*) AS count FROM pruned`;

/**
 * Carries ephemeral events between nodes through a short log of their own. A NOTIFY could not: it holds 8,000
 * bytes, and is lost to a node whose connection is down. Each node reads by position, so it gets each event once.
 */
export class EphemeralLog {
  private readonly sends: Batcher<string>;
  private readonly reads: Batcher = new Batcher(() => this.readOn());

  static async open(sql: Sql, deliver: (json: string) => void, logger: Logger): Promise<EphemeralLog> {
    const [row] = await sql.query<{ head: number }>(HEAD, []);
    return new EphemeralLog(sql, deliver, logger, row?.head ?? 0);
  }

  private constructor(
    private readonly sql: Sql,
    private readonly deliver: (json: string) => void,
    private readonly logger: Logger,
    private position: number,
  ) {
    const send = async (events: string[]): Promise<void> => {
      const text = events.join(JSON_SEPARATOR);
      await sql.query(SEND, [text, Buffer.byteLength(text) - (events.length - 1)]);
    };
    this.sends = new Batcher(send, { maxWeight: MAX_SINCE_BYTES, weigh: (json) => json.length });
  }

  /** Resolves once the event is committed, and as a rule delivered on this node. */
  async broadcast(json: string): Promise<void> {
    await this.sends.add(json);
    await this.catchUp();
  }

  /** Never rejects: what a failed read leaves, the next one brings. */
  catchUp(): Promise<void> {
    return this.reads.add().catch(() => {});
  }

  async prune(): Promise<void> {
    for (let count = ROWS_PER_PRUNE; count === ROWS_PER_PRUNE; ) {
      count = (await this.sql.query<{ count: number }>(PRUNE, []))[0]?.count ?? 0;
    }
  }

  private async readOn(): Promise<void> {
    const events = await this.sql.query<StoredEvent>(SINCE, [this.position, EVENTS_PER_READ]);
    const from = this.position;
    for (const { seq, json } of events) {
      const missedBytes = seq - Buffer.byteLength(json) - this.position;
      if (missedBytes > 0)
        this.logger('warn', 'this node fell behind and missed ephemeral events', { missedBytes });
      this.position = seq;
      this.deliver(json);
    }
    if (events.length === EVENTS_PER_READ || this.position - from >= MAX_SINCE_BYTES) void this.catchUp();
  }
}
