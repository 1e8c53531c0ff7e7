// A server under a memory cap, whose main thread is watched.
import { randomBytes } from 'node:crypto';
import { runSql } from '../../cluster/databases.js';
import { Server } from '../processes.js';
import type { Trial } from '../trial.js';

/** The server is killed on passing this, as a container's limit would do. Each worker has as much. */
const MEMORY_CAP_MIB = 768;
/** Node sizes its heap by the container's limit; here it has to be told. */
const HEAP_MIB = MEMORY_CAP_MIB / 2;
const PROBE: string = new URL('hold-probe.mjs', import.meta.url).href;

export interface Watched {
  server: Server;
  peakMib(): number;
  /** The longest that the main thread has been held since the last call. */
  takeLongestHoldMs(): number;
}

async function databaseFlags(trial: Trial): Promise<string[]> {
  const { database } = trial.options;
  if (!database) return [];
  const url = new URL(database);
  const name = `survival_${randomBytes(6).toString('hex')}`;
  url.pathname = name;
  await runSql(database, `CREATE DATABASE ${name}`);
  trial.atEnd(() => runSql(database, `DROP DATABASE ${name} WITH (FORCE)`));
  return ['--database', url.href];
}

export async function watchedServer(trial: Trial, flags: readonly string[] = []): Promise<Watched> {
  const nodeFlags = [`--max-old-space-size=${HEAP_MIB}`, '--import', PROBE];
  const server = await Server.start(
    trial,
    trial.directory(),
    [...flags, ...trial.workerFlags, ...(await databaseFlags(trial))],
    nodeFlags,
  );
  const capMib = MEMORY_CAP_MIB * trial.options.workers;
  let peakMib = 0;
  const watchdog = setInterval(() => {
    peakMib = Math.max(peakMib, server.memoryMib());
    if (peakMib > capMib) server.program.child.kill('SIGKILL');
  }, 20);
  trial.atEnd(() => {
    clearInterval(watchdog);
    trial.expect(peakMib <= capMib, `the server passed the cap of ${capMib} MiB`);
    trial.expect(!/out of memory/.test(server.stderr), `the server ran out of its heap of ${HEAP_MIB} MiB`);
  });

  let read = 0;
  const takeLongestHoldMs = (): number => {
    const { stdout } = server.program.output;
    const holds = [...stdout.slice(read).matchAll(/^held (\d+)$/gm)];
    read = stdout.length;
    return holds.reduce((longest, [, ms]) => Math.max(longest, Number(ms)), 0);
  };
  return { server, peakMib: () => Math.round(peakMib), takeLongestHoldMs };
}
