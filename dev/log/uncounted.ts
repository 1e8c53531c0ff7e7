// Says why a ply or a conclusion does not count. Each finding rests on an answer of the game's own module.

import { verdictLine } from '../../server/pages/wording.js';
import { MAX_KERNEL_TIME, type Ongoing } from '../../shared/module/abi.js';
import { ModuleError } from '../../shared/module/errors.js';
import type { Host } from '../../shared/module/host.js';
import { printable } from '../../shared/printable.js';
import { turnAfter } from '../../shared/session/drafts.js';
import type { SessionEvents } from '../../shared/session/events.js';
import { Referee } from '../../shared/session/referee.js';
import type { CheckedConclusion, PlayedMove, Standing } from '../../shared/session/replay.js';

export interface Explanation {
  /** A word or two. An event is explained again only when this changes. */
  label: string;
  reason: string;
  /** Honest clients do this too. */
  isHarmless?: boolean;
}

const SHOWN_MOVES = 3;

function nameOf({ id, move }: PlayedMove): string {
  return `${id.slice(0, 8)} “${printable(move, 48)}”`;
}

/** How many moves of both players come before this one. */
function slotOf({ step, seat }: PlayedMove): number {
  return 2 * (step - 1) + (seat === 'second' ? 1 : 0);
}

/** The findings on one replayed game. */
export class Uncounted {
  private readonly states: Map<number, Ongoing | undefined> = new Map();
  private readonly closing: CheckedConclusion | undefined;

  constructor(
    private readonly host: Host,
    private readonly events: SessionEvents,
    private readonly replay: Standing,
  ) {
    this.closing = replay.conclusions.find(({ canonical }) => canonical);
  }

  /** Nothing, for an event that counts. */
  async of(id: string): Promise<Explanation | undefined> {
    const { dropped, conclusions, unplayed, moves, verdict } = this.replay;
    const isIt = (one: { id: string }): boolean => one.id === id;
    const [malformed, conclusion, ply] = [dropped.find(isIt), conclusions.find(isIt), unplayed.find(isIt)];
    if (malformed) return { label: 'malformed', reason: malformed.reason };
    if (conclusion) return this.ofConclusion(conclusion);
    if (ply) return this.ofPly(ply);
    // The move that ends a game may stand in the chain and yet have come too late.
    const last = moves.at(-1);
    if (verdict && last?.id === id) return this.ifFlagged(last);
    return moves.some(isIt) ? undefined : { label: 'not checked', reason: 'its game has too many events' };
  }

  private ofConclusion({
    agrees,
    canonical,
    claimed,
    expected,
    noVerdict,
    overtaken,
  }: CheckedConclusion): Explanation | undefined {
    if (canonical) return undefined;
    if (agrees) {
      const reason = `it is true, but ${this.closing?.id.slice(0, 8)} comes first`;
      return { label: 'superseded', reason, isHarmless: true };
    }
    const truth = expected ? verdictLine(expected) : `no verdict (${noVerdict?.replaceAll('_', ' ')})`;
    const reason = `it claims ${verdictLine(claimed)}; for its signer at its time the module gives ${truth}`;
    return { label: overtaken ? 'overtaken' : 'false', reason };
  }

  private async ofPly(ply: PlayedMove): Promise<Explanation> {
    const { session, moves, verdict } = this.replay;
    if (ply.at < session.start) {
      return { label: 'early', reason: `it is dated ${session.start - ply.at} s before the game's start` };
    }
    const slot = slotOf(ply);
    const played = moves[slot];
    const isAfterClosing = this.closing !== undefined && ply.at > this.closing.at;
    const state =
      slot > moves.length || (isAfterClosing && !played) ? undefined : await this.stateAfter(slot);
    if (!state) {
      if (verdict)
        return { label: 'late', reason: `the game ended before its turn: ${verdictLine(verdict)}` };
      const { seat, step } = turnAfter(moves.length);
      const reason =
        `it is step ${ply.step} of ${ply.seat}, and the game waits for step ${step} of ${seat}. ` +
        "It stays as a premove; if none was meant, count each player's own moves from 1";
      return { label: 'out of turn', reason };
    }
    const taken = played && `step ${ply.step} of ${ply.seat} is played by ${nameOf(played)}`;
    const illegal = await this.whyIllegal(state.position, ply.move);
    if (illegal) return { label: 'illegal', reason: taken ? `${illegal}; ${taken}` : illegal };
    if (taken) return { label: 'superseded', reason: taken, isHarmless: played.move === ply.move };
    const reason = 'it is legal, but the module passed it over, as it may after many attempts at one step';
    return (await this.ifFlagged(ply)) ?? { label: 'passed over', reason };
  }

  private async whyIllegal(position: string, move: string): Promise<string | undefined> {
    try {
      await this.host.apply({ position, move });
      return undefined;
    } catch (error) {
      if (!(error instanceof ModuleError)) throw error;
      const { moves } = await this.host.legalMoves({ position });
      const some = moves.slice(0, SHOWN_MOVES).map((one) => printable(one, 48));
      const more = moves.length > some.length ? ` and ${moves.length - some.length} more` : '';
      return `in ${printable(position, 200)} the module says “${printable(error.detail, 120)}”, and takes ${some.join(', ')}${more}`;
    }
  }

  private async ifFlagged(ply: PlayedMove): Promise<Explanation | undefined> {
    const state = await this.stateAfter(slotOf(ply));
    if (!state) return undefined;
    const [clock, elapsed] = [state.clocks[ply.seat], Math.max(ply.at - state.anchor, 0)];
    const { kind } = await this.host.clock({ time_control: this.replay.session.timeControl, clock, elapsed });
    if (kind !== 'flagged') return undefined;
    return { label: 'late', reason: `it took ${elapsed} s, and ${ply.seat} had ${clock.remaining} s left` };
  }

  /** Nothing, if the game was over by then. */
  private async stateAfter(count: number): Promise<Ongoing | undefined> {
    if (!this.states.has(count)) {
      const ids = new Set(this.replay.moves.slice(0, count).map(({ id }) => id));
      const plies = this.events.plies.sorted().filter(({ id }) => ids.has(id));
      const { end } = await new Referee(this.host, this.replay.session, plies).naturalState(MAX_KERNEL_TIME);
      this.states.set(count, 'ongoing' in end ? end.ongoing : undefined);
    }
    return this.states.get(count);
  }
}
