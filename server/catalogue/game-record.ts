import { UNMODERATED } from '../../relay/moderation.js';
import { type ReadContext, refuseFilter } from '../../relay/read/visibility.js';
import { Failure } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { filterOf } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { type EventSource, gatherSession, type SessionEvents } from '../../shared/session/events.js';
import { NO_KEYS, visibleEvents } from './reading.js';
import { PageRefusal, type Visit } from './visit.js';

/** A game of Sanki has at most 600 moves. */
export const MAX_GAME_EVENTS = 4000;
const MAX_GAME_BYTES = 4 * 1024 * 1024;

export interface GameRecord {
  game: SessionEvents;
  /** The Rule System, if this server has it. */
  rules: NostrEvent | undefined;
  /** All that a replay reads. */
  events: NostrEvent[];
}

function withheld(): PageRefusal {
  const reason = 'The operator withholds an event of this game. What remains could give a false verdict';
  return new PageRefusal(451, 'Withheld', `${reason}, so none of it is shown.`);
}

/** Where the relay would pass over a withheld event, this context stops. */
function allOrNothing({ log, clock, moderation }: ReadContext): ReadContext {
  const isWithheld = (id: string): boolean => {
    if (moderation.isWithheld(id)) throw withheld();
    return false;
  };
  return { log, clock, moderation: { ...UNMODERATED, isWithheld } };
}

/** Gives whole answers or throws, and keeps what it gave in `seen`. */
function recordingSource(visit: Visit, seen: Map<string, NostrEvent>): EventSource {
  const { context } = visit.parts.relay;
  let totalBytes = 0;
  return async (wire) => {
    const filter = filterOf(wire);
    if (refuseFilter(filter, NO_KEYS, context)) throw withheld();
    const events: NostrEvent[] = [];
    for await (const { event, bytes } of visibleEvents(visit, filter, { context: allOrNothing(context) })) {
      events.push(event);
      seen.set(event.id, event);
      totalBytes += bytes;
      if (seen.size > MAX_GAME_EVENTS || totalBytes > MAX_GAME_BYTES) {
        const advice = '"rulekeep replay" reads it in a terminal.';
        throw new PageRefusal(
          422,
          'Too large for a page',
          `This game has too many events to show. ${advice}`,
        );
      }
    }
    return events;
  };
}

export async function readGame(visit: Visit, id: string): Promise<GameRecord> {
  const seen = new Map<string, NostrEvent>();
  const source = recordingSource(visit, seen);
  if ((await source({ ids: [id], kinds: [Kind.gameSession] })).length === 0) {
    throw new PageRefusal(404, 'No such game', 'This server holds no game session with that id.');
  }
  // A store may throw a `Failure` too, and its fault must not be blamed on the game.
  let fault: unknown;
  const watched: EventSource = (wire) =>
    source(wire).catch((error: unknown) => {
      fault = error;
      throw error;
    });
  // Signatures were checked on the way in, and the browser checks them again.
  const game = await gatherSession(id, watched, () => true).catch((error: unknown) => {
    if (error === fault || !(error instanceof Failure)) throw error;
    throw new PageRefusal(422, 'Not a readable game', `It cannot be replayed, because ${error.message}.`);
  });
  const [rules] = await source({ ids: [game.session.rules], kinds: [Kind.ruleSystem] });
  return { game, rules, events: [...seen.values()] };
}
