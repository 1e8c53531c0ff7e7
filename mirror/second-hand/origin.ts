// A game's chain of origin: the places that it has passed through, from its timing relay on.

import { type FetchOptions, fetchBytes, jsonObjectIn } from '../../client/network/guarded-fetch.js';
import type { ServerUrl } from '../../shared/server-url.js';

export const ORIGINS_PATH = '/origins';
export const MAX_SESSIONS_ASKED = 50;
/** Stands for any number of places, or for none. */
const UNKNOWN_PLACES = '...';
const MAX_PLACES = 16;
const MAX_PLACE_LENGTH = 200;
const PLACE = /^[\x21-\x7e]{1,200}$/;
const MAX_ANSWER_BYTES = 256 * 1024;

const isPlace = (value: unknown): value is string => typeof value === 'string' && PLACE.test(value);

export function filePlace(name: string): string {
  return `file:${encodeURIComponent(name.toWellFormed())}`.slice(0, MAX_PLACE_LENGTH);
}

/** `told` is what the place that we copy from says of the way before it. It is hearsay, and decides nothing. */
export function chainThrough(timingRelay: string, told: unknown, place: string): string[] {
  const isUsable = Array.isArray(told) && told.length > 0 && told.every(isPlace);
  const between: string[] = isUsable ? told.slice(1) : [UNKNOWN_PLACES];
  if (between.length > MAX_PLACES - 2) between.splice(0, between.length - MAX_PLACES + 3, UNKNOWN_PLACES);
  return [timingRelay, ...between, place].map((one) => one.slice(0, MAX_PLACE_LENGTH));
}

/** By session, what an archive says of its games' origins. Any other relay says nothing. */
export async function askOrigins(
  archive: ServerUrl,
  sessions: readonly string[],
  options: FetchOptions,
): Promise<Record<string, unknown>> {
  const url = `${archive.http.replace(/\/$/, '')}${ORIGINS_PATH}?sessions=${sessions.join(',')}`;
  const body = await fetchBytes(url, { ...options, maxBytes: MAX_ANSWER_BYTES }).catch(() => undefined);
  options.signal?.throwIfAborted();
  return (body && jsonObjectIn(body)) ?? {};
}
