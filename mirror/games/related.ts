// Copies what belongs to a game and does not bear on its verdict: ratings, profiles and further session kinds. Also
// notes a game whose Rule System is nowhere.

import { addClubs } from '../../relay/store/clubs.js';
import { storedEvents } from '../../relay/store/queries.js';
import { isHex64 } from '../../shared/hex.js';
import { type NostrEvent, tagValues } from '../../shared/nostr/event.js';
import { Kind, SESSION_KINDS } from '../../shared/nostr/kinds.js';
import { MAX_PERMANENT_EVENT_BYTES } from '../../shared/nostr/retention.js';
import type { FoundedSession } from '../../shared/session/events.js';
import type { GameSession } from '../../shared/session/session.js';
import { seatOf } from '../../shared/session/tags.js';
import { inPortions } from '../selection.js';
import { readIfAllowed } from '../source/read.js';
import type { Excuse, Source } from '../source/source.js';
import type { Timing } from '../source/timing.js';
import { holdsAny } from '../store/store.js';
import { timedBySource } from './authority.js';

/** Sashité's Elo and Glicko-2 ratings. */
export const RATING_KINDS: readonly number[] = [3426, 3427];

interface Allowance {
  events: number;
  eventBytes: number;
}

/** For one game. Keys are free, so all who do not play in it share one allowance. */
const EACH_PLAYER: Allowance = { events: 2000, eventBytes: MAX_PERMANENT_EVENT_BYTES };
const ALL_OTHERS: Allowance = { events: 32, eventBytes: 2048 };
/** Of those that sources name. */
const MAX_CLUBS = 32;

export function furtherKindsOf(sessionKinds: Iterable<number>): number[] {
  return [...sessionKinds].filter((kind) => !SESSION_KINDS.includes(kind) && !RATING_KINDS.includes(kind));
}

/** Those that the source times or the store keeps. It notes the ones that the store would not keep for ever. */
export function furtherKindsAt({ store, ledger }: Source, timing: Timing): number[] {
  const { sessionKinds } = store.log;
  const undeclared = timing.furtherKinds.filter((kind) => !sessionKinds.has(kind));
  if (undeclared.length > 0) {
    const remedy = `to keep those for ever, add --session-kinds ${undeclared.join(',')}`;
    ledger.note(`the source also times kind ${undeclared.join(', ')}; ${remedy}`);
  }
  return furtherKindsOf(new Set([...sessionKinds, ...undeclared]));
}

async function clubsAt(source: Source, timing?: Timing): Promise<string[]> {
  return [...(await addClubs(source.store.log, (timing ?? (await source.timing())).clubs, MAX_CLUBS))];
}

/** They name no game. The puzzles that they answer are strangers' ordinary events, and stay behind. */
export async function copyValidations(source: Source): Promise<void> {
  const filter = { kinds: [Kind.validation], authors: await clubsAt(source) };
  const isKept = (event: NostrEvent): boolean => isSmall(source, event, ALL_OTHERS);
  if (filter.authors.length > 0)
    await readIfAllowed(source, 'relatedEvents', filter, (events) => keep(source, events.filter(isKept)));
}

/** No receipt covers further kinds, so they come only with the `timing` of a source that timed the games itself. */
export async function copyRelated(
  source: Source,
  games: readonly FoundedSession[],
  timing?: Timing,
): Promise<void> {
  const furtherKinds = timing ? furtherKindsAt(source, timing) : [];
  const sessions = games.map(({ session }) => session);
  for (const { id, rules } of sessions) {
    if (await holdsAny(source.store, rules)) continue;
    const reason = `the session ${id} names it`;
    source.ledger.lacksUnlessNoted({ item: 'ruleSystems', state: 'absent', id: rules, reason });
  }
  const clubs = await clubsAt(source, timing);
  for (const some of inPortions(sessions)) {
    // Apart and first, so that no stranger's ratings use up their allowance, or the reading.
    if (clubs.length > 0) await copyNaming(source, some, RATING_KINDS, clubs);
    await copyNaming(source, some, RATING_KINDS);
    if (furtherKinds.length > 0) await copyNaming(source, some, furtherKinds);
  }
}

export async function copyProfiles(source: Source, players: ReadonlySet<string>): Promise<void> {
  const isKept = (event: NostrEvent): boolean => isSmall(source, event, EACH_PLAYER);
  for (const authors of inPortions(players)) {
    const filter = { kinds: [Kind.profile], authors };
    await readIfAllowed(source, 'relatedEvents', filter, (events) => keep(source, events.filter(isKept)));
  }
}

async function copyNaming(
  source: Source,
  games: readonly GameSession[],
  kinds: readonly number[],
  authors?: string[],
): Promise<void> {
  const byId = new Map(games.map((game) => [game.id, game]));
  const filter = { kinds: [...kinds], authors, '#e': [...byId.keys()] };
  const used = new Map<string, number>();
  /** For each game that the event names, whose allowance it takes. */
  const sharesOf = (event: NostrEvent): [share: string, Allowance][] =>
    [...new Set(tagValues(event, 'e'))]
      .flatMap((id) => byId.get(id) ?? [])
      .map(({ id, players }) =>
        seatOf(players, event.pubkey) && kinds !== RATING_KINDS
          ? [id + event.pubkey, EACH_PLAYER]
          : [authors ? id + event.pubkey : id, ALL_OTHERS],
      );
  const charge = (event: NostrEvent): void => {
    for (const [share] of sharesOf(event)) used.set(share, (used.get(share) ?? 0) + 1);
  };
  const fits = (event: NostrEvent): boolean =>
    sharesOf(event).every(([share, allowance]) => {
      if ((used.get(share) ?? 0) < allowance.events) return isSmall(source, event, allowance);
      source.ledger.stray(event.id, `the archive keeps at most ${allowance.events} such events for a game`);
      return false;
    });

  for await (const event of storedEvents(source.store.log, filter)) charge(event);
  await readIfAllowed(source, 'relatedEvents', filter, async (events) => {
    const wanted: NostrEvent[] = [];
    // The earliest first, so that a flood after the game does not push out its rating.
    for (const event of events.toSorted((a, b) => a.created_at - b.created_at)) {
      if (kinds !== RATING_KINDS && (await namesGameTimedElsewhere(source, event))) continue;
      if (!fits(event)) continue;
      charge(event);
      wanted.push(event);
    }
    await keep(source, wanted);
  });
}

/** Or one relay could add a step to a game of another. */
async function namesGameTimedElsewhere(source: Source, event: NostrEvent): Promise<boolean> {
  const { store, ledger } = source;
  const ids = tagValues(event, 'e').filter(isHex64);
  if (ids.length < 2) return false;
  const isTimed = timedBySource(source);
  for await (const session of storedEvents(store.log, { ids, kinds: [Kind.gameSession] })) {
    if (await isTimed(session)) continue;
    ledger.stray(event.id, `it also names ${session.id}, which another relay timed`);
    return true;
  }
  return false;
}

function isSmall({ ledger }: Source, event: NostrEvent, { eventBytes }: Allowance): boolean {
  if (Buffer.byteLength(JSON.stringify(event)) <= eventBytes) return true;
  ledger.stray(event.id, `the archive keeps such an event only up to ${eventBytes} bytes`);
  return false;
}

function keep(source: Source, events: NostrEvent[]): Promise<unknown> {
  const excuse: Excuse = async ({ kind }, refusal) =>
    source.store.log.sessionKinds.has(kind) ? undefined : `it was not kept (${refusal})`;
  return source.keep('relatedEvents', events, { excuse, areRelated: true });
}
