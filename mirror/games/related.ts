// Copies what belongs to a game and does not bear on its verdict: ratings, profiles and further session kinds.

import { isHex64 } from '../../shared/hex.js';
import { type NostrEvent, tagValues } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { MAX_PERMANENT_EVENT_BYTES } from '../../shared/nostr/retention.js';
import type { GameSession } from '../../shared/session/session.js';
import { seatOf } from '../../shared/session/tags.js';
import type { Excuse, Ledger } from '../ledger.js';
import { inPortions } from '../selection.js';
import type { SourceReader } from '../source/read.js';
import type { MirrorTarget } from '../target.js';
import { isTimedBy } from '../source/timing.js';

export const PROFILE_KIND = 0;
/** Sashité's Elo and Glicko-2 ratings. */
export const RATING_KINDS: readonly number[] = [3426, 3427];

interface Allowance {
  events: number;
  eventBytes: number;
}

/** For one game. Keys are free, so all who do not play in it share one allowance. */
const EACH_PLAYER: Allowance = { events: 2000, eventBytes: MAX_PERMANENT_EVENT_BYTES };
const ALL_OTHERS: Allowance = { events: 32, eventBytes: 2048 };

const sizeOf = (event: NostrEvent): number => Buffer.byteLength(JSON.stringify(event));

export class RelatedCopier {
  constructor(
    private readonly reader: SourceReader,
    private readonly target: MirrorTarget,
    private readonly ledger: Ledger,
  ) {}

  /** `timedKinds` are for games that the source timed itself, since no receipt covers them. */
  async copy(games: readonly GameSession[], timedKinds: readonly number[] = []): Promise<void> {
    for (const some of inPortions(games)) {
      await this.copyNaming(some, RATING_KINDS);
      if (timedKinds.length > 0) await this.copyNaming(some, timedKinds);
    }
    await this.copyProfiles(games.flatMap(({ players }) => Object.values(players)));
  }

  async copyProfiles(players: readonly string[]): Promise<void> {
    for (const authors of inPortions(new Set(players))) {
      await this.reader.readIfAllowed('relatedEvents', { kinds: [PROFILE_KIND], authors }, (events) =>
        this.keep(events.filter((event) => this.isSmall(event, EACH_PLAYER))),
      );
    }
  }

  private async copyNaming(games: readonly GameSession[], kinds: readonly number[]): Promise<void> {
    const byId = new Map(games.map((game) => [game.id, game]));
    const filter = { kinds: [...kinds], '#e': [...byId.keys()] };
    const gamesOf = (event: NostrEvent): GameSession[] =>
      [...new Set(tagValues(event, 'e'))].flatMap((id) => byId.get(id) ?? []);
    const used = new Map<string, number>();
    const shareOf = ({ pubkey }: NostrEvent, { id, players }: GameSession): [string, Allowance] =>
      seatOf(players, pubkey) && kinds !== RATING_KINDS ? [id + pubkey, EACH_PLAYER] : [id, ALL_OTHERS];
    const charge = (event: NostrEvent): void => {
      for (const [share] of gamesOf(event).map((game) => shareOf(event, game)))
        used.set(share, (used.get(share) ?? 0) + 1);
    };
    const fits = (event: NostrEvent): boolean =>
      gamesOf(event).every((game) => {
        const [share, allowance] = shareOf(event, game);
        if ((used.get(share) ?? 0) < allowance.events) return this.isSmall(event, allowance);
        this.ledger.stray(event.id, `the archive keeps at most ${allowance.events} such events for a game`);
        return false;
      });

    for await (const event of this.target.events(filter)) charge(event);
    await this.reader.readIfAllowed('relatedEvents', filter, async (events) => {
      const wanted: NostrEvent[] = [];
      // The earliest first, so that a flood after the game does not push out its rating.
      for (const event of events.toSorted((a, b) => a.created_at - b.created_at)) {
        if (kinds !== RATING_KINDS && (await this.namesGameTimedElsewhere(event))) continue;
        if (!fits(event)) continue;
        charge(event);
        wanted.push(event);
      }
      await this.keep(wanted);
    });
  }

  /** Or one relay could add a step to a game of another. */
  private async namesGameTimedElsewhere(event: NostrEvent): Promise<boolean> {
    const ids = tagValues(event, 'e').filter(isHex64);
    if (ids.length < 2) return false;
    for await (const session of this.target.events({ ids, kinds: [Kind.gameSession] })) {
      if (isTimedBy(session, this.reader.relay.url.relay)) continue;
      this.ledger.stray(event.id, `it also names ${session.id}, which another relay timed`);
      return true;
    }
    return false;
  }

  private isSmall(event: NostrEvent, { eventBytes }: Allowance): boolean {
    if (sizeOf(event) <= eventBytes) return true;
    this.ledger.stray(event.id, `the archive keeps such an event only up to ${eventBytes} bytes`);
    return false;
  }

  private keep(events: NostrEvent[]): Promise<unknown> {
    const excuse: Excuse = async ({ kind }, refusal) =>
      this.target.sessionKinds.has(kind) ? undefined : `it was not kept (${refusal})`;
    return this.ledger.copy(this.target, 'relatedEvents', events, { excuse, areRelated: true });
  }
}
