// Reads the events and modules that a developer gives as a seed.

import { readUserFile } from '../../client/read-file.js';
import { identifyModule } from '../../client/rules/run/sandbox.js';
import { readEventFile } from '../../games/files/event-file.js';
import { Failure } from '../../shared/failure.js';
import { MAX_MODULE_BYTES } from '../../shared/module/wasm-profile.js';
import { type NostrEvent, parseEvent } from '../../shared/nostr/event.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { formatBytes } from '../../shared/printable.js';

export interface SeedEvent {
  event: NostrEvent;
  /** Where it came from, for messages. */
  place: string;
}

export interface SeedModule {
  bytes: Uint8Array;
  place: string;
}

/** They stay in memory, for the next reset. */
const MAX_SEED_EVENTS = 250_000;

export async function readSeedEvents(sources: readonly (string | NostrEvent)[]): Promise<SeedEvent[]> {
  const events: SeedEvent[] = [];
  for (const [index, source] of sources.entries()) {
    if (typeof source !== 'string') {
      const event = parseEvent(source);
      if (event instanceof Refusal) throw new Failure('usage', `seed[${index}]: ${event.reason}`);
      events.push({ event, place: `seed[${index}]` });
      continue;
    }
    const before = events.length;
    for await (const entry of readEventFile(source)) {
      const place = `${source}, line ${entry.line}`;
      if ('problem' in entry) throw new Failure('usage', `${place}: ${entry.problem}`);
      if (events.push({ event: entry.event, place }) <= MAX_SEED_EVENTS) continue;
      throw new Failure('usage', `${place}: a seed takes at most ${MAX_SEED_EVENTS} events`);
    }
    if (events.length === before) throw new Failure('usage', `${source} holds no event`);
  }
  return events;
}

export async function readSeedModule(source: string | Uint8Array, index: number): Promise<SeedModule> {
  if (typeof source === 'string')
    return { bytes: await readUserFile(source, MAX_MODULE_BYTES), place: source };
  const place = `modules[${index}]`;
  if (source.length <= MAX_MODULE_BYTES) return { bytes: Uint8Array.from(source), place };
  throw new Failure('usage', `${place} is over ${formatBytes(MAX_MODULE_BYTES)}, which no client fetches`);
}

/** Asks the module itself, in the sandbox. */
export async function gameOfModule({ bytes, place }: SeedModule): Promise<string> {
  const identity = await identifyModule(bytes, {}).catch((error: unknown) => {
    throw error instanceof Failure ? new Failure(error.kind, `${place}: ${error.message}`) : error;
  });
  if ('game' in identity) return identity.game;
  throw new Failure(
    'failed',
    `${place}: ${identity.breach}. For another ABI, give its Rule System with --seed too`,
  );
}
