import { type NostrEvent, tagValue } from '../shared/nostr/event.js';
import type { WireFilter } from '../shared/nostr/filter.js';
import { Kind } from '../shared/nostr/kinds.js';

/** Which Rule Systems to copy. Each list that is given narrows the choice further. */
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

export function inPortions<T>(values: Iterable<T>): T[][] {
  const all = [...values];
  return Array.from({ length: Math.ceil(all.length / MAX_FILTER_VALUES) }, (_, portion) =>
    all.slice(portion * MAX_FILTER_VALUES, (portion + 1) * MAX_FILTER_VALUES),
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
