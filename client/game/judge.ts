// Holds one session's plies and conclusions, and has the module turn them into a view.

import { MAX_KERNEL_TIME, type Ongoing, type Seat, type Verdict } from '../../shared/module/abi.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { turnAfter } from '../../shared/session/drafts.js';
import {
  emptyRecord,
  type FoundedSession,
  keepPlay,
  readPlay,
  type SessionEvents,
} from '../../shared/session/events.js';
import { Referee } from '../../shared/session/referee.js';
import { type PlayedMove, replaySession } from '../../shared/session/replay.js';
import { tryReading } from '../../shared/session/sifter.js';
import { type BySeat, NonConforming, otherSeat } from '../../shared/session/tags.js';
import type { GameView, Rules } from './api.js';

export interface Judgement {
  view: GameView;
  /** When this turn began, or the game ended. Nothing that is stamped earlier would see all the moves. */
  anchor: number;
  /** The seconds that each player could take over one move. */
  allowances?: BySeat<number>;
  /** When the view may change although no event comes. */
  validUntil: number;
}

export interface Moment {
  now: number;
  /** No event stamped up to this second can still reach the relay. */
  settled: number;
}

const NO_TURN = {
  turn: null,
  isMyTurn: false,
  legalMoves: [],
  clocks: null,
  deadline: null,
  drawOfferedBy: null,
} as const;

export class Judge {
  private record: SessionEvents;

  constructor(
    private readonly founded: FoundedSession,
    private readonly rules: Rules,
    private readonly seat: Seat | null,
  ) {
    this.record = emptyRecord(founded);
  }

  /** The event must be authentic. */
  add(event: NostrEvent): void {
    const play = tryReading(event, () => readPlay(event, this.founded.session));
    if (!(play instanceof NonConforming)) keepPlay(this.record, play);
  }

  replaceAll(events: readonly NostrEvent[]): void {
    this.record = emptyRecord(this.founded);
    for (const event of events) this.add(event);
  }

  /** What the module would say of a Conclusion by this seat with that stamp. */
  verdictAt(seat: Seat, at: number): Promise<Verdict | null> {
    const { host, description } = this.rules;
    const plies = this.record.plies.sorted().filter(({ step }) => step <= description.max_step);
    const horizon = this.record.plies.horizon(description.max_step);
    return new Referee(host, this.founded.session, plies, horizon).verdictAt(seat, at);
  }

  async judge({ now, settled }: Moment): Promise<Judgement> {
    // A claim of timeout that is stamped ahead must not end the game while the player can still move.
    const isEarly = ({ status, created_at }: Verdict & { created_at: number }): boolean =>
      status === 'timeout' && created_at > now + 1;
    const conclusions = this.record.conclusions.without(isEarly);
    const recheckAt = this.record.conclusions.sorted().some(isEarly) ? now : Number.POSITIVE_INFINITY;
    const replay = await replaySession(this.rules.host, { ...this.record, conclusions }, now);
    const { moves, ongoing } = replay;
    const known = { moves, conclusions: replay.conclusions };
    if (!ongoing) {
      const status = replay.conclusions.some(({ canonical }) => canonical) ? 'concluded' : 'over';
      const position = await this.positionAfter(moves);
      const anchor = moves.reduce((time, { at }) => Math.max(time, at), this.founded.session.start);
      return {
        view: { ...NO_TURN, ...known, status, position, verdict: replay.verdict },
        anchor,
        validUntil: recheckAt,
      };
    }

    const { anchor, position, clocks } = ongoing;
    const { seat: turn } = turnAfter(moves.length);
    const allowances = {
      first: await this.allowance(ongoing, 'first'),
      second: await this.allowance(ongoing, 'second'),
    };
    const deadline = anchor + allowances[turn];
    const verdict = settled >= deadline ? ongoing.ifConcludedBy[otherSeat(turn)] : null;
    if (verdict?.status === 'timeout') {
      return {
        view: { ...NO_TURN, ...known, status: 'over', position, verdict },
        anchor,
        validUntil: recheckAt,
      };
    }
    const last = moves.at(-1);
    const view: GameView = {
      ...known,
      status: 'playing',
      position,
      turn,
      isMyTurn: turn === this.seat,
      legalMoves: (await this.rules.host.legalMoves({ position })).moves,
      clocks,
      deadline,
      drawOfferedBy: last?.draw ? last.seat : null,
      verdict: null,
    };
    return {
      view,
      anchor,
      allowances,
      validUntil: Math.min(recheckAt, Math.max(now, deadline + now - settled - 1)),
    };
  }

  private async positionAfter(moves: readonly PlayedMove[]): Promise<string> {
    let { position } = this.founded.session;
    for (const { move } of moves) ({ position } = await this.rules.host.apply({ position, move }));
    return position;
  }

  /** A clock that runs out may pass into the next period, so the module is asked where it flags. */
  private async allowance({ clocks }: Ongoing, seat: Seat): Promise<number> {
    const request = { time_control: this.founded.session.timeControl, clock: clocks[seat] };
    const flags = async (elapsed: number): Promise<boolean> =>
      elapsed > MAX_KERNEL_TIME || (await this.rules.host.clock({ ...request, elapsed })).kind === 'flagged';
    let safe = clocks[seat].remaining;
    let step = 1;
    for (; !(await flags(safe + step)); step *= 2) safe += step;
    for (step /= 2; step >= 1; step /= 2) if (!(await flags(safe + step))) safe += step;
    return safe;
  }
}
