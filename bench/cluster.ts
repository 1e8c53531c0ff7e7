// rulekeep on PostgreSQL beside rulekeep on LMDB, on the work of the main benchmark. Linux only.
// See bench/README.md.
import { NO_QUOTA } from '../relay/store/event-log.js';
import { Databases, entryOf, openLog, runSql } from './cluster/databases.js';
import { readingsOf } from './cluster/rows-read.js';
import { checkEvents, WrongAnswer } from './speed/checks.js';
import {
  type BenchFlags,
  benchCommand,
  type Groups,
  measureGroups,
  runBench,
  scaleOf,
} from './speed/command.js';
import { expecting, publishSteadily, subscribe } from './speed/load.js';
import { questionsFor } from './speed/questions.js';
import { rulekeep, thisBuild, withRelays } from './speed/relays.js';
import { formatNumber, isMet } from './speed/report.js';
import { type Bench, interleave, percentile, type Row } from './speed/rounds.js';
import { queryRows } from './speed/rows-queries.js';
import { idleTimesToOk, ingestRates, warmUp, withPair } from './speed/rows-writes.js';
import { withWires } from './speed/wire.js';
import { Work } from './speed/work.js';

interface ClusterBench extends Bench {
  databases: Databases;
  /** Findings that are no rows. */
  notes: string[];
}

const STEADY_PER_SECOND = 1000;
const LOG_BATCH = 500;

function ingestRows(bench: ClusterBench): Promise<Row[]> {
  return withPair(bench, async (relays) => {
    await warmUp(bench, relays);
    const [ours, reference] = await ingestRates(bench, relays, 50);
    const idle = await idleTimesToOk(bench, relays);
    return [
      { work: 'Events made durable, one node', unit: '/s', ours, reference, target: { atLeast: 0.5 } },
      { work: 'Publish to OK, idle, p50', unit: 'ms', ours: idle[0], reference: idle[1] },
    ];
  });
}

/** The milliseconds from each EVENT sent to one node to its arrival from another. */
function deliveryTimes(from: string, to: string, lines: readonly Buffer[]): Promise<number[]> {
  return withWires(from, 10, (writers) =>
    withWires(to, 1, async ([reader]) => {
      await subscribe(reader);
      const arrivals = new Map<Buffer, number>();
      const [sentAt] = await Promise.all([
        publishSteadily(writers, lines, STEADY_PER_SECOND),
        reader.read((message) => arrivals.set(message, performance.now()).size === lines.length),
      ]);
      checkEvents([...arrivals.keys()], expecting(lines));
      return [...arrivals].map(
        ([message, at]) => at - (sentAt.get(JSON.parse(String(message))[2].id) as number),
      );
    }),
  );
}

function deliveryRows(bench: ClusterBench): Promise<Row[]> {
  const { databases, work } = bench;
  return databases.withCopy(work.scale.smallStore, (url) => {
    const start = [databases.nodeOn(url), 0] as const;
    return withRelays([start, start], async ([writing, reading = writing]) => {
      await warmUp(bench, [writing]);
      const count = work.scale.burst / 2;
      // The CPU time is that of the node which only follows the log.
      const [ours] = await interleave(bench, [reading], count, async () => {
        const lines = await work.fresh(count);
        return async () => percentile(await deliveryTimes(writing.url, reading.url, lines), 99);
      });
      const name = `Delivery across nodes, ${formatNumber(STEADY_PER_SECOND)} writes a second, p99`;
      return [{ work: name, unit: 'ms', ours, target: { under: 50 } }];
    });
  });
}

/** No sockets and no signatures: three writers keep the log's lock busy. */
function logRows(bench: ClusterBench): Promise<Row[]> {
  const { burst, largeStore } = bench.work.scale;
  return bench.databases.withCopy(largeStore, async (url) => {
    const logs = await Promise.all([url, url, url].map(openLog));
    const [ours] = await interleave(bench, [{ name: 'the log' }], burst, async () => {
      const waiting = (await bench.work.fresh(burst)).map(entryOf);
      return async () => {
        const start = performance.now();
        const writing = logs.map(async (log) => {
          while (waiting.length > 0) {
            const outcomes = await log.append(waiting.splice(0, LOG_BATCH), NO_QUOTA);
            if (outcomes.some((outcome) => outcome !== 'stored'))
              throw new WrongAnswer('an event was not stored');
          }
        });
        await Promise.all(writing);
        return (1000 * burst) / (performance.now() - start);
      };
    }).finally(() => Promise.all(logs.map((log) => log.close())));
    return [{ work: 'Events appended to the large log, three writers', unit: '/s', ours }];
  });
}

async function latencyRows(bench: ClusterBench): Promise<Row[]> {
  const rows = await queryRows(bench);
  return rows.filter(({ work }) => work.startsWith('Query')).map((row) => ({ ...row, target: undefined }));
}

function scanRows({ databases, work, notes }: ClusterBench): Promise<Row[]> {
  const { largeStore } = work.scale;
  return databases.withCopy(largeStore, async (url) => {
    const [size] = await runSql<{ bytes: string }>(
      url,
      'SELECT pg_database_size(current_database()) AS bytes',
    );
    notes.push(`The database takes ${formatNumber(Number(size?.bytes) / largeStore)} bytes an event.`);
    for (const { name, matches, rowsRead, tableScans } of await readingsOf(
      url,
      await questionsFor(work, largeStore),
    )) {
      const isMissed = tableScans > 0 || rowsRead >= largeStore;
      const read = `${formatNumber(rowsRead)} rows read for ${formatNumber(matches)} matches`;
      notes.push(`Query: ${name}: ${read}, ${tableScans} table scans: ${isMissed ? 'missed' : 'met'}`);
      if (isMissed) process.exitCode = 1;
    }
    return [];
  });
}

const GROUPS: Groups<ClusterBench> = {
  ingest: ingestRows,
  delivery: deliveryRows,
  log: logRows,
  queries: latencyRows,
  scans: scanRows,
};

async function run(wanted: string[], flags: BenchFlags): Promise<void> {
  const serverUrl = process.env.TEST_DATABASE_URL;
  if (!serverUrl) throw new Error('first run: eval "$(scripts/services.sh start postgres)"');
  const work = new Work(flags.scratch, scaleOf(flags));
  const databases = new Databases(serverUrl, work);
  const embedded = rulekeep(work, thisBuild(), 'auto');
  const bench: ClusterBench = {
    work,
    databases,
    notes: [],
    ours: databases.loneNode,
    oursOnWasm: databases.loneNode,
    peer: async (storeSize) => ({ ...(await embedded(storeSize)), name: 'on LMDB' }),
    build: thisBuild(),
    nginx: undefined,
    blobServer: undefined,
  };
  const [server] = await runSql<{ server_version: string }>(serverUrl, 'SHOW server_version');
  const rows = await measureGroups(bench, GROUPS, wanted, `PostgreSQL ${server?.server_version}`);
  console.log(['', ...bench.notes].join('\n'));
  if (rows.some((row) => isMet(row) === false)) process.exitCode = 1;
}

await runBench(
  benchCommand('npx tsx bench/cluster.ts', Object.keys(GROUPS))
    .description(
      'Measure rulekeep on the PostgreSQL server of TEST_DATABASE_URL. Exits 1 if a target is missed.',
    )
    .action(run),
);
