import { type NostrEvent, newestFirst, tagValues } from '../shared/event.js';
import { Kind } from '../shared/kinds.js';
import { checkAuthenticity } from '../shared/signature.js';
import type { RelayClient } from './relay-client.js';

/** A relay keeps one version; a few more are read in case it keeps old or forged ones. */
const MAX_VERSIONS = 10;

/** The newest event whose id and signature hold. */
export async function newestAuthentic(events: readonly NostrEvent[]): Promise<NostrEvent | undefined> {
  for (const event of events.toSorted(newestFirst)) {
    if (!(await checkAuthenticity(event))) return event;
  }
  return undefined;
}

/** The key's kind 10063 list (BUD-03). Undefined means that the relay holds none: a failed read throws. */
export async function readServerList(relay: RelayClient, pubkey: string): Promise<NostrEvent | undefined> {
  const { events } = await relay.query({ kinds: [Kind.serverList], authors: [pubkey], limit: MAX_VERSIONS });
  return newestAuthentic(events.slice(0, MAX_VERSIONS));
}

export function serversIn(list: NostrEvent | undefined): string[] {
  return list ? tagValues(list, 'server') : [];
}
