// Copies the plies and conclusions of games, so that no conclusion is ever held without the moves before it.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { ClosedFailure } from '../../client/network/relay-client.js';
import { eventId, type NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { parentOf } from '../../shared/receipt/selection.js';
import type { GameSession } from '../../shared/session/session.js';
import { seatOf } from '../../shared/session/tags.js';
import type { Excuse, Ledger } from '../ledger.js';
import { inPortions } from '../selection.js';
import { IDS_PER_PAUSE, type Reading, type SourceReader } from '../source/read.js';
import type { MirrorTarget } from '../target.js';

export const PLAY_KINDS: number[] = [Kind.ply, Kind.conclusion];
/** A refusal that is about the events asked for: one is withheld, lost or damaged. */
export const ABOUT_A_GAME = /^(blocked|restricted):|damaged/;

/** The session with that id, if it is a game. */
export type FindGame = (id: string) => Promise<GameSession | undefined>;

export class PlayCopier {
  /** Of the portion in hand, which may be read several times. Each event counts once. */
  private readonly counted = new Set<string>();

  constructor(
    private readonly reader: SourceReader,
    private readonly target: MirrorTarget,
    private readonly ledger: Ledger,
    private readonly countsHeld: boolean = true,
  ) {}

  /** Gives the sessions that could not be copied whole. Unless only a conclusion is at fault, they get none. */
  async copy(sessions: readonly string[], findGame: FindGame): Promise<Set<string>> {
    const incomplete = new Set<string>();
    for (const ids of inPortions(sessions)) {
      for (const id of await this.findIncomplete(ids, findGame)) incomplete.add(id);
      this.counted.clear();
    }
    return incomplete;
  }

  /** As `copy`, for one portion that the ledger has counted before. Adds to `seen` what both sides now hold. */
  async copyAgain(ids: string[], findGame: FindGame, seen: Set<string>): Promise<Set<string>> {
    const again = new PlayCopier(this.reader, this.target, this.ledger, false);
    const incomplete = await again.findIncomplete(ids, findGame);
    for (const id of again.counted) seen.add(id);
    return new Set(incomplete);
  }

  /** Copies events that name a wanted session, and gives the ids of those that it took or that no game needs. */
  async keep(events: NostrEvent[], findGame: FindGame): Promise<Set<string>> {
    const settled = new Set<string>();
    const needed: NostrEvent[] = [];
    const excuse: Excuse = async (event, refusal) => {
      const game = await findGame(parentOf(event) ?? '');
      // A receipt covers all that a player has sent, well formed or not.
      if (game && seatOf(game.players, event.pubkey)) {
        needed.push(event);
        return undefined;
      }
      settled.add(event.id);
      return `it is no move or conclusion of a game, and was not kept (${refusal})`;
    };
    const kept = await this.ledger.copy(this.target, 'sessionEvents', events, { excuse });
    // Or a loser could keep a game out of every archive, with one move that only a laxer relay takes.
    kept.push(...(await this.ledger.copy(this.target, 'sessionEvents', needed, { areTimedPlay: true })));
    for (const { id } of kept) settled.add(id);
    return settled;
  }

  /** Damage may hide which game an event belongs to. Halving finds that game, and lets the others through. */
  private async findIncomplete(ids: string[], findGame: FindGame): Promise<string[]> {
    let reason = 'some could not be copied, so the game is held back';
    try {
      if (await this.copyWhole(ids, findGame)) return [];
    } catch (error) {
      if (!(error instanceof ClosedFailure && ABOUT_A_GAME.test(error.reason))) throw error;
      reason = error.message;
    }
    if (ids.length === 1) {
      this.ledger.lacks({
        item: 'sessionEvents',
        state: 'missing',
        id: ids[0],
        reason: `its moves: ${reason}`,
      });
      return ids;
    }
    const middle = ids.length >> 1;
    const first = await this.findIncomplete(ids.slice(0, middle), findGame);
    return [...first, ...(await this.findIncomplete(ids.slice(middle), findGame))];
  }

  /** One reading finds both kinds, so a conclusion that it finds is not newer than its list of plies. */
  private async copyWhole(ids: string[], findGame: FindGame): Promise<boolean> {
    const sessions = new Set<string | undefined>(ids);
    const filter = { kinds: PLAY_KINDS, '#e': ids };
    const conclusions = new Set<string>();
    /** For each event that was not copied, the ids under which a true copy may yet come. */
    const lacking: string[][] = [];
    const take = async (events: NostrEvent[], mayConclude: boolean): Promise<void> => {
      const now: NostrEvent[] = [];
      for (const event of events) {
        const hash = eventId(event);
        // An event that only mentions a session is no part of it, and is left where it is.
        if (hash === event.id && !sessions.has(parentOf(event))) continue;
        if (hash === event.id && event.kind === Kind.conclusion && !mayConclude) conclusions.add(hash);
        else now.push(event);
      }
      const settled = await this.keep(now, findGame);
      for (const event of now) if (!settled.has(event.id)) lacking.push([event.id, eventId(event)]);
      for (const id of settled) this.counted.add(id);
    };
    const isWhole = async (reading: Reading, expected: ReadonlySet<string>): Promise<boolean> => {
      for (const names of [...lacking, ...reading.lacking]) {
        const isHere = await Promise.all(names.map((id) => expected.has(id) || this.target.has(id)));
        if (!isHere.includes(true)) return false;
      }
      return true;
    };

    const played = await this.reader.read('sessionEvents', filter, (events) => take(events, false), true);
    for (const id of played.held) {
      if (this.countsHeld && !this.counted.has(id)) this.ledger.got('sessionEvents', id, 'held');
      if (this.counted.add(id).size % IDS_PER_PAUSE === 0) await nextTurn();
    }
    if (!(await isWhole(played, conclusions))) return false;
    const concluded = await this.reader.readIds('sessionEvents', filter, conclusions, (events) =>
      take(events, true),
    );
    return isWhole(concluded, new Set());
  }
}
