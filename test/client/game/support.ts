import { afterAll, afterEach, beforeAll, onTestFinished } from 'vitest';
import {
  type ClientOptions,
  createClient,
  type Game,
  type GameView,
  keySigner,
} from '../../../client/game/node.js';
import { type Dev, type DevOptions, startDev } from '../../../dev/dev.js';
import { account } from '../../support/events.js';

/** One backend for a file. Its clock runs on from test to test, and each test has new players. */
export function useBackend(options: DevOptions = {}) {
  const backend = {} as { dev: Dev };
  beforeAll(async () => {
    backend.dev = await startDev(options);
  });
  afterEach(() => backend.dev.faults.clear());
  afterAll(() => backend.dev?.close());
  return backend;
}

let players = 0;
export const newSigner = () => keySigner(account(`player ${++players}`).secretKey);

export async function clientOn(dev: Pick<Dev, 'relayUrl'>, options: Partial<ClientOptions> = {}) {
  const errors: unknown[] = [];
  const { signer = newSigner() } = options;
  const client = await createClient({
    relay: dev.relayUrl,
    onError: (error) => errors.push(error),
    signer,
    ...options,
  });
  onTestFinished(() => client.close());
  return Object.assign(client, { errors, signer });
}

export const viewWhere = (game: Game, isWanted: (view: GameView) => unknown) =>
  new Promise<GameView>((resolve) => game.watch((view) => isWanted(view) && resolve(view)));

/** The challenger has the first seat. */
export const gameBetween = (dev: Dev, challenger, opponent, terms = {}) =>
  Promise.all([
    challenger.challenge({ rules: dev.example.id, opponent: opponent.pubkey, seat: 'first', ...terms }),
    new Promise<Game>((resolve) => opponent.watchChallenges((offer) => resolve(opponent.accept(offer)))),
  ]);
