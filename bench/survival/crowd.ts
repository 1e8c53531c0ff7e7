import { setTimeout as sleep } from 'node:timers/promises';
import { ABUSES, type Abuse } from './abuses.js';
import { PAST_EACH_LIMIT } from './past-limits.js';
import { startPlayer } from './player.js';
import { Server } from './processes.js';
import type { Trial } from './trial.js';

/** The server is killed on passing this, as a container's limit would do. */
export const MEMORY_CAP_MIB = 768;
/** Node sizes its heap by the container's limit; here it has to be told. */
const HEAP_MIB = MEMORY_CAP_MIB / 2;

async function endure(trial: Trial, abuse: Abuse): Promise<void> {
  const server = await Server.start(trial, trial.directory(), abuse.flags, [
    `--max-old-space-size=${HEAP_MIB}`,
  ]);
  let peakMib = 0;
  const watchdog = setInterval(() => {
    peakMib = Math.max(peakMib, server.memoryMib());
    if (peakMib > MEMORY_CAP_MIB) server.program.child.kill('SIGKILL');
  }, 20);
  trial.atEnd(() => {
    clearInterval(watchdog);
    trial.expect(peakMib <= MEMORY_CAP_MIB, `the server passed the cap of ${MEMORY_CAP_MIB} MiB`);
    trial.expect(!/out of memory/.test(server.stderr), `the server ran out of its heap of ${HEAP_MIB} MiB`);
  });
  const largeBlob = await abuse.prepare?.(trial, server);
  const stopPlayer = await startPlayer(trial, server.port, largeBlob);
  const outcome = await abuse.run(trial, server, largeBlob ?? '');
  await sleep(trial.size(3000, 0));
  const player = await stopPlayer();
  await server.expectCleanStop(trial);
  trial.report(`${trial.name}: ${outcome}\n    peak ${Math.round(peakMib)} MiB; ${player}`);
}

/** Each kind of bad client gets a server of its own, under a memory cap, with a player beside it. */
export async function crowd(trial: Trial): Promise<void> {
  for (const [name, abuse] of Object.entries({ ...ABUSES, 'input past each limit': PAST_EACH_LIMIT })) {
    await trial.case(name, (inner) => endure(inner, abuse));
  }
}
