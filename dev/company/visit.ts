// Seats the company on one backend, as one client of `rulekeep/client`.

import { createClientOn } from '../../client/game/client.js';
import { nodePlatform } from '../../client/game/node-platform.js';
import type { Platform } from '../../client/game/platform.js';
import { wasmCurve } from '../../relay/signatures/verifier.js';
import { Failure, messageOf } from '../../shared/failure.js';
import type { Stores } from '../../storage/stores.js';
import { signerOf } from '../accounts.js';
import type { TapContext } from '../faults/socket-tap.js';
import { storedModule } from '../stored-games.js';
import type { Cast } from './cast.js';
import { Matchmaker } from './matchmaker.js';
import { Opponent } from './opponent.js';

/** The company at work on one backend. */
export interface SeatedCompany {
  readonly isOnline: boolean;
  close(): Promise<void>;
}

/** How often the company looks at the clock, which may jump, and at the script. */
const TICK_MS = 100;

function platformOn(stores: Stores): Platform {
  return {
    ...nodePlatform(),
    curve: wasmCurve(),
    // A test should wait for the company only when the relay refuses it.
    isUnpaced: true,
    // Never from an event's own URLs: a seeded one names the default port, which may be another server's.
    download: async (url) => {
      const module = await storedModule(stores, /[0-9a-f]{64}/.exec(url)?.[0]);
      if (module) return module;
      throw new Failure('unavailable', 'dev does not hold it');
    },
    // Behind a proxy or a container's port, players know this relay by a name that it cannot know.
    isOwnAddress: () => true,
  };
}

export async function startVisit(
  cast: Cast,
  relay: string,
  stores: Stores,
  { log, clock }: TapContext,
): Promise<SeatedCompany> {
  let isClosed = false;
  const complain = (summary: string, cause: unknown): void => {
    if (!isClosed) log.add({ type: 'note', summary, advice: messageOf(cause) });
  };
  const signer = cast.opponent && signerOf(cast.opponent);
  const client = await createClientOn(platformOn(stores), {
    relay,
    signer,
    clock: clock.read,
    onError: (error) => complain("dev's own players met a problem", error),
  });
  const opponent = signer && new Opponent(client, signer, cast, complain);
  const note = (summary: string): void => void (isClosed || log.note(summary));
  const matchmaker = cast.matchmaker && new Matchmaker(client, cast.matchmaker, opponent, { note, complain });
  const ticker = setInterval(() => {
    opponent?.tick();
    matchmaker?.tick();
  }, TICK_MS);
  return {
    get isOnline(): boolean {
      return client.connection.isOnline;
    },
    close: () => {
      isClosed = true;
      clearInterval(ticker);
      return client.close();
    },
  };
}
