// Asks a module how long a player can take over one move.

import { MAX_KERNEL_TIME, type Period, type PlayerClock } from '../module/abi.js';
import type { Host } from '../module/host.js';

/** A clock that runs out may pass into the next period, so the module is asked where it flags. */
export async function allowanceOf(host: Host, periods: Period[], clock: PlayerClock): Promise<number> {
  const flags = async (elapsed: number): Promise<boolean> =>
    elapsed > MAX_KERNEL_TIME ||
    (await host.clock({ time_control: periods, clock, elapsed })).kind === 'flagged';
  let safe = clock.remaining;
  let step = 1;
  for (; !(await flags(safe + step)); step *= 2) safe += step;
  for (step /= 2; step >= 1; step /= 2) if (!(await flags(safe + step))) safe += step;
  return safe;
}
