// Says which games a club rates, and with what result. Its rater and its check both ask here.

import { availableParallelism } from 'node:os';
import { queryPages } from '../../client/network/relay/paged-query.js';
import { ClosedFailure } from '../../client/network/relay/refusals.js';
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
import { Damaged, type EventSource } from '../../shared/session/source.js';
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

/**
 * `no-result` rests on evidence, and only a new claim can change it. `unverified` lacks evidence, which the relay may once
 * have had. `unread` could not be judged at all.
 */
export type Ruling =
  | { status: 'confirmed'; game: RatedGame; concludedAt: number }
  | { status: 'no-result' | 'unverified' | 'unread'; reason: string };

/** Each has one query open, and relays commonly allow a socket 20. */
export const RULINGS_AT_ONCE = 16;
const IDS_PER_QUERY = 125;

function rulingOn(error: unknown): Ruling {
  if (error instanceof Superseded) return { status: 'no-result', reason: error.message };
  if (error instanceof NoGame)
    return { status: error.kind === 'failed' ? 'no-result' : 'unverified', reason: error.message };
  return { status: error instanceof Unverified ? 'unverified' : 'unread', reason: messageOf(error) };
}

export class Judge {
  /** By the id of the Rule System. */
  private readonly runners: Map<string, Runners>;
  private readonly source: EventSource;

  /** A club keeps one process for each module. Work in bulk shares one for each core among them all. */
  constructor(
    private readonly room: Courtroom,
    isBulk: boolean,
  ) {
    const sandbox = processSandbox(room);
    const shared = isBulk && new Runners(sandbox, Math.min(availableParallelism(), RULINGS_AT_ONCE));
    this.runners = new Map([...room.modules.keys()].map((id) => [id, shared || new Runners(sandbox, 1)]));
    this.source = async (filter, take) => sourceOn(await room.reader())(filter, take);
  }

  async close(): Promise<void> {
    await Promise.all([...new Set(this.runners.values())].map((runners) => runners.close()));
  }

  /** Every session of the club's Rule Systems, unchecked, newest pages first. */
  async eachPage(take: (sessions: NostrEvent[]) => Promise<void>): Promise<void> {
    const filter = sessionFilter({ rules: [...this.room.modules.keys()] });
    const [gap] = (await queryPages(await this.room.reader(), filter, take)).gaps;
    if (gap) throw new Failure('unavailable', `the relay may hold more games: ${gap}`);
  }

  /** Hands on the matches of `filterFor`, unchecked, and gives the ids that the relay does not answer for. */
  async eachMatch(
    ids: readonly string[],
    filterFor: (some: string[]) => WireFilter,
    take: (event: NostrEvent) => void,
    perQuery: number = IDS_PER_QUERY,
  ): Promise<string[]> {
    const refused: string[] = [];
    for (let at = 0; at < ids.length; at += perQuery) {
      const some = ids.slice(at, at + perQuery);
      try {
        await this.source(filterFor(some), async (found) => void ('reason' in found || take(found)));
      } catch (error) {
        // One game that is withheld or damaged spoils the answer for all, so each is asked for alone.
        if (!(error instanceof ClosedFailure || error instanceof Damaged)) throw error;
        refused.push(...(some.length > 1 ? await this.eachMatch(some, filterFor, take, 1) : some));
      }
    }
    return refused;
  }

  /** By the session's id. A forged session, or one of other rules, gets no ruling. No game's failure touches another. */
  async rule(sessions: readonly NostrEvent[]): Promise<Map<string, Ruling>> {
    const { room } = this;
    const [source, check] = checkingAhead(this.source, room.checkSignature);
    // Anew each time, since the relay's key and clock may have changed, or it may have been away.
    const trustFor = trustFrom({
      relays: room.place.relay ? [room.place.relay] : [],
      witnesses: room.witnesses,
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
      const [module, runners] = [room.modules.get(rules), this.runners.get(rules)];
      if (!module || !runners) return { status: 'no-result', reason: 'it is of another Rule System' };
      const replaying = runners.run(module, (host) => replaySession(host, gathered.events, unixSeconds()));
      const { result } = await judged(replaying, gathered, module);
      const closing = result.conclusions.find(({ canonical }) => canonical);
      // The relay may have timed it under a former address, and be unable to say so just now.
      if (!result.source.isTimingRelay && !gathered.trust.store?.isTimer)
        return { status: 'unverified', reason: 'it names another timing relay' };
      if (result.outcome === 'unverified' || result.outcome === 'interrupted')
        return { status: 'unverified', reason: result.reason };
      if (!closing) {
        // A relay that signs no receipts may have lost the claim, or let its signer delete it.
        const isKnown = result.conclusions.length > 0 || result.vouching.by;
        return { status: isKnown ? 'no-result' : 'unverified', reason: 'it has no true conclusion' };
      }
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
