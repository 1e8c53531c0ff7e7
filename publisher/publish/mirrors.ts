// The mirrors of the relays that `publish` writes to: for its `nevent`, and on request for the `url` tags.

import { uploadOptionsOf } from '../../client/network/upload.js';
import { announcedPlaces } from '../../client/rules/known-mirrors.js';
import { Failure } from '../../shared/failure.js';
import { neventOf } from '../../shared/nostr/mirrors.js';
import { printable } from '../../shared/printable.js';
import { namesRelay, parseServerUrl } from '../../shared/server-url.js';
import { MAX_SERVERS, type PublishJob, usage } from './options.js';

async function mirrorsOf(job: PublishJob): Promise<string[]> {
  const lists = job.relays.map((relay) => announcedPlaces(relay, 'mirrors', uploadOptionsOf(job)));
  return [...new Set((await Promise.all(lists)).flatMap((list) => list ?? []))];
}

export async function neventFor(id: string, job: PublishJob): Promise<string> {
  return neventOf(id, [...job.relays.slice(0, 1), ...(await mirrorsOf(job)), ...job.relays]);
}

/**
 * A mirror gets the module only by copying the event, so it cannot serve it before that is signed. A tag is for ever,
 * so it must at least answer, and say that it follows one of the relays. Gives their origins.
 */
export async function mirrorsToTag(job: PublishJob): Promise<string[]> {
  if (!job.withMirrors) return [];
  const mirrors = await mirrorsOf(job);
  if (mirrors.length === 0) throw usage('no relay names a mirror, so leave out --with-mirrors');
  for (const mirror of mirrors) {
    const sources = await announcedPlaces(mirror, 'mirror_of', uploadOptionsOf(job));
    if (sources?.some(namesRelay(...job.relays))) continue;
    const fault = sources
      ? 'does not say that it follows the relay'
      : 'does not answer, or is no public address';
    throw new Failure(
      'unavailable',
      `the mirror ${printable(mirror)} ${fault}, and a url tag is for ever. No event was sent.`,
    );
  }
  const origins = new Set(mirrors.map((mirror) => parseServerUrl(mirror).origin));
  for (const server of job.servers) origins.delete(server);
  if (job.servers.length + origins.size > MAX_SERVERS)
    throw usage(`the blob servers and the mirrors are more than ${MAX_SERVERS}`);
  return [...origins];
}
