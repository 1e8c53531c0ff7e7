// Finds the games of a list, with what a glance at each can tell. The server runs no module, so a verdict is the club's word.

import { Withheld } from '../../../relay/read/game-reader.js';
import type { EventHead } from '../../../relay/store/event-log.js';
import type { Conclusion } from '../../../shared/module/abi.js';
import { type NostrEvent, tagValue } from '../../../shared/nostr/event.js';
import { filterOf, matchesFilter, type WireFilter } from '../../../shared/nostr/filter.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { oldestFirst } from '../../../shared/session/earliest.js';
import {
  demandTimingRelay,
  type FoundedSession,
  gatherTerms,
  NoGame,
  pairingOf,
  playFilter,
  rivalFilter,
} from '../../../shared/session/events.js';
import { type GameSession, readConclusion, readGameSession } from '../../../shared/session/session.js';
import { tryReading } from '../../../shared/session/sifter.js';
import { NonConforming, seatOf } from '../../../shared/session/tags.js';
import { isDamage, readerFor } from '../game/record.js';
import { Allowance, eventsOfHeads, type Listing, listPicked, parseCursor, visibleHeads } from '../reading.js';
import type { Visit } from '../visit.js';

/** An honest game has one session and a few conclusions, of about 1 KiB each. */
const MAX_GLANCED_EVENTS = 10;
const MAX_GLANCED_BYTES = 16 * 1024;

export interface ListedGame {
  session: GameSession;
  /** 'unread' where a glance cannot tell what they are, or whether this session is the one that counts. */
  claims: Conclusion[] | 'withheld' | 'unread';
  /** The claim that the club has confirmed. */
  confirmed?: Conclusion;
}

export interface GameListing extends Listing<ListedGame> {
  /** A session was left out because its founding could not be read. */
  hasDamaged: boolean;
}

/** What `read` makes of the newest few matches. The store is asked without the authors, which one index answers. */
async function glanceAt<T>(
  visit: Visit,
  wire: WireFilter,
  read: (event: NostrEvent) => T,
): Promise<{ items: T[]; isWhole: boolean }> {
  const heads: EventHead[] = [];
  for await (const page of visibleHeads(
    visit,
    filterOf({ ...wire, authors: undefined, limit: MAX_GLANCED_EVENTS }),
  ))
    if (heads.push(...page) > MAX_GLANCED_EVENTS) break;
  const few = heads.slice(0, MAX_GLANCED_EVENTS).filter(({ bytes }) => bytes <= MAX_GLANCED_BYTES);
  const filter = filterOf(wire);
  const items: T[] = [];
  for await (const { event } of eventsOfHeads(visit, few)) {
    if (!matchesFilter(filter, event)) continue;
    const item = tryReading(event, read);
    if (!(item instanceof NonConforming)) items.push(item);
  }
  return { items, isWhole: few.length === heads.length };
}

/** A pairing can name anybody, so each player must have signed for it. */
async function haveBothSigned(visit: Visit, { session, consenting }: FoundedSession): Promise<boolean> {
  const hasPlayed = async (player: string): Promise<boolean> => {
    for await (const _ of readerFor(visit).events({ ...playFilter(session), authors: [player], limit: 1 }))
      return true;
    return false;
  };
  for (const player of Object.values(session.players))
    if (!consenting.includes(player) && !(await hasPlayed(player))) return false;
  return true;
}

/** Nothing, if the session is no game whatever its module would say. */
async function claimsOf(visit: Visit, terms: FoundedSession): Promise<ListedGame['claims'] | undefined> {
  const { session, founding } = terms;
  const rivals = await glanceAt(visit, rivalFilter(terms), (event) => readGameSession(event, founding));
  const stamp = ({ id, createdAt }: GameSession): Pick<EventHead, 'id' | 'created_at'> => ({
    id,
    created_at: createdAt,
  });
  const earlier = rivals.items.filter((rival) => oldestFirst(stamp(rival), stamp(session)) < 0);
  // If that start is the right one, the earlier session counts, and if not, neither does.
  if (earlier.some((rival) => pairingOf(rival) === pairingOf(session) && rival.position === session.position))
    return undefined;
  const rules = await readerFor(visit).find(session.rules);
  if (rules && (rules.kind !== Kind.ruleSystem || tagValue(rules, 'game') !== session.game)) return undefined;
  if (earlier.length > 0 || !rivals.isWhole) return 'unread';
  const conclusions = { ...playFilter(session), kinds: [Kind.conclusion] };
  const claims = await glanceAt(visit, conclusions, (event) => readConclusion(event, session));
  return claims.isWhole ? claims.items : 'unread';
}

async function confirmedOf(visit: Visit, session: GameSession): Promise<Conclusion | undefined> {
  const id = visit.ratings?.conclusionOf(session.id);
  const event =
    id &&
    (await readerFor(visit)
      .find(id)
      .catch((error: unknown) => void obstacleIn(error)));
  const conclusion = event ? tryReading(event, () => readConclusion(event, session)) : undefined;
  return conclusion instanceof NonConforming ? undefined : conclusion;
}

/** Any other error is the store's, and must not be blamed on the game. */
function obstacleIn(error: unknown): 'withheld' | 'unread' | undefined {
  if (error instanceof Withheld) return 'withheld';
  if (isDamage(error)) return 'unread';
  if (error instanceof NoGame) return undefined;
  throw error;
}

/** Newest first. */
export async function listGames(
  visit: Visit,
  { rules, player }: { rules?: string; player?: string },
  size: number,
  cursor: string | null,
  allowance: Allowance = new Allowance(),
): Promise<GameListing> {
  const obstacles = new Set<ReturnType<typeof obstacleIn>>();
  const gameIn = async (event: NostrEvent): Promise<ListedGame | undefined> => {
    const terms = await gatherTerms(event, (id) => readerFor(visit).find(id));
    const { session } = terms;
    demandTimingRelay(session);
    // A session may name other keys and events in its tags too.
    if ((player && !seatOf(session.players, player)) || (rules && session.rules !== rules)) return undefined;
    if (!(await haveBothSigned(visit, terms))) return undefined;
    const claims = await claimsOf(visit, terms).catch(obstacleIn);
    return claims && { session, claims, confirmed: await confirmedOf(visit, session) };
  };
  const pick = (event: NostrEvent): Promise<ListedGame | undefined> =>
    gameIn(event).catch((error: unknown) => void obstacles.add(obstacleIn(error)));
  const filter = filterOf({
    kinds: [Kind.gameSession],
    '#p': player ? [player] : undefined,
    '#e': rules ? [rules] : undefined,
  });
  const listing = await listPicked(visit, filter, size, pick, parseCursor(cursor), allowance);
  const hasWithheld = listing.hasWithheld || obstacles.has('withheld');
  return { ...listing, hasWithheld, hasDamaged: obstacles.has('unread') };
}
