// What changes while a backend runs.

import type { ActiveFault } from './faults/faults.js';

export interface DevState {
  clock: { now: number; isFrozen: boolean };
  faults: ActiveFault[];
  snapshots: number[];
  connections: number;
  /** Whether writes still go to the `--data` directory, which a revert or a reset ends. */
  keepsData: boolean;
}
