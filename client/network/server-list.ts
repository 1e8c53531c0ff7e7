// A publisher's lists: their Blossom servers (kind 10063), and their relays (kind 10002).

import { unixSeconds } from '../../shared/clock.js';
import { Failure } from '../../shared/failure.js';
import { type EventTemplate, type NostrEvent, newestFirst, tagValues } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { checkAuthenticity } from '../../shared/nostr/signature.js';
import { type ServerUrl, tryServerUrl } from '../../shared/server-url.js';
import type { RelayClient } from './relay/client.js';

/** A relay keeps one version; a few more are read in case it keeps old or forged ones. */
const MAX_VERSIONS = 10;

/** The newest event whose id and signature hold. */
export async function newestAuthentic(events: readonly NostrEvent[]): Promise<NostrEvent | undefined> {
  for (const event of events.toSorted(newestFirst)) {
    if (!(await checkAuthenticity(event))) return event;
  }
  return undefined;
}

/** The key's list of that kind. Undefined means that the relay holds none: a failed read throws. */
async function readList(
  relay: RelayClient,
  pubkey: string,
  kind: number,
  name: string,
): Promise<NostrEvent | undefined> {
  const { events, discarded } = await relay.query({ kinds: [kind], authors: [pubkey], limit: MAX_VERSIONS });
  const list = await newestAuthentic(events.slice(0, MAX_VERSIONS));
  if (list || events.length + discarded.length === 0) return list;
  throw new Failure('unavailable', `${relay.url.relay} sent a damaged or forged ${name}`);
}

/** BUD-03. */
export function readServerList(relay: RelayClient, pubkey: string): Promise<NostrEvent | undefined> {
  return readList(relay, pubkey, Kind.serverList, 'server list');
}

/** NIP-65. */
export function readRelayList(relay: RelayClient, pubkey: string): Promise<NostrEvent | undefined> {
  return readList(relay, pubkey, Kind.relayList, 'relay list');
}

/** The relays to which the list's author writes. They come from an event, so the address guard must hold them. */
export function writeRelaysIn(list: NostrEvent | undefined): ServerUrl[] {
  const urls = (list?.tags ?? []).flatMap(([name, url = '', marker]) =>
    name === 'r' && marker !== 'read' ? (tryServerUrl(url) ?? []) : [],
  );
  return [...new Map(urls.map((url) => [url.relay, url])).values()];
}

export function serversIn(list: NostrEvent | undefined): string[] {
  return list ? tagValues(list, 'server') : [];
}

/** The next version of the list, with all that it held and `servers` last. Undefined if it has them all. */
export function withServers(
  list: NostrEvent | undefined,
  servers: readonly string[],
): EventTemplate | undefined {
  const listed = new Set(serversIn(list).map((server) => tryServerUrl(server)?.origin));
  const added = servers.filter((server) => !listed.has(server));
  if (added.length === 0) return undefined;
  return {
    kind: Kind.serverList,
    // Only a later version replaces the old one, which may be dated this very second or ahead of our clock.
    created_at: Math.max(unixSeconds(), (list?.created_at ?? 0) + 1),
    tags: [...(list?.tags ?? []), ...added.map((server) => ['server', server])],
    content: list?.content ?? '',
  };
}
