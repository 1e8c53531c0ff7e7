// The players that `dev` brings. Their code is loaded only when one is asked for.

import { Failure } from '../../shared/failure.js';
import type { Stores } from '../../storage/stores.js';
import { accountNamed, type DevAccount } from '../accounts.js';
import type { DevOptions } from '../api.js';
import type { TapContext } from '../faults/socket-tap.js';
import type { Cast } from './cast.js';
import { type OpponentScript, parseScript } from './script.js';
import type { SeatedCompany } from './visit.js';

/** The company's way to the relay, where no fault strikes and no frame is logged. */
export const COMPANY_PATH = '/dev/company';
/** What the relay counts its limits by, in place of an IP address. */
export const COMPANY_ADDRESS = 'company';

/** All else that the company knows is on the relay, so a snapshot needs only `script`. */
export class Company implements Cast {
  readonly opponent: DevAccount | undefined;
  readonly matchmaker: DevAccount | undefined;
  readonly firstScript: OpponentScript;
  script: OpponentScript;
  clubRules: readonly string[] | undefined;

  constructor({ opponent, matchmaker, club }: DevOptions) {
    this.opponent = opponent ? accountNamed('opponent') : undefined;
    this.matchmaker = matchmaker || club ? accountNamed('matchmaker') : undefined;
    this.firstScript = !opponent || opponent === true ? {} : parseScript(opponent);
    this.script = this.firstScript;
  }

  setScript(script: unknown): void {
    if (!this.opponent) throw new Failure('usage', 'there is no opponent to script; start with --opponent');
    this.script = parseScript(script);
  }

  nameOf(key: string): string | undefined {
    if (key === this.opponent?.pubkey) return 'the opponent';
    return key === this.matchmaker?.pubkey ? (this.clubRules ? 'the club' : 'the matchmaker') : undefined;
  }

  async join(stores: Stores, context: TapContext): Promise<SeatedCompany | undefined> {
    if (!this.opponent && !this.matchmaker) return undefined;
    const relay = context.relayUrl.replace(/^wss/, 'ws') + COMPANY_PATH;
    return (await import('./visit.js')).startVisit(this, relay, stores, context);
  }
}
