// Answers questions about stored games and modules, for clients that cannot run WebAssembly.

import { settledBy } from '../client/game/context.js';
import { type Picture, ViewMaker } from '../client/game/view-maker.js';
import type { BackendParts } from '../server/parts.js';
import type { Verdict } from '../shared/module/abi.js';
import { Semaphore } from '../shared/semaphore.js';
import { turnAfter } from '../shared/session/drafts.js';
import type { BySeat } from '../shared/session/tags.js';
import type { DevClock } from './clock.js';
import { StoredGames } from './stored-games.js';

/** A spectator's view, and what a player needs for the next event. */
interface DeskView extends Omit<Picture, 'isMyTurn'> {
  players: BySeat<string>;
  /** Of the ply that is due. Null unless playing. */
  step: number | null;
  /** The `created_at` for the next event: neither before the last move, nor after the deadline. */
  stamp: number;
  /** The true claim of each player, in a Conclusion with that stamp. */
  ifConcludedBy: BySeat<Verdict | null>;
}

export class GameDesk {
  private readonly games: StoredGames;
  /** One question at a time, since asking for another module may close this one. */
  private readonly turn: Semaphore = new Semaphore(1, []);

  constructor(
    private readonly parts: Pick<BackendParts, 'stores' | 'limits'>,
    private readonly clock: DevClock,
  ) {
    this.games = new StoredGames(parts.stores);
  }

  view(id: string): Promise<DeskView> {
    return this.turn.run(async () => {
      // The clock is read before the events, or a move could arrive in between and be missed.
      const now = this.clock.now();
      const settled = settledBy(now, this.parts.limits.maxPastSeconds);
      const record = await this.games.game(id);
      const host = await this.games.host(record.session.rules);
      const maker = new ViewMaker(record, { host, description: await host.describe() }, null);
      maker.adopt(record);
      const { picture, anchor } = await maker.assess({
        settled,
        closed: this.clock.isFrozen ? Infinity : settled,
      });
      const { isMyTurn: _, ...view } = picture;
      const ahead = now + Math.min(1, this.parts.limits.maxFutureSeconds);
      // Past the deadline, a move would lose on time, and a claim could be overturned by a move that is on its way.
      const stamp = Math.max(anchor, Math.min(ahead, view.deadline ?? ahead));
      return {
        ...view,
        players: record.session.players,
        step: view.turn && turnAfter(view.moves.length).step,
        stamp,
        ifConcludedBy: {
          first: await maker.verdictAt('first', stamp),
          second: await maker.verdictAt('second', stamp),
        },
      };
    });
  }

  /** Both texts pass untouched, so a test sees what a host of its own would. */
  call(rules: string, request: string): Promise<string> {
    return this.turn.run(async () => (await this.games.host(rules)).call(request));
  }

  close(): Promise<void> {
    return this.games.close();
  }
}
