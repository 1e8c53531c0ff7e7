// Tells an event that answers a query from what else a relay may send.

import { isHex64, isHex128 } from '../../../shared/hex.js';
import {
  eventId,
  isRecord,
  type NostrEvent,
  parseEvent,
  type UnsignedEvent,
} from '../../../shared/nostr/event.js';
import { type Filter, matchesFilter } from '../../../shared/nostr/filter.js';
import { Refusal } from '../../../shared/nostr/refusal.js';

export interface Discarded {
  id?: string;
  reason: string;
  /** What its id should be, which names the true event if it is the id that is damaged. */
  hash?: string;
  /**
   * Its time, if its author made it so: its id is true, and the relay is only less strict than we are.
   * Anything else that is discarded may be what is left of an event that was asked for.
   */
  signedAt?: number;
}

function hashOf(value: Record<string, unknown>): string | undefined {
  try {
    return eventId(value as unknown as UnsignedEvent);
  } catch {
    // It is nested too deeply to be written out.
    return undefined;
  }
}

/** A well-formed event that matches one of the filters, its id and signature unchecked. */
export function screenAnswer(value: unknown, filters: readonly Filter[]): NostrEvent | Discarded {
  const matches = (event: NostrEvent): boolean => filters.some((filter) => matchesFilter(filter, event));
  const event = parseEvent(value);
  const isMalformed = event instanceof Refusal;
  if (!isMalformed && matches(event)) return event;
  const reason = isMalformed ? event.reason : 'the event does not match the filter';
  if (!isRecord(value)) return { reason };
  // Some relays match hex in either case.
  const lowered = (tags: string[][]): string[][] => tags.map((tag) => tag.map((text) => text.toLowerCase()));
  const wasAsked = isMalformed || matches({ ...event, tags: lowered(event.tags) });
  const { id, sig, created_at } = value;
  const hash = hashOf(value);
  const isAsSigned = wasAsked && hash !== undefined && hash === id && isHex128(sig);
  const signedAt = isAsSigned && typeof created_at === 'number' ? created_at : undefined;
  return { id: isHex64(id) ? id : undefined, reason, hash, signedAt };
}
