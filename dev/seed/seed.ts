// Prepares what every fresh store is filled with, and plants it.

import { hash } from 'node:crypto';
import { WASM_TYPE } from '../../blossom/store/content-type.js';
import { writeCachedEvent, writeCachedModule } from '../../client/rules/cache.js';
import { EXAMPLE_GAME, readExampleModule } from '../../client/rules/example-game.js';
import { NO_QUOTA } from '../../relay/store/event-log.js';
import { copyEvents, isOutdated } from '../../relay/write/copies.js';
import type { BackendParts } from '../../server/parts.js';
import { allOf } from '../../shared/at-once.js';
import { Failure } from '../../shared/failure.js';
import { parseRuleSystem } from '../../shared/module/rule-system.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { DEFAULT_MIN_POW_BITS } from '../../shared/nostr/proof-of-work.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { inBatches } from '../../storage/batches.js';
import type { DevAccounts } from '../accounts.js';
import { finishedGame, ruleSystemEvent, type Timer } from './events.js';
import type { SeedEvent } from './files.js';

export interface SeededRuleSystem {
  /** The id of the kind 3417 event. */
  readonly id: string;
  readonly game: string;
  /** The SHA-256 of the module. */
  readonly digest: string;
}

export interface SeedOptions {
  /** Modules, as files or bytes. Each gets a Rule System, unless one in `seed` names it already. */
  modules?: readonly (string | Uint8Array)[];
  /** Signed events, or files of them. Their age does not matter. */
  seed?: readonly (string | NostrEvent)[];
}

interface Rules extends SeededRuleSystem {
  event: NostrEvent;
  module: Uint8Array;
}

/** What every fresh store is filled with. */
export interface Seed {
  /** The example comes first. */
  rules: [Rules, ...Rules[]];
  session: string;
  publisher: string;
  /** Made here, so their signatures need no check. */
  own: NostrEvent[];
  given: SeedEvent[];
}

function rulesOf(event: NostrEvent, module: Uint8Array, place: string): Rules {
  const ruleSystem = parseRuleSystem(event);
  if (ruleSystem instanceof Refusal) throw new Failure('usage', `${place}: ${ruleSystem.reason}`);
  return { id: event.id, game: ruleSystem.game, digest: ruleSystem.digest, event, module };
}

function namesModule(event: NostrEvent, digest: string): boolean {
  const ruleSystem = parseRuleSystem(event);
  return !(ruleSystem instanceof Refusal) && ruleSystem.digest === digest;
}

async function addDevelopersOwn(seed: Seed, options: SeedOptions, accounts: DevAccounts): Promise<void> {
  const { gameOfModule, readSeedEvents, readSeedModule } = await import('./files.js');
  seed.given = await readSeedEvents(options.seed ?? []);
  for (const module of await Promise.all((options.modules ?? []).map(readSeedModule))) {
    const digest = hash('sha256', module.bytes);
    const events = seed.given.flatMap(({ event }) => (namesModule(event, digest) ? event : []));
    if (events.length === 0) {
      const event = await ruleSystemEvent(accounts, module.bytes, await gameOfModule(module));
      events.push(event);
      seed.own.push(event);
    }
    seed.rules.push(...events.map((event) => rulesOf(event, module.bytes, module.place)));
  }
}

export async function prepareSeed(options: SeedOptions, accounts: DevAccounts, timer: Timer): Promise<Seed> {
  const module = await readExampleModule();
  const example = await ruleSystemEvent(accounts, module, EXAMPLE_GAME);
  const { session, events } = await finishedGame(accounts, example.id, timer);
  const seed: Seed = {
    rules: [rulesOf(example, module, EXAMPLE_GAME)],
    session: session.id,
    publisher: example.pubkey,
    own: [example, ...events],
    given: [],
  };
  if (options.modules?.length || options.seed?.length) await addDevelopersOwn(seed, options, accounts);
  return seed;
}

async function plantGiven(
  given: readonly SeedEvent[],
  { stores, signatures, limits, clock, logger }: BackendParts,
): Promise<void> {
  const minPow = Math.min(limits.minPow, DEFAULT_MIN_POW_BITS);
  const context = {
    log: stores.log,
    checkSignature: signatures.check,
    quota: NO_QUOTA,
    takesSessionEvents: true,
    minPow,
    clock,
  };
  let outdated = 0;
  await inBatches(
    given,
    ({ event }) => event.content.length,
    async (batch) => {
      const answers = await copyEvents(
        batch.map(({ event }) => event),
        context,
      );
      for (const [index, answer] of answers.entries()) {
        if (!(answer instanceof Refusal)) continue;
        if (!isOutdated(answer)) throw new Failure('usage', `${batch[index]?.place}: ${answer.reason}`);
        outdated++;
      }
    },
  );
  if (outdated > 0)
    logger('info', 'left out seed events that are replaced, deleted, expired or ephemeral', {
      events: outdated,
    });
}

/** Adds nothing that the store holds already. */
export async function plantSeed({ rules, own, given, publisher }: Seed, parts: BackendParts): Promise<void> {
  const { log, blobs } = parts.stores;
  const entries = own.map((event) => ({ event, json: JSON.stringify(event) }));
  const puts = rules.map(({ module }, index) =>
    blobs.put(module, { uploaders: [publisher], knownType: index === 0 ? WASM_TYPE : undefined }),
  );
  await allOf([log.append(entries, NO_QUOTA), ...puts]);
  await plantGiven(given, parts);
}

/** A seeded `url` names the default port. On any other, Sashité's clients find the module here. */
export async function writeCache({ rules }: Seed, directory: string): Promise<void> {
  const writes = rules.flatMap(({ event, module }) => [
    writeCachedEvent(directory, event),
    writeCachedModule(directory, module),
  ]);
  await allOf(writes);
}
