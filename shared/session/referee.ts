// Puts one session's questions to its module, with only the plies that can bear on each answer.

import { Failure } from '../failure.js';
import {
  type Canonical,
  type CheckAnswer,
  type Conclusion,
  MAX_REQUEST_BYTES,
  type NaturalState,
  type Ply,
  type Seat,
  type SessionRecord,
  type Verdict,
} from '../module/abi.js';
import { NoAnswer } from '../module/errors.js';
import type { Host } from '../module/host.js';
import { formatBytes } from '../printable.js';
import type { GameSession } from './session.js';
import { seatOf } from './tags.js';

/** What a request holds beside its terms and its plies: at most one conclusion. */
const OTHER_REQUEST_BYTES = 1024;

export class Contradiction extends NoAnswer {
  constructor() {
    super('its answers contradict each other or the request');
  }
}

export function isSameVerdict(a: Verdict | null | undefined, b: Verdict | null): boolean {
  return a?.status === b?.status && a?.result.first === b?.result.first;
}

function sizeOf(value: unknown): number {
  return new TextEncoder().encode(JSON.stringify(value)).length + 1;
}

/**
 * Leaves plies out on two grounds, which hold for Sanki and the games built like it: a ply dated after a cutoff
 * does not count at that cutoff, and it cannot displace a move that did. So a game that has ended stays ended.
 */
export class Referee {
  /** The last second up to which the plies are all here, and fit into a request. */
  readonly reach: number;
  /** The plies that the module has been sent so far, as a measure of its work. */
  pliesSent: number = 0;
  private readonly terms: SessionRecord['session'];
  /** The time of the last move, once the game is known to have ended. */
  private endedAt: number = Number.POSITIVE_INFINITY;

  /** `plies` are oldest first, and lack none that is dated before `horizon`. */
  constructor(
    private readonly host: Host,
    private readonly session: GameSession,
    readonly plies: readonly Ply[],
    horizon: number = Number.POSITIVE_INFINITY,
  ) {
    const { id, players, position, start, timeControl } = session;
    this.terms = { id, ...players, timestamper: null, position, start, time_control: timeControl };
    let bytes = sizeOf(this.terms) + OTHER_REQUEST_BYTES;
    const overflowing = plies.find((ply) => {
      bytes += sizeOf(ply);
      return bytes > MAX_REQUEST_BYTES;
    });
    this.reach = Math.min(horizon, overflowing?.created_at ?? horizon) - 1;
  }

  /** A referee for the same session that knows only these plies. */
  over(plies: readonly Ply[]): Referee {
    return new Referee(this.host, this.session, plies);
  }

  seatOf(signer: string): Seat {
    return seatOf(this.session.players, signer) ?? 'second';
  }

  async naturalState(cutoff: number): Promise<NaturalState> {
    const state = await this.host.naturalState({ ...(await this.recordAt(cutoff)), cutoff });
    if ('terminal' in state.end) {
      this.endedAt = state.chain.reduce((time, { at }) => Math.max(time, at), state.end.terminal.at);
    }
    return state;
  }

  async verdictAt(invoker: Seat, cutoff: number): Promise<Verdict | null> {
    const answer = await this.host.verdictAt({ ...(await this.recordAt(cutoff)), invoker, cutoff });
    return 'verdict' in answer ? answer.verdict : null;
  }

  async check(conclusion: Conclusion): Promise<CheckAnswer> {
    return this.host.check({ ...(await this.recordAt(conclusion.created_at)), conclusion });
  }

  /** Has the module select the earliest conclusion that it found true, and give the same verdict again. */
  async confirm(conclusion: Conclusion): Promise<Canonical> {
    const { id, signer, created_at } = conclusion;
    const record = await this.recordAt(created_at);
    const { canonical } = await this.host.selectConclusion({ ...record, conclusions: [conclusion] });
    if (canonical?.id !== id || canonical.cutoff !== created_at) throw new Contradiction();
    const verdict = await this.verdictAt(this.seatOf(signer), created_at);
    if (!isSameVerdict(verdict, conclusion) || !isSameVerdict(canonical.verdict, conclusion))
      throw new Contradiction();
    return canonical;
  }

  private async recordAt(cutoff: number): Promise<SessionRecord> {
    const isTooLate = (): boolean => Math.min(cutoff, this.endedAt) > this.reach;
    if (isTooLate() && this.reach >= this.session.start) await this.naturalState(this.reach);
    if (isTooLate()) {
      const limit = `more than a module takes (${formatBytes(MAX_REQUEST_BYTES)})`;
      throw new Failure('unavailable', `the plies that were sent before this game ended are ${limit}`);
    }
    const last = Math.min(cutoff, this.endedAt);
    const plies = this.plies.filter(({ created_at }) => created_at <= last);
    this.pliesSent += plies.length;
    return { session: this.terms, plies, attestations: [] };
  }
}
