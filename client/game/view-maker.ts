// Holds one session's plies and conclusions, and has the module turn them into a view.

import {
  type CheckAnswer,
  MAX_KERNEL_TIME,
  type Ongoing,
  type Seat,
  type Verdict,
} from '../../shared/module/abi.js';
import type { Host } from '../../shared/module/host.js';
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
import { type PlayedMove, standingOf } from '../../shared/session/replay.js';
import { tryReading } from '../../shared/session/sifter.js';
import { type BySeat, NonConforming, otherSeat } from '../../shared/session/tags.js';
import type { GameView, Rules } from './api.js';
import { setBounded } from './set-bounded.js';

export interface Assessment {
  view: GameView;
  /** When this turn began, or the game ended. Nothing that is stamped earlier would see all the moves. */
  anchor: number;
  /** The seconds that each player could take over one move. */
  allowances?: BySeat<number>;
  /** When the view may change although no event comes. */
  validUntil: number;
}

export interface RelayTime {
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

const textOf = (moves: readonly PlayedMove[]): string => JSON.stringify(moves.map(({ move }) => move));

/** An event beyond these may be judged twice. */
const MAX_REMEMBERED = 10_000;

/** Each check is a pass over the game, and an opponent's false claims would be checked again after each move. */
function rememberingChecks({ host, description }: Rules): Host {
  const answers = new Map<string, CheckAnswer>();
  const check: Host['check'] = async (request) => {
    // A record only grows, so its plies up to some last one are the same while their count is.
    const { conclusion, plies } = request;
    const key = `${conclusion.id} ${plies.length} ${plies.at(-1)?.id}`;
    const answer = answers.get(key) ?? (await host.check(request));
    setBounded(answers, MAX_REMEMBERED, key, answer);
    return answer;
  };
  return { ...host, check, describe: async () => description };
}

export class ViewMaker {
  private record!: SessionEvents;
  private host!: Host;
  private readonly added: Set<string> = new Set();
  /** The last position that the module gave, with the count of moves before it and their texts. */
  private reached?: { position: string; count: number; moves: string };

  constructor(
    private readonly founded: FoundedSession,
    private readonly rules: Rules,
    private readonly seat: Seat | null,
  ) {
    this.replaceAll([]);
  }

  /** The event must be authentic. Says whether it is news to the module. */
  add(event: NostrEvent): boolean {
    if (this.added.has(event.id)) return false;
    const play = tryReading(event, () => readPlay(event, this.founded.session));
    if (play instanceof NonConforming) return false;
    if (this.added.size < MAX_REMEMBERED) this.added.add(event.id);
    keepPlay(this.record, play);
    return true;
  }

  replaceAll(events: readonly NostrEvent[]): void {
    this.record = emptyRecord(this.founded);
    this.host = rememberingChecks(this.rules);
    this.added.clear();
    for (const event of events) this.add(event);
  }

  /** What the module would say of a Conclusion by this seat with that stamp. */
  verdictAt(seat: Seat, at: number): Promise<Verdict | null> {
    const { host, description } = this.rules;
    const plies = this.record.plies.sorted().filter(({ step }) => step <= description.max_step);
    const horizon = this.record.plies.horizon(description.max_step);
    return new Referee(host, this.founded.session, plies, horizon).verdictAt(seat, at);
  }

  async assess({ now, settled }: RelayTime): Promise<Assessment> {
    // A claim of timeout that is stamped ahead must not end the game while the player can still move.
    const isEarly = ({ status, created_at }: Verdict & { created_at: number }): boolean =>
      status === 'timeout' && created_at > now + 1;
    const conclusions = this.record.conclusions.without(isEarly);
    const recheckAt =
      (this.record.conclusions.sorted().find(isEarly)?.created_at ?? Number.POSITIVE_INFINITY) - 2;
    const replay = await standingOf(this.host, { ...this.record, conclusions });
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
    this.reach(moves, position);
    const { seat: turn } = turnAfter(moves.length);
    const allowances = {
      first: await this.allowance(ongoing, 'first'),
      second: await this.allowance(ongoing, 'second'),
    };
    const deadline = anchor + allowances[turn];
    const verdict = settled >= deadline ? await this.verdictAt(otherSeat(turn), now) : null;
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

  private reach(moves: readonly PlayedMove[], position: string): void {
    this.reached = { position, count: moves.length, moves: textOf(moves) };
  }

  /** The module gives no position for a game that has ended, so the moves since the last one are applied. */
  private async positionAfter(moves: readonly PlayedMove[]): Promise<string> {
    const { reached } = this;
    const isOnTheWay = reached && textOf(moves.slice(0, reached.count)) === reached.moves;
    let { position } = isOnTheWay ? reached : this.founded.session;
    for (const { move } of moves.slice(isOnTheWay ? reached.count : 0)) {
      ({ position } = await this.rules.host.apply({ position, move }));
    }
    this.reach(moves, position);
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
