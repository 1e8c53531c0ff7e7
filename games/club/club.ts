// A club beside a relay: a matchmaker, a rating authority and a puzzle validator under one key.

import { nodePlatform } from '../../client/game/node-platform.js';
import type { Signer } from '../../client/network/connection/api.js';
import { RelayConnection } from '../../client/network/connection/connection.js';
import { RelayPool } from '../../client/network/relay-pool.js';
import { processSandbox } from '../../client/rules/run/sandbox.js';
import { SignaturePool } from '../../relay/signatures/pool.js';
import { wasmCurve } from '../../relay/signatures/verifier.js';
import type { Clock } from '../../shared/clock.js';
import { Closers } from '../../shared/closers.js';
import { clubOfferFilter, draftClubOffer, offeredRules } from '../../shared/club/offer.js';
import { Failure, messageOf } from '../../shared/failure.js';
import type { Logger } from '../../shared/logger.js';
import type { Description } from '../../shared/module/abi.js';
import { withHost } from '../../shared/module/worker.js';
import { type NostrEvent, tagValue } from '../../shared/nostr/event.js';
import type { EventReference } from '../../shared/nostr/identifiers.js';
import { parseServerUrl } from '../../shared/server-url.js';
import { type VerifiedModule, verifiedModule } from '../replay/module.js';
import type { RatingAuthority } from './chains.js';
import type { Courtroom, Desk } from './desk.js';
import { Matchmaker } from './matchmaker.js';
import { PuzzleValidator } from './puzzles.js';
import { Rater } from './rater.js';

export interface CourtOptions {
  relay: string;
  /** Keeps the modules and the latest ratings. */
  directory?: string;
  witnesses?: readonly string[];
  allowPrivate?: boolean;
  timeoutMs?: number;
}

export interface ClubOptions extends CourtOptions, RatingAuthority {
  signer: Signer;
  rules: readonly EventReference[];
  logger: Logger;
  clock?: Clock;
}

export interface Club {
  /** Rejects if the club cannot go on with its settings. */
  ended: Promise<void>;
  close(): Promise<void>;
}

export const ELO_DEFAULTS: Omit<RatingAuthority, 'pubkey'> = { initialRating: 1500, kFactor: 32 };

/** Games are read on a socket of their own, so that a flooded one delays no pairing. */
export function openCourtroom(options: CourtOptions, closers: Closers): Omit<Courtroom, 'modules'> {
  const { relay, witnesses, timeoutMs } = options;
  const closing = new AbortController();
  const sockets = new RelayPool({ timeoutMs, signal: closing.signal });
  const signatures = SignaturePool.forBulk();
  closers.add(() => signatures.close());
  closers.add(() => {
    closing.abort();
    sockets.close();
  });
  return {
    place: { location: parseServerUrl(relay).relay, relay },
    reader: async () => {
      closing.signal.throwIfAborted();
      return sockets.use(relay, async (client) => client);
    },
    witnesses,
    checkSignature: signatures.check,
    timeoutMs,
  };
}

export async function loadModules(
  rules: readonly EventReference[],
  { relay, directory, allowPrivate, timeoutMs }: CourtOptions,
): Promise<Courtroom['modules']> {
  const modules = new Map<string, VerifiedModule & { game: string }>();
  for (const reference of rules) {
    if (modules.has(reference.id)) continue;
    const options = { relays: [relay], cacheDirectory: directory, allowPrivate, timeoutMs };
    const module = await verifiedModule(reference, options, {});
    const game = tagValue(module.event, 'game') as string;
    if ([...modules.values()].some((other) => other.game === game))
      throw new Failure('usage', `two Rule Systems are named ${game}, and one key rates one for each name`);
    modules.set(reference.id, { ...module, game });
  }
  return modules;
}

/** Rates games and validates puzzles until the desk's connection is closed. */
export function serveAt(desk: Desk): Promise<void> {
  const puzzles = new PuzzleValidator(desk);
  return new Rater(desk).ended.finally(() => puzzles.stop());
}

/** Again whenever the relay turns out to hold another word, or none. */
function announce({ connection, signer, pubkey, modules, logger }: Desk): void {
  const rules = [...modules.keys()];
  const warn = (error: unknown): void => {
    if (!connection.link.isClosed)
      logger('warn', 'its Rule Systems are not announced', { cause: messageOf(error) });
  };
  const onSync = ([held]: NostrEvent[]): void => {
    if (held && `${offeredRules(held)}` === `${rules}`) return;
    connection.publish(draftClubOffer(rules), signer, { notBefore: held && held.created_at + 1 }).catch(warn);
  };
  connection.subscribe(clubOfferFilter(pubkey), { onSync, onError: warn });
}

async function assemble(options: ClubOptions, closers: Closers): Promise<Club> {
  const { relay, signer, clock, logger } = options;
  let ended = Promise.resolve();
  closers.add(() => ended.catch(() => {}));
  const connection = await RelayConnection.open(
    { relay, signer, clock },
    { ...nodePlatform(), curve: wasmCurve() },
  );
  const room = openCourtroom(options, closers);
  closers.add(() => connection.close());
  const modules = await loadModules(options.rules, options);
  const descriptions = new Map<string, Description>();
  for (const [id, { bytes }] of modules)
    descriptions.set(id, await withHost(processSandbox(options), bytes, (host) => host.describe()));

  const desk: Desk = { ...options, ...room, connection, modules };
  new Matchmaker({
    ...desk,
    describe: async (id) =>
      descriptions.get(id) ?? Promise.reject(new Failure('failed', `${id} is not served`)),
    onPaired: ({ id }) => logger('info', 'paired', { pairing: id }),
    complain: (summary, cause) => logger('warn', summary, { cause: messageOf(cause) }),
  });
  connection.watchOnline((isOnline) =>
    logger(isOnline ? 'info' : 'warn', `the relay is ${isOnline ? 'back' : 'away'}`),
  );
  announce(desk);
  ended = serveAt(desk);
  return { ended, close: closers.close };
}

export function startClub(options: ClubOptions): Promise<Club> {
  const closers = new Closers();
  return assemble(options, closers).catch(closers.closeAndThrow);
}
