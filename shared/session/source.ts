// Where a game's events come from, and how to recognise one of them that is damaged.

import { Failure } from '../failure.js';
import { type NostrEvent, weightOf } from '../nostr/event.js';
import type { WireFilter } from '../nostr/filter.js';
import { Kind, SESSION_KINDS } from '../nostr/kinds.js';
import { formatBytes } from '../printable.js';
import { isRetirement } from '../receipt/retirement.js';

/** Something that a source held in the place of an event. */
export interface Unreadable {
  id?: string;
  reason: string;
  /** The id of the true event, if it is the id that was damaged. */
  hash?: string;
}

/**
 * Hands `take` every match, unchecked, in any order and one at a time, and whatever else may be a damaged match.
 * It must throw rather than give a part.
 */
export type EventSource = (
  filter: WireFilter,
  take: (found: NostrEvent | Unreadable) => Promise<void>,
) => Promise<void>;

/** Beyond this, a list that can be read again is not kept in memory. */
export const MAX_KEPT_BYTES = 128 * 1024 * 1024;
const MAX_KEPT_BYTES_OF_A_PIPE = 512 * 1024 * 1024;

/** An event is missing where there was one, so no verdict can be trusted. */
export class Damaged extends Failure {
  constructor(detail: string) {
    super('unavailable', `the record is damaged: ${detail}`);
  }
}

/** Damage in one place leaves one half of an id or a key as it was. */
function isLike(text: string, hex: string): boolean {
  return text.startsWith(hex.slice(0, 32)) || text.endsWith(hex.slice(32));
}

function mentions({ tags }: NostrEvent, id: string): boolean {
  return tags.some((tag) => tag.some((text) => text.length >= 32 && isLike(text, id)));
}

/** Whether the event matches, or may have matched before a bit of it flipped. Its kind and time prove nothing. */
function resembles(event: NostrEvent, { ids, authors, '#e': named }: WireFilter): boolean {
  return (
    (ids?.some((id) => isLike(event.id, id)) ?? true) &&
    (authors?.some((key) => isLike(event.pubkey, key)) ?? true) &&
    (named?.some((id) => mentions(event, id)) ?? true)
  );
}

export function sourceOver(events: Iterable<NostrEvent> | AsyncIterable<NostrEvent>): EventSource {
  return async (filter, take) => {
    for await (const event of events) if (resembles(event, filter)) await take(event);
  };
}

/** A list is in any order, so every founding, session and Rule System may turn out to be the one. */
function mayMatter(event: NostrEvent, session: string): boolean {
  if (isLike(event.id, session) || mentions(event, session) || event.kind === Kind.ruleSystem) return true;
  if (isRetirement(event)) return true;
  const isPlay = event.kind === Kind.ply || event.kind === Kind.conclusion;
  return (!isPlay && SESSION_KINDS.includes(event.kind)) || event.tags.some((tag) => tag[3] === 'rules');
}

/**
 * A source for one session over a list of any length, such as a file. What may matter is kept in memory. If that
 * is too much, `read` is called again for each query.
 */
export async function sourceOverList(
  session: string,
  read: () => AsyncGenerator<NostrEvent>,
  canReadAgain: boolean,
  maxKeptBytes: number = canReadAgain ? MAX_KEPT_BYTES : MAX_KEPT_BYTES_OF_A_PIPE,
): Promise<EventSource> {
  const kept: NostrEvent[] = [];
  let bytes = 0;
  for await (const event of read()) {
    if (!mayMatter(event, session)) continue;
    kept.push(event);
    bytes += weightOf(event);
    if (bytes <= maxKeptBytes) continue;
    if (canReadAgain) return sourceOver({ [Symbol.asyncIterator]: read });
    const advice = 'save it to a file, which may have any size';
    throw new Failure(
      'unavailable',
      `the input takes over ${formatBytes(maxKeptBytes)} of memory; ${advice}`,
    );
  }
  return sourceOver(kept);
}
