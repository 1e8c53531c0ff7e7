// An event that was damaged before the account could list it is known only as a record. The indexes still tell whether
// it was permanent and which game lacks it. That must be on record before a backup or `--accept-loss` leaves them behind.

import type { LogReader, Match } from '../../../relay/store/event-log.js';
import { Failure } from '../../../shared/failure.js';
import { filterOf, type WireFilter } from '../../../shared/nostr/filter.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { idOfRecord } from '../../log-walk.js';
import { ANY_TRAITS, type EventEntry, gameNumber, NO_ID } from './entry.js';
import { holdsFindable, OWN_ADDRESS, orDamage } from './lookup.js';
import type { LossRecord } from './loss-record.js';

async function* matchesOf(log: LogReader, filter: WireFilter): AsyncGenerator<Match[]> {
  yield* log.matches(filterOf(filter), await log.head(), OWN_ADDRESS);
}

/** Halves the sessions until it knows which of them the events name. */
async function findGames(log: LogReader, sessions: string[], found: Map<number, EventEntry>): Promise<void> {
  if (sessions.length === 0) return;
  const named: EventEntry[] = [];
  for await (const page of matchesOf(log, { '#e': sessions }))
    named.push(...page.flatMap(({ seq }) => found.get(seq) ?? []));
  if (named.length === 0) return;
  const half = sessions.length >> 1;
  if (half === 0) for (const entry of named) entry.game ||= gameNumber(sessions[0] as string);
  else for (const some of [sessions.slice(0, half), sessions.slice(half)]) await findGames(log, some, found);
}

/**
 * Puts the permanent ones among the damaged records on record as the events that they were. `wasMissed` tells the
 * records that a walk of the log did not meet, for an index that has their ids.
 */
export async function identifyRecords(
  log: LogReader,
  losses: LossRecord,
  wasMissed?: (seq: number) => boolean,
): Promise<void> {
  const ids = new Map<number, string>();
  for (const loss of losses.open())
    if (loss.what === 'record' && loss.id !== NO_ID) ids.set(loss.seq, loss.id);
  if (ids.size === 0 && !wasMissed) return;
  const lostId = async ({ seq, id }: Match & { id?: string }): Promise<string | undefined> =>
    ids.get(seq) ??
    (id && wasMissed?.(seq) && !losses.lists(id) && !(await holdsFindable(log, id)) ? id : undefined);
  const found = new Map<number, EventEntry>();
  const search = async (): Promise<void> => {
    for await (const page of matchesOf(log, { kinds: [Kind.ruleSystem, ...log.sessionKinds] })) {
      for (const match of page) {
        const { seq, kind, created_at: createdAt } = match;
        const id = await lostId(match);
        if (id)
          found.set(seq, {
            what: 'event',
            id,
            seq,
            kind,
            createdAt,
            game: 0,
            references: 0,
            traits: ANY_TRAITS,
          });
      }
    }
    for await (const page of found.size > 0 ? matchesOf(log, { kinds: [Kind.gameSession] }) : []) {
      const read = await Promise.all(page.map(({ seq }) => orDamage(log.read([seq], OWN_ADDRESS))));
      const sessions = read.flatMap((events) => (events instanceof Failure ? [] : events));
      await findGames(
        log,
        sessions.flatMap(({ json }) => idOfRecord(json) ?? []),
        found,
      );
    }
  };
  await orDamage(search());
  losses.add(found.values());
}
