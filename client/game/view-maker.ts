// Holds one session's plies and conclusions, and has the module turn them into a view.

import type { CheckAnswer, Seat, Verdict } from '../../shared/module/abi.js';
import type { Host } from '../../shared/module/host.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { allowanceOf } from '../../shared/session/allowance.js';
import { turnAfter } from '../../shared/session/drafts.js';
import {
  emptyRecord,
  type FoundedSession,
  keepPlay,
  readPlay,
  type SessionEvents,
} from '../../shared/session/events.js';
import { isSameVerdict, Referee } from '../../shared/session/referee.js';
import { OVERTAKING_PLIES, type PlayedMove, type Standing, standingOf } from '../../shared/session/replay.js';
import { tryReading } from '../../shared/session/sifter.js';
import { NonConforming, otherSeat } from '../../shared/session/tags.js';
import { setBounded } from '../network/set-bounded.js';
import type { GameView, Rules } from './api.js';

type RunningRules = Pick<Rules, 'host' | 'description'>;

/** A view, less what it says of the connection. */
export type Picture = Omit<GameView, 'connection' | 'trouble'>;

export interface Assessment {
  picture: Picture;
  /** When this turn began, or the game ended. Nothing that is stamped earlier would see all the moves. */
  anchor: number;
  /** The picture changes, with no event, once `settled` or `closed` reaches this. */
  awaits: Partial<Settlement>;
  /** The picture leaves out a claim that a move could still overturn. */
  holdsClaim?: true;
}

/** What the relay itself has said. The local clock only tells when to ask. */
export interface Settlement {
  /** Every event that is stamped up to this second is at hand. */
  settled: number;
  /** The same for a wait that no clock decides, and that must also end where the relay's clock stands still. */
  closed: number;
}

const NO_TURN = {
  turn: null,
  isMyTurn: false,
  legalMoves: [],
  clocks: null,
  deadline: null,
  allowances: null,
  drawOfferedBy: null,
} as const;

const textOf = (moves: readonly PlayedMove[]): string => JSON.stringify(moves.map(({ move }) => move));

/** An event beyond these may be judged twice. */
const MAX_REMEMBERED = 10_000;

/** Each check is a pass over the game, and an opponent's false claims would be checked again after each move. */
function rememberingChecks({ host, description }: RunningRules): Host {
  const answers = new Map<string, CheckAnswer>();
  const check: Host['check'] = async (request) => {
    // A record only grows, and a check leaves out none but its last plies.
    const { conclusion, plies } = request;
    const key = [conclusion.id, plies.length, ...plies.slice(-OVERTAKING_PLIES).map(({ id }) => id)].join();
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
    private readonly rules: RunningRules,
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
    this.adopt(emptyRecord(this.founded));
    for (const event of events) this.add(event);
  }

  adopt(record: SessionEvents): void {
    this.record = record;
    this.host = rememberingChecks(this.rules);
    this.added.clear();
  }

  /** What the module would say of a Conclusion by this seat with that stamp. */
  verdictAt(seat: Seat, at: number): Promise<Verdict | null> {
    const { host, description } = this.rules;
    const plies = this.record.plies.sorted().filter(({ step }) => step <= description.max_step);
    const horizon = this.record.plies.horizon(description.max_step);
    return new Referee(host, this.founded.session, plies, horizon).verdictAt(seat, at);
  }

  /**
   * Only the board can decide a game at once. Any other verdict holds only if no move is still on its way, so until the
   * relay has shown that, the game is shown without the claim.
   */
  async assess(evidence: Settlement, record: SessionEvents = this.record): Promise<Assessment> {
    const standing = await standingOf(this.host, record);
    const closing = standing.conclusions.find(({ canonical }) => canonical);
    if (closing && closing.at > evidence.settled) {
      const conclusions = record.conclusions.without(({ created_at }) => created_at >= closing.at);
      const open = await this.assess(evidence, { ...record, conclusions });
      const { turn, deadline, verdict } = open.picture;
      const isTimeout = turn !== null && closing.claimed.status === 'timeout';
      // A move or a claim of the opponent's may have crossed with this one.
      const decisive = isTimeout ? deadline : turn ? null : open.awaits.closed;
      const last = Math.min(closing.at, decisive ?? closing.at);
      const need = isTimeout ? 'settled' : 'closed';
      if (!verdict && evidence[need] < last)
        return { ...open, awaits: { ...open.awaits, [need]: last }, holdsClaim: true };
    }
    const lateAt = !closing && standing.verdict?.status === 'timeout' ? standing.moves.at(-1)?.at : undefined;
    if (lateAt === undefined || lateAt <= evidence.settled) return this.assessOne(standing, evidence);
    // A move that is stamped too late ends the game, unless one that is in time takes its place.
    const plies = record.plies.without(({ created_at }) => created_at >= lateAt);
    const open = await this.assess(evidence, { ...record, plies });
    return { ...open, awaits: { settled: lateAt, ...open.awaits } };
  }

  private async assessOne(
    { moves, ongoing, conclusions, verdict }: Standing,
    { settled, closed }: Settlement,
  ): Promise<Assessment> {
    const known = { moves, conclusions, warnings: this.warnings() };
    if (!ongoing) {
      const closing = conclusions.find(({ canonical }) => canonical);
      const position = await this.positionAfter(moves);
      const anchor = moves.reduce((time, { at }) => Math.max(time, at), this.founded.session.start);
      const status = closing ? 'concluded' : 'over';
      // A resignation may have crossed with the last move. It would leave a win a win, but not a draw a draw.
      const isOpen = !closing && verdict?.result.first === 50 && closed < anchor;
      return {
        picture: { ...NO_TURN, ...known, status, position, verdict: isOpen ? null : verdict },
        anchor,
        awaits: { closed: isOpen ? anchor : closing?.at },
      };
    }

    const { anchor, position, clocks } = ongoing;
    this.reach(moves, position);
    const { seat: turn } = turnAfter(moves.length);
    const allowance = (seat: Seat): Promise<number> =>
      allowanceOf(this.rules.host, this.founded.session.timeControl, clocks[seat]);
    const allowances = { first: await allowance('first'), second: await allowance('second') };
    const deadline = anchor + allowances[turn];
    const last = moves.at(-1);
    const drawOfferedBy = last?.draw ? last.seat : null;
    const onTime = settled >= deadline ? await this.verdictAt(otherSeat(turn), settled + 1) : null;
    if (onTime?.status === 'timeout') {
      const isOpen = drawOfferedBy && !isSameVerdict(await this.verdictAt(turn, settled + 1), onTime);
      const ending = isOpen ? { verdict: null, drawOfferedBy } : { verdict: onTime };
      return { picture: { ...NO_TURN, ...known, ...ending, status: 'over', position }, anchor, awaits: {} };
    }
    const picture: Picture = {
      ...known,
      status: 'playing',
      position,
      turn,
      isMyTurn: turn === this.seat,
      legalMoves: (await this.rules.host.legalMoves({ position })).moves,
      clocks,
      deadline,
      allowances,
      drawOfferedBy,
      verdict: null,
    };
    return { picture, anchor, awaits: settled < deadline ? { settled: deadline } : {} };
  }

  /** No offer can ask for a `start_at`, so it is the founder's own idea. */
  private warnings(): string[] {
    const { session, founder } = this.founded;
    const delay = session.start - session.createdAt;
    if (delay <= 0 || (this.seat && session.players[this.seat] === founder)) return [];
    return [`the session has a start_at that no offer asked for: the clocks start ${delay} s after it`];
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
}
