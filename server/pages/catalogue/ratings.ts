// What the club has published, in memory, so that no page has to read ratings, or to look at a stranger's.

import { setTimeout as sleep } from 'node:timers/promises';
import { LostEvent } from '../../../relay/losses.js';
import { DamagedEvent } from '../../../relay/store/damaged-event.js';
import { readInPortions } from '../../../relay/store/queries.js';
import { RATING_KIND, readClubRating } from '../../../shared/club/rating.js';
import { messageOf } from '../../../shared/failure.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { filterOf } from '../../../shared/nostr/filter.js';
import { tryReading } from '../../../shared/session/sifter.js';
import { NonConforming } from '../../../shared/session/tags.js';
import type { BackendParts } from '../../parts.js';

/** It takes its turns as one address among the clients. */
const ADDRESS = 'ratings';
const RETRY_MS = 5000;

/** One player under one Rule System. */
export interface PlayerStanding {
  player: string;
  rating: number;
  /** The place of their last game in the pool. */
  last: number;
  wins: number;
  draws: number;
  losses: number;
  /** One for each game, in no order. */
  course: { number: number; at: number; before: number; after: number }[];
}

interface Pool {
  byPlayer: Map<string, PlayerStanding>;
  /** It is kept between sorts, which then have little to do. */
  ranked: PlayerStanding[];
  isSorted: boolean;
}

export class Ratings {
  /** Resolves once it `isWhole`, which is when all that was stored at the start has been read, or else when it stops. */
  readonly loaded: Promise<void>;
  isWhole: boolean = false;
  private readonly pools: Map<string, Pool> = new Map();
  /** By session. */
  private readonly conclusions: Map<string, string> = new Map();
  private readonly stopping: AbortController = new AbortController();
  private unlisten?: () => void;

  constructor(
    private readonly parts: BackendParts,
    readonly club: string,
  ) {
    this.loaded = this.load();
  }

  standing(rules: string, player: string): PlayerStanding | undefined {
    return this.pools.get(rules)?.byPlayer.get(player);
  }

  /** By Rule System. */
  standingsOf(player: string): [rules: string, PlayerStanding][] {
    return [...this.pools].flatMap(([rules, pool]) => {
      const standing = pool.byPlayer.get(player);
      return standing ? [[rules, standing]] : [];
    });
  }

  /** The highest rating first. */
  ranking(rules: string): readonly PlayerStanding[] {
    const pool = this.pools.get(rules);
    if (!pool) return [];
    if (!pool.isSorted)
      pool.ranked.sort((a, b) => b.rating - a.rating || a.last - b.last || (a.player < b.player ? -1 : 1));
    pool.isSorted = true;
    return pool.ranked;
  }

  /** The id of the Conclusion that the club has rated. */
  conclusionOf(session: string): string | undefined {
    return this.conclusions.get(session);
  }

  stop(): Promise<void> {
    this.stopping.abort();
    this.unlisten?.();
    return this.loaded;
  }

  private async load(): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted && !this.isWhole) {
      try {
        await this.read();
      } catch (error) {
        this.parts.logger('warn', 'the ratings could not be read', { cause: messageOf(error) });
        if (error instanceof DamagedEvent) this.parts.stores.account.losses.notice(error);
        const waitMs = error instanceof DamagedEvent || error instanceof LostEvent ? 12 * RETRY_MS : RETRY_MS;
        await sleep(waitMs, undefined, { signal }).catch(() => {});
      }
    }
  }

  /** A scan gives what is stored, and the feed the rest, so each rating is counted once. */
  private async read(): Promise<void> {
    const { log, account } = this.parts.stores;
    const { feed } = this.parts.relay;
    const filter = filterOf({ kinds: [RATING_KIND], authors: [this.club] });
    this.unlisten?.();
    for (const map of [this.pools, this.conclusions]) map.clear();
    let upTo = Infinity;
    const early: { seq?: number; event: NostrEvent }[] = [];
    const offer = (live: (typeof early)[number]): void => {
      if (upTo === Infinity) early.push(live);
      else if ((live.seq ?? 0) > upTo) this.add(live.event);
    };
    const listener = { filters: [filter], address: ADDRESS, offer, flush: () => {} };
    feed.listeners.add(listener);
    this.unlisten = () => feed.listeners.delete(listener);
    upTo = await log.head();
    early.splice(0).forEach(offer);
    for await (const heads of account.losses.screen(filter, log.matches(filter, upTo, ADDRESS))) {
      for await (const portion of readInPortions(log, heads, ADDRESS)) {
        for (const { json } of portion) {
          if (log.slices.isSpent()) await log.slices.next(ADDRESS);
          if (this.stopping.signal.aborted) return;
          this.add(JSON.parse(json));
        }
      }
    }
    this.isWhole = true;
  }

  private add(event: NostrEvent): void {
    const rating = tryReading(event, readClubRating);
    if (rating instanceof NonConforming) return;
    const { rules, player, number, before, after, score } = rating;
    const pool: Pool = this.pools.get(rules) ?? { byPlayer: new Map(), ranked: [], isSorted: false };
    let standing = pool.byPlayer.get(player);
    if (!standing) {
      standing = { player, rating: 0, last: 0, wins: 0, draws: 0, losses: 0, course: [] };
      this.pools.set(rules, pool);
      pool.byPlayer.set(player, standing);
      pool.ranked.push(standing);
    }
    pool.isSorted = false;
    this.conclusions.set(rating.session, rating.conclusion);
    standing[score > 0.5 ? 'wins' : score < 0.5 ? 'losses' : 'draws']++;
    standing.course.push({ number, at: event.created_at, before, after });
    if (number > standing.last) Object.assign(standing, { last: number, rating: after });
  }
}
