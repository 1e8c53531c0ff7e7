// Which retirements a store takes by copy. Anyone can make a key and retire it, so only those of keys that matter here.

import { findRetirement, keepRetirement } from '../../relay/receipts/key-ring.js';
import type { LogReader } from '../../relay/store/event-log.js';
import { storedEvents } from '../../relay/store/queries.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { checkAuthenticity } from '../../shared/nostr/signature.js';
import type { Announcement } from '../../shared/receipt/announcement.js';
import { isRetirement } from '../../shared/receipt/retirement.js';
import type { MirrorStore } from './store.js';

async function holdsReceiptOf(log: LogReader, key: string): Promise<boolean> {
  for await (const _ of storedEvents(log, { kinds: [Kind.receipt], authors: [key], limit: 1 })) return true;
  return false;
}

/** Keeps those by one of `keys`, or by a key that has signed a receipt which the store holds. Gives the new ones. */
export async function keepRetirements(
  { log, checkSignature }: MirrorStore,
  events: readonly NostrEvent[],
  keys: readonly string[] = [],
): Promise<NostrEvent[]> {
  const kept: NostrEvent[] = [];
  for (const event of events.filter(isRetirement)) {
    if (!keys.includes(event.pubkey) && !(await holdsReceiptOf(log, event.pubkey))) continue;
    if ((await findRetirement(log, event.pubkey)) || (await checkAuthenticity(event, checkSignature)))
      continue;
    await keepRetirement(log, event);
    kept.push(event);
  }
  return kept;
}

export async function notRetired(log: LogReader, keys: readonly string[]): Promise<string[]> {
  const retirements = await Promise.all(keys.map((key) => findRetirement(log, key)));
  return keys.filter((_, index) => !retirements[index]);
}

/** A relay that announces a retired key may be its thief's, so it is taken to have none. */
export async function withoutRetired<T extends Announcement>(log: LogReader, announced: T): Promise<T> {
  const { key, whereabouts = [] } = announced;
  const sound = await notRetired(log, [key ?? [], whereabouts.map((one) => one.key)].flat());
  return {
    ...announced,
    key: sound.find((one) => one === key),
    whereabouts: whereabouts.filter((one) => sound.includes(one.key)),
  };
}
