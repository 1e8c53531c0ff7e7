// Follows the plies and conclusions that clients send, after their OK, and logs each one that will not count.

import { setTimeout } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { Failure, messageOf } from '../../shared/failure.js';
import { MAX_KERNEL_TIME } from '../../shared/module/abi.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { weightOf } from '../../shared/nostr/event.js';
import { NoGame, readPlay, type SessionEvents } from '../../shared/session/events.js';
import { replaySession } from '../../shared/session/replay.js';
import { tryReading } from '../../shared/session/sifter.js';
import { NonConforming, onlyMarked, seatOf } from '../../shared/session/tags.js';
import type { Stores } from '../../storage/stores.js';
import type { TapContext } from '../faults/socket-tap.js';
import { StoredGames } from '../stored-games.js';
import { KIND_NAMES } from './frame-summary.js';
import { type Finding, Uncounted } from './uncounted.js';

interface Followed {
  event: NostrEvent;
  session: string;
  connection: number | undefined;
  /** The label of the last finding. */
  said?: string;
}

/** The latest events stay in view, since a later ply can displace one, or bring a premove's turn. */
const MAX_FOLLOWED = 2000;
const MAX_FOLLOWED_BYTES = 16 * 1024 * 1024;
/** Lets the OK leave first, and a burst be judged at once. */
const PAUSE_MS = 25;

function ifUnreadable(event: NostrEvent, { session }: SessionEvents): Finding | undefined {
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
function findingFor(error: unknown): Finding {
  const isNoGame = error instanceof Failure && (error instanceof NoGame || error.kind !== 'unavailable');
  return { label: isNoGame ? 'no game' : 'not checked', reason: messageOf(error) };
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
  private isClosed: boolean = false;

  constructor(
    stores: Stores,
    private readonly context: Pick<TapContext, 'log' | 'nameOf'>,
  ) {
    this.games = new StoredGames(stores);
  }

  /** Takes a ply or a conclusion that has been stored. */
  follow(event: NostrEvent, connection: number | undefined): void {
    if (this.isClosed || this.followed.has(event.id)) return;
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
    this.isClosed = true;
    this.waiting.clear();
    await this.games.close();
    await this.working;
  }

  private async work(): Promise<void> {
    do {
      await setTimeout(PAUSE_MS);
      for (const session of [...this.waiting]) if (this.waiting.delete(session)) await this.judge(session);
    } while (this.waiting.size > 0);
    this.working = undefined;
  }

  private async judge(session: string): Promise<void> {
    const rest = new Set([...this.followed.values()].filter((one) => one.session === session).reverse());
    const settle = (one: Followed, finding: Finding | undefined): void => {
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
      const uncounted = new Uncounted(host, events, await replaySession(host, events, MAX_KERNEL_TIME));
      // Asking again for each illegal ply at each move would cost the square of a flood.
      for (const one of rest) if (one.said !== 'illegal') settle(one, await uncounted.of(one.event.id));
    } catch (error) {
      for (const one of rest) this.say(one, findingFor(error));
    }
  }

  private say(one: Followed, finding: Finding | undefined): void {
    if (this.isClosed || finding?.label === one.said) return;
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
