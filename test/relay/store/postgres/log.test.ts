import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { type EventLog, MAX_SINCE_BYTES, NO_QUOTA } from '../../../../relay/store/event-log.js';
import { postgresAudit } from '../../../../relay/store/postgres/audit.js';
import { PostgresDatabase } from '../../../../relay/store/postgres/database.js';
import { lockLog } from '../../../../relay/store/postgres/writes.js';
import { storedEvents } from '../../../../relay/store/queries.js';
import { storageCost } from '../../../../relay/store/write-view.js';
import { newestFirst } from '../../../../shared/nostr/event.js';
import { collect } from '../../../blossom/support.js';
import { entry, eventually, openLog, proxyTo } from '../../../support/cluster.js';
import { sha256 } from '../../../support/events.js';
import { describeWithServices, newDatabase, runSql } from '../../../support/services.js';
import { idsOf } from '../../../support/socket.js';

const range = (length: number) => Array.from({ length }, (_, n) => n);
const threeLogs = (url: string) => Promise.all(range(3).map(() => openLog(url)));

function heard(log: EventLog) {
  const events: string[] = [];
  log.watch({ grown: () => {}, ephemeral: (json) => events.push(json) });
  return events;
}

describeWithServices('the tables in PostgreSQL', () => {
  it('are migrated once when many nodes start together, and all or nothing', async () => {
    const url = await newDatabase();
    const nodes = await Promise.all(range(5).map(() => PostgresDatabase.open(url)));
    onTestFinished(async () => void (await Promise.all(nodes.map((node) => node.close()))));
    const steps = [
      'CREATE TABLE runs (step int); INSERT INTO runs VALUES (1)',
      'INSERT INTO runs VALUES (2)',
    ];
    await Promise.all(nodes.map((node) => node.migrate({ part: 'trial', steps: steps.slice(0, 1) })));
    await expect(nodes[0].migrate({ part: 'trial', steps: [...steps, 'broken'] })).rejects.toThrow(/syntax/);
    await Promise.all(nodes.map((node) => node.migrate({ part: 'trial', steps })));
    expect(await runSql(url, 'SELECT step FROM runs ORDER BY step')).toEqual([{ step: 1 }, { step: 2 }]);
  });

  it('are refused in a later format, by a starting node and by a running one', async () => {
    const url = await newDatabase();
    const log = await openLog(url);
    await runSql(url, `UPDATE rulekeep_log SET settings = replace(settings, '"format":2', '"format":3')`);
    await runSql(url, 'UPDATE rulekeep_versions SET version = 3');
    await expect(openLog(url)).rejects.toThrow(/has format 3.*upgrade rulekeep/);
    await expect(log.append([entry()], NO_QUOTA)).rejects.toThrow(/upgrade rulekeep/);
  });

  it('are not made by a command that only reads', async () => {
    const url = await newDatabase();
    await expect(openLog(url, { mustExist: true })).rejects.toThrow(/there is no store in postgres:/);
    expect(await runSql(url, 'SELECT 1 FROM pg_tables WHERE schemaname = current_schema()')).toEqual([]);
  });

  it('are read by their indexes, even with plans that were made while they were empty', async () => {
    const url = await newDatabase();
    const name = randomUUID();
    const log = await openLog(`${url}&application_name=${name}`);
    await runSql(url, 'ANALYZE rulekeep_events, rulekeep_index, rulekeep_notes');
    const use = async (round: number) => {
      const profile = entry({ kind: 0, created_at: round });
      const request = entry({ kind: 5, tags: [['e', sha256(`${round}`)]] });
      await log.append([profile, request], NO_QUOTA);
      await Promise.all([
        log.has(request.event.id),
        log.since(0, 5),
        log.expired(99)[Symbol.asyncIterator]().next(),
      ]);
      const { id, pubkey } = profile.event;
      for (const filter of [
        {},
        { ids: [id] },
        { kinds: [1], since: 11 },
        { authors: [pubkey] },
        { '#t': ['x'] },
      ]) {
        await collect(storedEvents(log, { ...filter, limit: 5 }));
      }
    };
    await use(1);
    await log.append(
      range(2000).map((n) => entry({ content: `${n}`, tags: [['t', 'x']] })),
      NO_QUOTA,
    );
    await use(2);
    await log.close();
    const mine = `schemaname = current_schema() AND relname IN ('rulekeep_events', 'rulekeep_index')`;
    const counts = `SELECT sum(n_tup_ins)::int AS written,
      (sum(seq_tup_read) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE ${mine}))::int AS read
      FROM pg_stat_user_tables WHERE ${mine}`;
    // Each connection reports its counts when it ends.
    const connected = `SELECT FROM pg_stat_activity WHERE application_name = '${name}'`;
    await eventually(async () => expect(await runSql(url, connected)).toEqual([]));
    const [{ written, read }] = await runSql(url, counts);
    expect(written).toBeGreaterThan(12_000);
    expect(read).toBeGreaterThan(40);
    expect(read).toBeLessThan(500);
  });

  it('are audited and rebuilt from the events', async () => {
    const url = await newDatabase();
    const log = await openLog(url);
    const entries = range(700).map((n) =>
      entry({ kind: 30_000, tags: [['d', `${n}`], ...(n % 2 ? [['expiration', '99']] : [])] }),
    );
    await log.append(entries, NO_QUOTA);
    const audit = postgresAudit(log);
    expect(await collect(audit.compare())).toEqual([]);

    await runSql(
      url,
      `DELETE FROM rulekeep_index WHERE key = (SELECT key FROM rulekeep_index ORDER BY key LIMIT 1);
       INSERT INTO rulekeep_index VALUES ('\\x0777');
       UPDATE rulekeep_events SET address = NULL WHERE seq = 300;
       UPDATE rulekeep_log SET events = 5`,
    );
    const faults = await collect(audit.compare());
    expect(faults.map(({ problem }) => problem).sort()).toEqual(['counter', 'missing', 'missing', 'stray']);
    expect(await collect(audit.rebuild())).toEqual(faults);
    expect(await collect(audit.compare())).toEqual([]);
    expect(await collect(storedEvents(log, {}))).toHaveLength(700);
    const older = entry({ kind: 30_000, created_at: 1, tags: [['d', '299']] });
    expect(await log.append([older], NO_QUOTA)).toEqual(['superseded']);
  });

  it('show no fault to an audit beside a writer', async () => {
    const log = await openLog(await newDatabase());
    let isWriting = true;
    const writing = (async () => {
      for (let created_at = 1; isWriting; created_at++) {
        const versions = range(200).map((n) => entry({ kind: 30_000, created_at, tags: [['d', `${n}`]] }));
        await log.append(versions, NO_QUOTA);
      }
    })();
    for (let audits = 0; audits < 3 || (await log.head()) < 1000; audits++) {
      expect(await collect(postgresAudit(log).compare())).toEqual([]);
    }
    isWriting = false;
    await writing;
  });
});

describeWithServices('the log on several nodes', () => {
  it('never lets a reader pass a commit that is still to come', async () => {
    const logs = await threeLogs(await newDatabase());
    const writing = logs.map(async (log, node) => {
      for (const n of range(60)) await log.append([entry({ content: `${node} ${n}` })], NO_QUOTA);
    });
    const seen: number[] = [];
    while (seen.at(-1) !== 180)
      seen.push(...(await logs[0].since(seen.at(-1) ?? 0, 64)).map(({ seq }) => seq));
    await Promise.all(writing);
    expect(seen).toEqual(range(180).map((n) => n + 1));
  });

  it('holds the quota when nodes race for the last room', async () => {
    const logs = await threeLogs(await newDatabase());
    const entries = range(30).map((n) => entry({ content: `${100 + n}` }));
    const quota = { bytes: 10 * storageCost(entries[0]), reserveBytes: 0 };
    const outcomes = await Promise.all(entries.map((each, n) => logs[n % 3].append([each], quota)));
    expect(outcomes.flat().filter((outcome) => outcome === 'stored')).toHaveLength(10);
    expect(await logs[0].usage()).toEqual({ events: 10, bytes: quota.bytes });
  });

  it('spares a kind that another node has since declared permanent', async () => {
    const url = await newDatabase();
    const early = await openLog(url);
    const move = entry({ kind: 4100 });
    await early.append([move], NO_QUOTA);
    await openLog(url, { sessionKinds: [4100] });
    await early.append([entry({ kind: 5, tags: [['e', move.event.id]] })], NO_QUOTA);
    expect(await early.has(move.event.id)).toBe(true);
  });

  it('merges thousands of ranges of very different lengths', async () => {
    const log = await openLog(await newDatabase());
    const authors = range(5000).map((n) => sha256(`${n}`));
    const entries = range(6000).map((n) =>
      entry({ pubkey: authors[n % 2 ? 0 : n % 3000], created_at: n % 997, content: `${n}` }),
    );
    await log.append(entries, NO_QUOTA);
    const expected = idsOf(entries.map(({ event }) => event).sort(newestFirst));
    expect(idsOf(await collect(storedEvents(log, { authors })))).toEqual(expected);
    expect(idsOf(await collect(storedEvents(log, { authors, limit: 50 })))).toEqual(expected.slice(0, 50));
  });

  it('reads and deletes large events in portions', async () => {
    const url = await newDatabase();
    const log = await openLog(url);
    const large = range(8).map((n) => entry({ content: `${n}`.repeat(0.4 * MAX_SINCE_BYTES) }));
    await log.append(large, NO_QUOTA);
    expect((await log.since(0, 100)).map(({ seq }) => seq)).toEqual([1, 2, 3]);
    const request = entry({ kind: 5, tags: large.map(({ event }) => ['e', event.id]) });
    await log.append([request], NO_QUOTA);
    expect(await log.usage()).toEqual({ events: 1, bytes: storageCost(request) });
    expect(await collect(postgresAudit(log).compare())).toEqual([]);
  });

  it('forgets ephemeral events after five minutes', async () => {
    const url = await newDatabase();
    const log = await openLog(url);
    heard(log);
    await log.broadcast('"old"');
    await runSql(url, `UPDATE rulekeep_ephemeral SET sent_at = now() - interval '301 seconds'`);
    await log.broadcast('"new"');
    await eventually(async () => {
      expect(await runSql(url, 'SELECT json FROM rulekeep_ephemeral')).toEqual([{ json: '"new"' }]);
    });
  });
});

describeWithServices('the log behind a bad network', () => {
  it('delivers each ephemeral event once and in order while it cannot listen', async () => {
    const url = await newDatabase();
    const proxy = await proxyTo(url);
    const [sender, receiver] = [await openLog(url), await openLog(proxy.url)];
    const [here, there] = [heard(sender), heard(receiver)];
    const events = range(600).map((n) =>
      JSON.stringify(`${n} é "\\\u0000${'x'.repeat(n % 100 ? 0 : 524_000)}`),
    );
    // The receiver's listening connection is cut whenever it speaks.
    proxy.screen = (link) => !link.isListener || !link.client.destroy();
    await eventually(() => expect([...proxy.links].some(({ isListener }) => isListener)).toBe(false));
    await Promise.all(events.slice(0, 500).map((json) => sender.broadcast(json)));
    await eventually(() => expect(there).toHaveLength(500));
    proxy.screen = () => true;
    for (const json of events.slice(500)) await sender.broadcast(json);
    await eventually(() => expect(there.length).toBeGreaterThanOrEqual(600));
    expect([here, there].map((each) => each.map(sha256))).toEqual([events.map(sha256), events.map(sha256)]);
  });

  it('does not call an event stored when the answer to its commit is lost', async () => {
    const proxy = await proxyTo(await newDatabase());
    const log = await openLog(proxy.url);
    proxy.screen = ({ client, server }, chunk) => {
      if (!chunk.includes('COMMIT')) return true;
      server.unpipe(client).write(chunk);
      server.on('data', (answer) => answer.includes('COMMIT') && client.destroy()).resume();
      return false;
    };
    await expect(log.append([entry()], NO_QUOTA)).rejects.toThrow();
    proxy.screen = () => true;
    expect(await log.append([entry()], NO_QUOTA)).toEqual(['duplicate']);
  });

  it('gives up on a database that has gone silent, refuses without asking it, and comes back', async () => {
    const proxy = await proxyTo(await newDatabase());
    const log = await openLog(proxy.url);
    proxy.screen = () => false;
    const calls = [log.append([entry()], NO_QUOTA), log.has(sha256('')), log.head(), log.broadcast('1')];
    await Promise.all(calls.map((call) => expect(call).rejects.toThrow('the database does not answer')));
    const nextTurn = new Promise((resolve) => setImmediate(resolve, 'still waiting'));
    expect(await Promise.race([log.since(0, 1).catch(() => 'refused'), nextTurn])).toBe('refused');
    proxy.screen = () => true;
    await eventually(async () => expect(await log.append([entry()], NO_QUOTA)).toEqual(['stored']));
  });

  it('refuses nothing while only its listening connection is silent', async () => {
    const proxy = await proxyTo(await newDatabase());
    const log = await openLog(proxy.url);
    const [listener] = [...proxy.links].filter(({ isListener }) => isListener);
    proxy.screen = (link) => link !== listener;
    while (proxy.links.has(listener)) await log.head().then(() => sleep(20));
    expect(await log.append([entry()], NO_QUOTA)).toEqual(['stored']);
  });

  it('goes on when another node freezes while it holds the lock', async () => {
    const url = await newDatabase();
    const [frozen, healthy] = [await openLog(url), await openLog(url)];
    const thawed = frozen.database.prompt.transaction(async (transaction) => {
      await lockLog(transaction);
      expect(await healthy.append([entry()], NO_QUOTA)).toEqual(['stored']);
    });
    await expect(thawed).rejects.toThrow(/connection/i);
    expect(await frozen.has(entry().event.id)).toBe(true);
  });
});
