// Which Rule Systems a mirror copies, and the filters that find them.

import type { EventLog } from '../relay/store/event-log.js';
import { storedEvents } from '../relay/store/queries.js';
import { type NostrEvent, tagValue } from '../shared/nostr/event.js';
import type { WireFilter } from '../shared/nostr/filter.js';
import { Kind } from '../shared/nostr/kinds.js';

/** Each list that is given narrows the choice further. */
export interface Selection {
  publishers?: readonly string[];
  games?: readonly string[];
  ids?: readonly string[];
  /** Also the games played under them. */
  sessions?: boolean;
  /** Also games that the source did not time, as far as a receipt of one of these keys covers them. */
  witnesses?: readonly string[];
  /** Leaves a Rule System out, whatever the lists say. */
  isUnwelcome?(ruleSystem: NostrEvent): boolean;
}

/** The values in one list of a filter: few enough for any relay's frame. */
const MAX_FILTER_VALUES = 200;

export function inPortions<T>(values: Iterable<T>, size: number = MAX_FILTER_VALUES): T[][] {
  const all = [...values];
  return Array.from({ length: Math.ceil(all.length / size) }, (_, at) =>
    all.slice(at * size, (at + 1) * size),
  );
}

export function isNarrowed({ publishers, games, ids }: Selection): boolean {
  return (publishers ?? games ?? ids) !== undefined;
}

export function isSelected(
  ruleSystem: NostrEvent,
  { publishers, games, ids, isUnwelcome }: Selection,
): boolean {
  return (
    !isUnwelcome?.(ruleSystem) &&
    (publishers?.includes(ruleSystem.pubkey) ?? true) &&
    (games?.includes(tagValue(ruleSystem, 'game') ?? '') ?? true) &&
    (ids?.includes(ruleSystem.id) ?? true)
  );
}

/** Filters that cover the selection. None asks for `#game`: a relay without that index may answer with nothing. */
export function ruleSystemFilters({ publishers, ids }: Selection): WireFilter[] {
  const kinds = [Kind.ruleSystem];
  if (ids) return inPortions(new Set(ids)).map((some) => ({ kinds, ids: some }));
  if (publishers) return inPortions(new Set(publishers)).map((authors) => ({ kinds, authors }));
  return [{ kinds }];
}

/** The selected Rule Systems that a store holds. */
export async function* selectedIn(
  log: EventLog,
  selection: Selection,
  filters: WireFilter[] = ruleSystemFilters(selection),
): AsyncGenerator<NostrEvent> {
  for (const filter of filters) {
    for await (const event of storedEvents(log, filter)) if (isSelected(event, selection)) yield event;
  }
}
