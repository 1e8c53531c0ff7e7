// Follows the plies and conclusions that clients send, after their OK, and logs each one that will not count.

import { setTimeout } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { Failure, messageOf } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { weightOf } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { NoGame, readPlay, type SessionEvents } from '../../shared/session/events.js';
import { standingOf } from '../../shared/session/replay.js';
import { tryReading } from '../../shared/session/sifter.js';
import { NonConforming, onlyMarked, seatOf } from '../../shared/session/tags.js';
import type { Stores } from '../../storage/stores.js';
import type { TapContext } from '../faults/socket-tap.js';
import { StoredGames } from '../stored-games.js';
import { KIND_NAMES } from './frame-summary.js';
import { type Explanation, Uncounted } from './uncounted.js';

interface Followed {
  event: NostrEvent;
  session: string;
  connection: number | undefined;
  /** The label of the last finding. */
  said?: string;
  /** The moves that counted when it was last judged. */
  chain?: string;
}

/** The latest events stay in view, since a later ply can displace one, or bring a premove's turn. */
const MAX_FOLLOWED = 2000;
const MAX_FOLLOWED_BYTES = 16 * 1024 * 1024;
/** Lets the OK leave first, and a burst be judged at once. */
const MIN_PAUSE_MS = 25;
/** Each round replays a whole game, so between two bots it rests longer than it has worked. */
const REST_FACTOR = 4;
const MAX_PAUSE_MS = 500;

function ifUnreadable(event: NostrEvent, { session }: SessionEvents): Explanation | undefined {
  if (!seatOf(session.players, event.pubkey)) {
    return {
      label: "a stranger's",
      reason: `its signer does not play in the session ${session.id.slice(0, 8)}`,
    };
  }
  const read = tryReading(event, () => readPlay(event, session));
  return read instanceof NonConforming ? { label: 'malformed', reason: read.message } : undefined;
}

/** Only a fault of the game itself shows that an event will not count. */
function findingFor(error: unknown): Explanation {
  const isNoGame = error instanceof Failure && (error instanceof NoGame || error.kind !== 'unavailable');
  return { label: isNoGame ? 'no game' : 'not checked', reason: messageOf(error) };
}

/** Further moves change nothing for a ply that has had its turn, and asking again would cost the square of a flood. */
function isSettled({ event, said, chain: before = '' }: Followed, chain: string): boolean {
  return event.kind === Kind.ply && (said === 'illegal' || said === 'superseded') && chain.startsWith(before);
}

export class Commentator {
  private readonly games: StoredGames;
  private readonly followed: LRUCache<string, Followed> = new LRUCache({
    max: MAX_FOLLOWED,
    maxSize: MAX_FOLLOWED_BYTES,
    sizeCalculation: ({ event }) => weightOf(event),
  });
  private readonly waiting: Set<string> = new Set();
  private working: Promise<void> | undefined;
  private readonly closing: AbortController = new AbortController();

  constructor(
    stores: Stores,
    private readonly context: Pick<TapContext, 'log' | 'nameOf'>,
  ) {
    this.games = new StoredGames(stores);
  }

  /** Takes a ply or a conclusion that has been stored. */
  follow(event: NostrEvent, connection: number | undefined): void {
    if (this.closing.signal.aborted || this.followed.has(event.id)) return;
    const session = tryReading(event, () => onlyMarked(event, 'e', 'game_session'));
    if (session instanceof NonConforming) {
      this.say({ event, session: '', connection }, { label: 'malformed', reason: session.message });
      return;
    }
    this.followed.set(event.id, { event, session, connection });
    if (this.waiting.size < MAX_FOLLOWED) this.waiting.add(session);
    this.working ??= this.work();
  }

  async close(): Promise<void> {
    this.closing.abort();
    this.waiting.clear();
    await this.games.close();
    await this.working;
  }

  private async work(): Promise<void> {
    for (let pauseMs = MIN_PAUSE_MS; this.waiting.size > 0; ) {
      await setTimeout(pauseMs, undefined, { signal: this.closing.signal }).catch(() => {});
      const startedAtMs = performance.now();
      for (const session of [...this.waiting]) if (this.waiting.delete(session)) await this.judge(session);
      pauseMs = Math.min(MIN_PAUSE_MS + REST_FACTOR * (performance.now() - startedAtMs), MAX_PAUSE_MS);
    }
    this.working = undefined;
  }

  private async judge(session: string): Promise<void> {
    const rest = new Set([...this.followed.values()].filter((one) => one.session === session).reverse());
    const settle = (one: Followed, finding: Explanation | undefined): void => {
      rest.delete(one);
      this.say(one, finding);
    };
    try {
      const events = await this.games.game(session);
      for (const one of rest) {
        const finding = ifUnreadable(one.event, events);
        if (finding) settle(one, finding);
      }
      if (rest.size === 0) return;
      const host = await this.games.host(events.session.rules);
      const replay = await standingOf(host, events);
      const uncounted = new Uncounted(host, events, replay);
      const chain = replay.moves.map(({ id }) => id.slice(0, 16)).join();
      for (const one of rest) {
        if (isSettled(one, chain)) rest.delete(one);
        else settle(Object.assign(one, { chain }), await uncounted.of(one.event.id));
      }
    } catch (error) {
      for (const one of rest) this.say(one, findingFor(error));
    }
  }

  private say(one: Followed, finding: Explanation | undefined): void {
    if (this.closing.signal.aborted || finding?.label === one.said) return;
    one.said = finding?.label;
    const { event, connection } = one;
    const { log, nameOf } = this.context;
    const subject = `${KIND_NAMES[event.kind]} ${event.id.slice(0, 8)} by ${nameOf(event.pubkey)}`;
    const note = (summary: string, advice?: string): void =>
      log.add({ type: 'note', connection, summary: `${subject} ${summary}`, advice });
    if (!finding) note('counts now');
    else if (finding.label === 'not checked') note('could not be checked', finding.reason);
    else if (finding.isHarmless) note(`does not count (${finding.label}): ${finding.reason}`);
    else note(`does not count (${finding.label})`, finding.reason);
  }
}
