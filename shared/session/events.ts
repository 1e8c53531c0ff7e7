import { Failure } from '../failure.js';
import type { Conclusion, Ply } from '../module/abi.js';
import { type NostrEvent, newestFirst } from '../nostr/event.js';
import { filterOf, matchesFilter, type WireFilter } from '../nostr/filter.js';
import { Kind } from '../nostr/kinds.js';
import { checkAuthenticity, hasValidSignature, type SignatureCheck } from '../nostr/signature.js';
import { demandConsent, type Founding, readFounding } from './founding.js';
import { foundingOf, type GameSession, readConclusion, readGameSession, readPly } from './session.js';
import { marked, NonConforming } from './tags.js';

/** Gives every event that matches, unchecked and in any order. It must throw rather than give a part. */
export type EventSource = (filter: WireFilter) => Promise<readonly NostrEvent[]>;

export interface Dropped {
  id: string;
  kind: number;
  reason: string;
}

/** A session as far as it can be read without its module. Lists are oldest first, then by id. */
export interface SessionEvents {
  session: GameSession;
  /** Earlier sessions of the same founding. The first with a true initial position supersedes this one. */
  rivals: GameSession[];
  plies: Ply[];
  conclusions: Conclusion[];
  dropped: Dropped[];
  /** What a reader should know, one line each. */
  notes: string[];
}

export function sourceOver(events: readonly NostrEvent[]): EventSource {
  return async (wire) => {
    const filter = filterOf(wire);
    return events.filter((event) => matchesFilter(filter, event));
  };
}

function oldestFirst(a: NostrEvent, b: NostrEvent): number {
  return a.created_at - b.created_at || newestFirst(a, b);
}

export function nonConforming(what: string, id: string, reason: string): Failure {
  return new Failure('failed', `the ${what} ${id} does not conform: ${reason}`);
}

/** For the events without which there is no session. */
function essential<T>(what: string, event: NostrEvent, read: (event: NostrEvent) => T): T {
  try {
    return read(event);
  } catch (error) {
    throw error instanceof NonConforming ? nonConforming(what, event.id, error.message) : error;
  }
}

class Gatherer {
  readonly dropped: Dropped[] = [];
  readonly notes: string[] = [];

  constructor(
    private readonly source: EventSource,
    private readonly checkSignature: SignatureCheck,
  ) {}

  async find(id: string): Promise<NostrEvent | undefined> {
    return (await this.all({ ids: [id] }, (event) => event))[0];
  }

  async require(what: string, id: string): Promise<NostrEvent> {
    const event = await this.find(id);
    if (event) return event;
    const forged = this.dropped.find((dropped) => dropped.id === id);
    const why = forged ? `was found only as a false copy: ${forged.reason}` : 'was not found';
    throw new Failure('unavailable', `the ${what} ${id} ${why}`);
  }

  /** Each authentic, conforming event once. A false copy never hides the true event of its id. */
  async all<T>(filter: WireFilter, read: (event: NostrEvent) => T): Promise<T[]> {
    const kept = new Map<string, T>();
    for (const event of (await this.source(filter)).toSorted(oldestFirst)) {
      if (kept.has(event.id)) continue;
      try {
        // Reading comes first, since it costs far less than a signature check.
        const value = read(event);
        const refusal = await checkAuthenticity(event, this.checkSignature);
        if (refusal) throw new NonConforming(refusal.reason);
        kept.set(event.id, value);
      } catch (error) {
        if (!(error instanceof NonConforming)) throw error;
        this.dropped.push({ id: event.id, kind: event.kind, reason: error.message });
      }
    }
    return [...kept.values()];
  }

  async founding(id: string): Promise<Founding> {
    const event = await this.require('founding', id);
    const founding = essential('founding', event, readFounding);
    const consenting = new Set<string>();
    for (const challengeId of marked(event, 'e', 'open_challenge')) {
      const challenge = await this.find(challengeId);
      if (!challenge) {
        this.notes.push(`the open challenge ${challengeId} was not found: a player's consent is unchecked`);
        continue;
      }
      essential('open challenge', challenge, () => demandConsent(challenge, event));
      if (consenting.has(challenge.pubkey))
        throw nonConforming('founding', id, 'its challenges have one signer');
      consenting.add(challenge.pubkey);
    }
    return founding;
  }
}

/**
 * Reads a session, its founding, its plies and its conclusions. Throws a `Failure`: `failed` if the session
 * or its founding does not conform, `unavailable` if one of them is missing or the source fails.
 */
export async function gatherSession(
  id: string,
  source: EventSource,
  checkSignature: SignatureCheck = hasValidSignature,
): Promise<SessionEvents> {
  const gatherer = new Gatherer(source, checkSignature);
  const event = await gatherer.require('session', id);
  if (event.kind !== Kind.gameSession) {
    throw new Failure('usage', `${id} is of kind ${event.kind}, and a game session is ${Kind.gameSession}`);
  }
  const founding = await gatherer.founding(essential('session', event, foundingOf).id);
  const session = essential('session', event, () => readGameSession(event, founding));
  if ('timestamper' in session.timing) {
    throw new Failure(
      'unavailable',
      `the session ${id} is timed by a timestamper, and only relays are supported`,
    );
  }
  if (!session.timing.relay.startsWith('wss://')) {
    gatherer.notes.push(
      "the timing relay is not a wss:// address, so Sashité's clients would refuse this game",
    );
  }
  if (session.start > session.createdAt) {
    const delay = session.start - session.createdAt;
    gatherer.notes.push(
      `start_at starts the clocks ${delay} s late; a client that ignores it may reach another verdict`,
    );
  }

  const siblings = await gatherer.all(
    { kinds: [Kind.gameSession], authors: founding.founders, '#e': [founding.id] },
    (sibling) => readGameSession(sibling, founding),
  );
  const rivals = siblings.filter(
    (other) => (other.createdAt - session.createdAt || (other.id < id ? -1 : 0)) < 0,
  );
  // Asking by author keeps a stranger's flood from crowding out the game.
  const byPlayers = { authors: Object.values(session.players), '#e': [id] };
  const played = await gatherer.all({ kinds: [Kind.ply, Kind.conclusion], ...byPlayers }, (one) =>
    one.kind === Kind.ply ? readPly(one, session) : readConclusion(one, session),
  );
  return {
    session,
    rivals,
    plies: played.filter((one) => 'step' in one),
    conclusions: played.filter((one) => 'status' in one),
    dropped: gatherer.dropped,
    notes: gatherer.notes,
  };
}
