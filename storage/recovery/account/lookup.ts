// Whether the event store still has an event, asked in the ways in which a client would ask.

import { readClubs } from '../../../relay/store/clubs.js';
import { DamagedEvent } from '../../../relay/store/damaged-event.js';
import type { LogNotes, LogReader } from '../../../relay/store/event-log.js';
import { Failure } from '../../../shared/failure.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { filterOf, type WireFilter } from '../../../shared/nostr/filter.js';
import { hasValidSignature } from '../../../shared/nostr/signature.js';
import { authenticate } from '../../log-walk.js';
import { gameOf } from './entry.js';

/** The account takes its turns as one address among the clients. */
export const OWN_ADDRESS = 'account';

/** Gives the failure in place of the result, if the work meets a damaged event, index or note. */
export function orDamage<T>(work: Promise<T>): Promise<T | Failure> {
  return work.catch((error: unknown) => {
    if (error instanceof Failure && error.kind === 'failed') return error;
    throw error;
  });
}

/** None if their notes are damaged, which must not keep the account from the rest. */
export async function clubsOf(log: LogNotes): Promise<ReadonlySet<string> | undefined> {
  const clubs = await orDamage(readClubs(log));
  return clubs instanceof Failure ? undefined : clubs;
}

async function seqsMatching(
  log: LogReader,
  filter: WireFilter,
  address: string = OWN_ADDRESS,
): Promise<Map<string, number>> {
  const seqs = new Map<string, number>();
  for await (const heads of log.scan(filterOf(filter), await log.head(), address)) {
    for (const { id, seq } of heads) seqs.set(id, seq);
  }
  return seqs;
}

/** The record of each id that the index knows, sound or not. */
export async function seqsOf(log: LogReader, ids: string[], address?: string): Promise<Map<string, number>> {
  const found = await orDamage(seqsMatching(log, { ids }, address));
  if (!(found instanceof Failure)) return found;
  if (ids.length === 1) return new Map(found instanceof DamagedEvent ? [[ids[0] as string, found.seq]] : []);
  const middle = ids.length >> 1;
  return new Map([
    ...(await seqsOf(log, ids.slice(0, middle), address)),
    ...(await seqsOf(log, ids.slice(middle), address)),
  ]);
}

/** Those of the stored events that a query for their game does not find, because an index is damaged. */
export async function hiddenAmong(log: LogReader, events: readonly NostrEvent[]): Promise<NostrEvent[]> {
  const parts = events.filter((event) => gameOf(event) !== undefined);
  if (parts.length === 0) return [];
  const times = parts.map((event) => event.created_at);
  const found = await orDamage(
    seqsMatching(log, {
      kinds: [...new Set(parts.map(({ kind }) => kind))],
      '#e': [...new Set(parts.map((event) => gameOf(event) as string))],
      since: Math.min(...times),
      until: Math.max(...times),
    }),
  );
  // A query that fails misleads nobody.
  return found instanceof Failure ? [] : parts.filter(({ id }) => !found.has(id));
}

/** What a record holds. Its signature is checked too. */
export async function eventAt(
  log: LogReader,
  seq: number | undefined,
): Promise<NostrEvent | 'damaged' | 'absent'> {
  const read = await orDamage(log.read(seq === undefined ? [] : [seq], OWN_ADDRESS));
  if (read instanceof Failure) return 'damaged';
  if (!read[0]) return 'absent';
  const event = await authenticate(read[0].json, hasValidSignature);
  return typeof event === 'string' ? 'damaged' : event;
}

/** Whether the event is there, sound, and found both by its id and by its game. */
export async function holdsFindable(log: LogReader, id: string): Promise<boolean> {
  const event = await eventAt(log, (await seqsOf(log, [id])).get(id));
  return typeof event === 'object' && event.id === id && (await hiddenAmong(log, [event])).length === 0;
}

/** Whether the index knows the id, and its record is damaged or gone. */
export async function holdsDamaged(log: LogReader, id: string, address?: string): Promise<boolean> {
  const seq = (await seqsOf(log, [id], address)).get(id);
  if (seq === undefined || typeof (await eventAt(log, seq)) === 'object') return false;
  // An event that was deleted meanwhile has left the index too.
  return (await seqsOf(log, [id])).has(id);
}
