// Bounds the visits that are served at once, so that no address keeps the others out.

import { Capacity } from '../../shared/capacity.js';

const MAX_OPEN_VISITS = 16;
export const MAX_OPEN_VISITS_PER_ADDRESS = 8;
/** Only a download lasts this long. */
const SAFE_PLACE_MS = 60_000;

export interface OpenVisit {
  sinceMs: number;
  /** Ends the visit, whose place has gone to another. */
  giveWay(): void;
}

/** An address with more than its share gives up its newest visit. Failing that, a very long visit ends. */
function victim(places: Capacity<OpenVisit>, address: string): OpenVisit | undefined {
  const [oldest] = places.holders();
  const isLong = oldest !== undefined && performance.now() - oldest.sinceMs > SAFE_PLACE_MS;
  return places.newestOfGreediest(address) ?? (isLong ? oldest : undefined);
}

export function createPlaces(): Capacity<OpenVisit> {
  return new Capacity({
    max: MAX_OPEN_VISITS,
    maxPerAddress: MAX_OPEN_VISITS_PER_ADDRESS,
    victim,
    evict: (place) => place.giveWay(),
  });
}
