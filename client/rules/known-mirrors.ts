// Learns mirrors while their origin lives, and keeps them in the cache for the day when it does not.

import type { EventReference } from '../../shared/nostr/identifiers.js';
import { hintsIn } from '../../shared/nostr/mirrors.js';
import { parseServerUrl } from '../../shared/server-url.js';
import type { FetchOptions } from '../network/guarded-fetch.js';
import { fetchInformation } from '../network/relay-information.js';
import { relaysToAsk } from '../network/relay-list.js';
import { readCachedMirrors, writeCachedMirrors } from './cache.js';

const TIMEOUT_MS = 5_000;

interface MirrorOptions extends Pick<FetchOptions, 'allowPrivate' | 'signal'> {
  relays?: readonly string[];
  cacheDirectory?: string;
}

/** From its NIP-11 document: its `mirrors`, or whose mirror it is. Nothing if that cannot be read. */
export async function announcedPlaces(
  relay: string,
  member: 'mirrors' | 'mirror_of',
  fetching: FetchOptions,
): Promise<string[] | undefined> {
  const request = { ...fetching, totalTimeoutMs: TIMEOUT_MS };
  const document = await fetchInformation(parseServerUrl(relay), request).catch(() => undefined);
  return (
    document && hintsIn(document[member], member === 'mirrors' ? undefined : 100).map(({ relay }) => relay)
  );
}

/** Adds to the reference's own hints what the cache has for its id and for the relays. */
export async function withKnownMirrors(
  { id, relays: hints }: EventReference,
  { relays, cacheDirectory }: MirrorOptions,
): Promise<EventReference> {
  if (!cacheDirectory) return { id, relays: hints };
  const subjects = [id, ...relaysToAsk(relays, hints).relays];
  const known = await Promise.all(subjects.map((subject) => readCachedMirrors(cacheDirectory, subject)));
  return { id, relays: [...new Set([...hints, ...known.flat()])] };
}

/** An `nevent` is anybody's word, so its hints are kept for its own id alone. Only a relay says what its mirrors are. */
export async function rememberMirrors(
  { id, relays: hints }: EventReference,
  options: MirrorOptions,
): Promise<void> {
  const { cacheDirectory, allowPrivate, signal } = options;
  if (!cacheDirectory) return;
  const { named, relays } = relaysToAsk(options.relays, hints);
  if (hints.length > 0) await writeCachedMirrors(cacheDirectory, id, hints);
  const remember = async (relay: string): Promise<void> => {
    const mirrors = await announcedPlaces(relay, 'mirrors', { named, allowPrivate, signal });
    if (mirrors) await writeCachedMirrors(cacheDirectory, relay, mirrors);
  };
  await Promise.all((named.length > 0 ? named : relays.slice(0, 1)).map(remember));
}
