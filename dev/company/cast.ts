// Who takes part, and how the opponent plays just now.

import type { DevAccount } from '../accounts.js';
import type { OpponentScript } from './script.js';

export interface Cast {
  readonly opponent: DevAccount | undefined;
  readonly matchmaker: DevAccount | undefined;
  readonly script: OpponentScript;
}
