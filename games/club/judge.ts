// Says which games a club rates, and with what result. Its rater and its check both ask here.

import { availableParallelism } from 'node:os';
import { queryPages } from '../../client/network/relay/paged-query.js';
import { Runners } from '../../client/rules/run/runners.js';
import { processSandbox } from '../../client/rules/run/sandbox.js';
import { forEachAtOnce } from '../../shared/at-once.js';
import { unixSeconds } from '../../shared/clock.js';
import type { ClubRating } from '../../shared/club/rating.js';
import { Failure, messageOf } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import { checkAuthenticity } from '../../shared/nostr/signature.js';
import { Unverified } from '../../shared/receipt/judgement.js';
import { NoGame } from '../../shared/session/events.js';
import { replaySession, Superseded } from '../../shared/session/replay.js';
import type { EventSource } from '../../shared/session/source.js';
import { type BySeat, marked } from '../../shared/session/tags.js';
import { checkingAhead, readingAhead } from '../replay/ahead.js';
import { sessionFilter } from '../replay/games.js';
import { gatherAt, judged } from '../replay/reading.js';
import { sourceOn } from '../replay/sources.js';
import { trustFrom } from '../replay/trust.js';
import type { Courtroom } from './desk.js';

export interface RatedGame
  extends Pick<ClubRating, 'session' | 'rules' | 'game' | 'variants' | 'conclusion'> {
  players: BySeat<string>;
  scores: BySeat<number>;
}

/** Only a new claim can change `no-result`. `unverified` lacks evidence, and `unread` could not be judged at all. */
export type Ruling =
  | { status: 'confirmed'; game: RatedGame; concludedAt: number }
  | { status: 'no-result' | 'unverified' | 'unread'; reason: string };

/** Each has one query open, and relays commonly allow a socket 20. */
export const RULINGS_AT_ONCE = 16;
const IDS_PER_QUERY = 125;

function rulingOn(error: unknown): Ruling {
  if (error instanceof NoGame || error instanceof Superseded)
    return { status: 'no-result', reason: error.message };
  return { status: error instanceof Unverified ? 'unverified' : 'unread', reason: messageOf(error) };
}

export class Judge {
  private readonly runners: Runners;
  private readonly source: EventSource;

  constructor(
    private readonly room: Courtroom,
    maxProcesses: number = RULINGS_AT_ONCE,
  ) {
    this.runners = new Runners(processSandbox(room), Math.min(availableParallelism(), maxProcesses));
    this.source = async (filter, take) => sourceOn(await room.reader())(filter, take);
  }

  close(): Promise<void> {
    return this.runners.close();
  }

  /** Every session of the club's Rule Systems, unchecked, newest pages first. */
  async eachPage(take: (sessions: NostrEvent[]) => Promise<void>): Promise<void> {
    const filter = sessionFilter({ rules: [...this.room.modules.keys()] });
    const [gap] = (await queryPages(await this.room.reader(), filter, take)).gaps;
    if (gap) throw new Failure('unavailable', `the relay may hold more games: ${gap}`);
  }

  /** Hands on the matches of `filterFor`, unchecked, asking for a few of the ids at a time. */
  async eachMatch(
    ids: readonly string[],
    filterFor: (some: string[]) => WireFilter,
    take: (event: NostrEvent) => void,
  ): Promise<void> {
    for (let at = 0; at < ids.length; at += IDS_PER_QUERY) {
      await this.source(filterFor(ids.slice(at, at + IDS_PER_QUERY)), async (found) => {
        if (!('reason' in found)) take(found);
      });
    }
  }

  /** By the session's id. A forged session, or one of other rules, gets no ruling. No game's failure touches another. */
  async rule(sessions: readonly NostrEvent[]): Promise<Map<string, Ruling>> {
    const { room } = this;
    const [source, check] = checkingAhead(this.source, room.checkSignature);
    // Anew each time, since the relay's key and clock may have changed, or it may have been away.
    const trustFor = trustFrom({
      relays: room.place.relay ? [room.place.relay] : [],
      timeoutMs: room.timeoutMs,
    });
    const rulesOf = (session: NostrEvent): string => marked(session, 'e', 'rules')[0] ?? '';
    // Games under the same rules follow each other, so that a module is seldom loaded twice.
    const own = sessions
      .filter((session) => room.modules.has(rulesOf(session)))
      .sort((a, b) => rulesOf(a).localeCompare(rulesOf(b)));
    const beganMs = Date.now();
    const place = { ...room.place, source: await readingAhead(own, source, check) };

    const ruleOn = async (id: string): Promise<Ruling> => {
      const gathered = await gatherAt(place, id, check, trustFor, beganMs);
      const { rules, game, players, variants } = gathered.events.session;
      const module = room.modules.get(rules);
      if (!module) return { status: 'no-result', reason: 'it is of another Rule System' };
      const replaying = this.runners.run(module, (host) =>
        replaySession(host, gathered.events, unixSeconds()),
      );
      const { result } = await judged(replaying, gathered, module);
      const closing = result.conclusions.find(({ canonical }) => canonical);
      if (!result.source.isTimingRelay && !gathered.trust.store?.isTimer)
        return { status: 'no-result', reason: 'it names another timing relay' };
      if (result.outcome === 'unverified') return { status: 'unverified', reason: result.reason };
      if (!closing) return { status: 'no-result', reason: 'it has no true conclusion' };
      if (!result.isConfirmed || !result.verdict) return { status: 'no-result', reason: result.reason };
      const { first, second } = result.verdict.result;
      const terms = { session: id, rules, game, players, variants: [variants.first, variants.second] };
      const scores = { first: first / 100, second: second / 100 };
      return {
        status: 'confirmed',
        game: { ...terms, scores, conclusion: closing.id },
        concludedAt: closing.at,
      };
    };
    const rulings = new Map<string, Ruling>();
    await forEachAtOnce(own, RULINGS_AT_ONCE, async (session) => {
      if (!(await checkAuthenticity(session, check)))
        rulings.set(session.id, await ruleOn(session.id).catch(rulingOn));
    });
    return rulings;
  }
}
