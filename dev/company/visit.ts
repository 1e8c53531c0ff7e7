// Seats the company on one backend, as one client of `rulekeep/client`.

import { createClientOn } from '../../client/game/client.js';
import { nodePlatform } from '../../client/game/node-platform.js';
import type { Platform } from '../../client/game/platform.js';
import type { RelayConnection } from '../../client/network/connection/connection.js';
import { ELO_DEFAULTS, serveAt } from '../../games/club/club.js';
import type { Desk } from '../../games/club/desk.js';
import { Matchmaker } from '../../games/club/matchmaker.js';
import { verifiedModule } from '../../games/replay/module.js';
import { gamesIn, readerOf } from '../../games/stored-games.js';
import { wasmCurve } from '../../relay/signatures/verifier.js';
import { Failure, messageOf } from '../../shared/failure.js';
import { pairsOf } from '../../shared/logger.js';
import type { Description } from '../../shared/module/abi.js';
import { tagValue } from '../../shared/nostr/event.js';
import type { Stores } from '../../storage/stores.js';
import { signerOf } from '../accounts.js';
import type { TapContext } from '../faults/socket-tap.js';
import { storedModule } from '../stored-games.js';
import type { Cast } from './cast.js';
import { type Complain, Opponent } from './opponent.js';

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

/** Resolves once the connection is closed. All that it knows is in the store, so it follows a revert. */
async function seatClub(
  seat: Pick<Desk, 'connection' | 'signer' | 'pubkey'>,
  rules: readonly string[],
  stores: Stores,
  complain: Complain,
): Promise<void> {
  const { location, module } = await gamesIn(stores);
  const loading = rules.map(async (id) => {
    const event = await readerOf(stores).find(id);
    const verified = await verifiedModule({ id, relays: [] }, {}, { event, module });
    return [id, { ...verified, game: tagValue(verified.event, 'game') as string }] as const;
  });
  await serveAt({
    ...seat,
    ...ELO_DEFAULTS,
    modules: new Map(await Promise.all(loading)),
    // Anew for each game, since the relay may be reached under a further name at any time.
    place: { location, storeFor: async (game) => (await gamesIn(stores)).storeFor?.(game) },
    reader: () => seat.connection.link.whenTrusted(),
    // They were checked on the way in.
    checkSignature: () => true,
    // What it publishes is in the log already.
    logger: (_level, message, fields) =>
      fields?.cause && complain(`the club: ${message}`, pairsOf(fields, String).join(' ')),
  });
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
  const connection = client.connection as RelayConnection;
  const seat = cast.matchmaker && {
    connection,
    signer: signerOf(cast.matchmaker),
    pubkey: cast.matchmaker.pubkey,
  };
  const describe = async (id: string): Promise<Description> => (await client.loadRules(id)).description;
  if (seat) new Matchmaker({ ...seat, describe, standIn: opponent, note, complain });
  const club =
    seat &&
    cast.clubRules &&
    seatClub(seat, cast.clubRules, stores, complain).catch((error) =>
      complain('the club has stopped', error),
    );
  const ticker = setInterval(() => opponent?.tick(), TICK_MS);
  return {
    get isOnline(): boolean {
      return client.connection.isOnline;
    },
    close: async () => {
      isClosed = true;
      clearInterval(ticker);
      await client.close();
      await club;
    },
  };
}
