// The parts of the campaign in which honest players must get through beside each abuse.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Trial } from '../trial.js';
import { ABUSES } from './abuses.js';
import type { Abuse } from './bad-client.js';
import { LOSERS } from './losers.js';
import { PAST_EACH_LIMIT } from './past-limits.js';
import { startPlayer } from './player.js';
import { SPOILERS } from './spoilers.js';
import { watchedServer } from './watched-server.js';

async function endure(trial: Trial, abuse: Abuse): Promise<void> {
  const { server, peakMib, takeLongestHoldMs } = await watchedServer(trial, abuse.flags);
  const largeBlob = await abuse.prepare?.(trial, server);
  const stopPlayer = await startPlayer(trial, {
    port: server.port,
    largeBlob,
    stopsNewGames: abuse.stopsNewGames,
  });
  takeLongestHoldMs();
  const outcome = await abuse.run(trial, server, largeBlob ?? '');
  await sleep(trial.size(3000, 0));
  const player = await stopPlayer();
  const heldMs = takeLongestHoldMs();
  await server.expectCleanStop(trial);
  trial.report(`${trial.name}: ${outcome}\n    peak ${peakMib()} MiB, longest hold ${heldMs} ms; ${player}`);
}

/** Each kind of bad client gets a server of its own, under a memory cap, with honest games beside it. */
function enduring(abuses: Readonly<Record<string, Abuse>>): (trial: Trial) => Promise<void> {
  return async (trial) => {
    for (const [name, abuse] of Object.entries(abuses))
      await trial.case(name, (inner) => endure(inner, abuse));
  };
}

export const crowd = enduring({ ...ABUSES, 'input past each limit': PAST_EACH_LIMIT });
export const spoilers = enduring({ ...SPOILERS, ...LOSERS });
