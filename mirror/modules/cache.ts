// Writes what `mirror --cache` has copied into a cache in Sashité's layout.

import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { readCachedModule, writeCachedEvent, writeCachedModule } from '../../client/rules/cache.js';
import { findStoredEvent } from '../../relay/store/queries.js';
import type { MirrorStore } from '../store/store.js';

/** For a held Rule System and its module. Files that are right stay untouched. */
export async function writeToCache(
  directory: string,
  { log, blobs }: MirrorStore,
  id: string,
  digest: string,
): Promise<void> {
  // The module first, so that a client never finds the event without it.
  if (!(await readCachedModule(directory, digest)))
    await writeCachedModule(directory, await buffer(blobs.read(digest)));
  const event = await findStoredEvent(log, id);
  // Comparing the text spares the signature check of `readCachedEvent`.
  const cached = await readFile(join(directory, `${id}.json`), 'utf8').catch(() => undefined);
  if (event && cached !== JSON.stringify(event)) await writeCachedEvent(directory, event);
}
