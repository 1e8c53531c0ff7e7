// Sends or counts the stored events that a request matches.

import type { Filter } from '../../shared/nostr/filter.js';
import { retentionOf } from '../../shared/nostr/retention.js';
import type { Peer, RelayContext } from '../context.js';
import type { LogReader, Match, StoredEvent } from '../store/event-log.js';
import { MAX_READ_BYTES, portionsOf, requireAll, type Sized } from '../store/queries.js';
import type { WireText } from '../wire-text.js';
import { SeqSet } from './seq-set.js';
import { matchVisible } from './visibility.js';

/** The receiver of a stored answer. */
export interface Reader {
  readonly peer: Peer;
  readonly isCancelled: boolean;
  send(json: WireText): void;
  /** Resolves when the connection can take more. */
  drained(): Promise<void> | undefined;
}

/** Counting several filters means visiting each match. */
export const MAX_UNION_COUNT = 1_000_000;

/** A cut answer to the re-read of a session would give a wrong verdict. */
function readsWholeSessions(filter: Filter, sessionKinds: ReadonlySet<number>): boolean {
  if (filter.limit !== undefined || !filter.kinds || !filter.tags.has('e')) return false;
  return [...filter.kinds].every((kind) => sessionKinds.has(kind));
}

/** A scan that waits must not keep alive what it has sent, not even in a variable of its loop. */
function sendAndForget(portion: StoredEvent<WireText>[], reader: Reader): void {
  for (const { json } of portion.splice(0)) reader.send(json);
}

export async function sendEvents(log: LogReader, events: readonly Sized[], reader: Reader): Promise<void> {
  for (const heads of portionsOf(events, MAX_READ_BYTES)) {
    const portion = await log.readUndecoded(
      heads.map(({ seq }) => seq),
      reader.peer.address,
    );
    if (reader.isCancelled) return;
    sendAndForget(requireAll(log, heads, portion), reader);
    await reader.drained();
  }
}

/** Sends one filter's matches, and says whether it left any out. */
async function sendMatches(
  context: RelayContext,
  filter: Filter,
  upTo: number,
  reader: Reader,
  sent: Set<number> | undefined,
): Promise<boolean> {
  const { log, limits } = context;
  const cap = readsWholeSessions(filter, log.sessionKinds) ? Number.POSITIVE_INFINITY : limits.maxLimit;
  const limit = Math.min(filter.limit ?? cap, cap);
  // Clients page by setting `until` to the oldest time they have seen. A page of permanent events that ended
  // inside that very second would come back the same for ever, so it runs on to the first older event.
  const isStuck = (last: Match | undefined): boolean =>
    limit > 1 &&
    last !== undefined &&
    last.created_at === filter.until &&
    retentionOf(last.kind, log.sessionKinds) === 'permanent';

  let taken = 0;
  let last: Match | undefined;
  for await (const page of matchVisible(context, filter, upTo, reader.peer)) {
    const heads: Match[] = [];
    let hasMore = false;
    for (const head of page) {
      hasMore = taken >= limit && !isStuck(last);
      if (hasMore) break;
      taken++;
      last = head;
      if (!sent?.has(head.seq)) heads.push(head);
      sent?.add(head.seq);
    }
    await sendEvents(log, heads, reader);
    if (hasMore || reader.isCancelled) return true;
  }
  return false;
}

/** Sends each match once, filter by filter. Returns the hint of NIP-67, where one is known to be true. */
export async function sendStored(
  context: RelayContext,
  filters: readonly Filter[],
  upTo: number,
  reader: Reader,
): Promise<'finish' | 'more' | undefined> {
  const asking = filters.filter(({ limit }) => limit !== 0);
  const sent = asking.length > 1 ? new Set<number>() : undefined;
  let wasCut = false;
  for (const filter of asking) {
    if (reader.isCancelled) return undefined;
    if (await sendMatches(context, filter, upTo, reader, sent)) wasCut = true;
  }
  // What one filter left out, another may have sent.
  if (wasCut) return asking.length === 1 ? 'more' : undefined;
  return asking.length === filters.length ? 'finish' : undefined;
}

/** The size of the filters' union (NIP-45), or nothing if that is too large to count. */
export async function countStored(
  context: RelayContext,
  filters: readonly Filter[],
  upTo: number,
  reader: Reader,
): Promise<number | undefined> {
  const union = new SeqSet();
  let count = 0;
  const add = (more: number): void => {
    count += more;
  };
  // One filter's matches all differ, so the store may count them without naming them.
  const isAlone = filters.length === 1;
  for (const given of filters) {
    const filter = { ...given, limit: undefined };
    for await (const heads of matchVisible(context, filter, upTo, reader.peer, isAlone ? add : undefined)) {
      if (reader.isCancelled || union.size > MAX_UNION_COUNT) return undefined;
      if (isAlone) add(heads.length);
      else for (const { seq } of heads) union.add(seq);
    }
  }
  return isAlone ? count : union.size;
}
