// Counts the rows that PostgreSQL reads for each kind of query.

import { setTimeout as sleep } from 'node:timers/promises';
import { storedEvents } from '../../relay/store/queries.js';
import { filterOf, type WireFilter } from '../../shared/nostr/filter.js';
import { WrongAnswer } from '../speed/checks.js';
import type { Question, QuestionSet } from '../speed/questions.js';
import { openLog, runSql } from './databases.js';

export interface Reading {
  name: string;
  /** For one query, on average. */
  matches: number;
  rowsRead: number;
  tableScans: number;
}

const OTHERS = `SELECT FROM pg_stat_activity
  WHERE datname = current_database() AND application_name LIKE 'rulekeep%'`;
const LARGE_TABLES = `relname IN ('rulekeep_events', 'rulekeep_index')`;
const COUNTERS = `SELECT sum(seq_scan)::float8 AS scans,
    (sum(seq_tup_read) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE ${LARGE_TABLES}))::float8 AS rows
  FROM pg_stat_user_tables WHERE ${LARGE_TABLES}`;

/** A connection reports its counts when it ends. */
async function countersOf(url: string): Promise<{ scans: number; rows: number }> {
  do await sleep(200);
  while ((await runSql(url, OTHERS)).length > 0);
  const [counters] = await runSql<{ scans: number; rows: number }>(url, COUNTERS);
  if (!counters) throw new Error('PostgreSQL keeps no statistics');
  return counters;
}

async function ask(url: string, questions: readonly Question[]): Promise<number> {
  const log = await openLog(url);
  let matches = 0;
  try {
    for (const { verb, filter, expected } of questions) {
      const wire = filter as WireFilter;
      let count = 0;
      if (verb === 'REQ') for await (const _ of storedEvents(log, wire)) count++;
      else for await (const page of log.scan(filterOf(wire), await log.head())) count += page.length;
      if (count !== expected.count) throw new WrongAnswer(`${count} matches, not ${expected.count}`);
      matches += count;
    }
  } finally {
    await log.close();
  }
  return matches;
}

/** What each kind of query makes PostgreSQL read, by its own statistics. A walk along a whole index shows too. */
export async function readingsOf(url: string, sets: readonly QuestionSet[]): Promise<Reading[]> {
  const readings: Reading[] = [];
  let before = await countersOf(url);
  for (const { name, questions } of sets) {
    const matches = await ask(url, questions);
    const after = await countersOf(url);
    readings.push({
      name,
      matches: matches / questions.length,
      rowsRead: (after.rows - before.rows) / questions.length,
      tableScans: after.scans - before.scans,
    });
    before = after;
  }
  return readings;
}
