// Who takes part, and how the opponent plays just now.

import type { DevAccount } from '../accounts.js';
import type { OpponentScript } from './script.js';

export interface Cast {
  readonly opponent: DevAccount | undefined;
  readonly matchmaker: DevAccount | undefined;
  /** Where the matchmaker is a whole club: the ids of the Rule Systems that it may rate. */
  readonly clubRules: readonly string[] | undefined;
  readonly script: OpponentScript;
}
