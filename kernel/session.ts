// Chooses the plies that count, and so finds where a game stands.

import { Clock } from './clock';
import { Conclusion, Event, earliestFirst, Ply, Terms } from './events';
import { Position } from './game';
import { Seat, Verdict } from './verdict';

/** How many different attempts are tried for one move: this many premoves, then this many live ones. */
export const CANDIDATE_CAP = 8;
/** The time of an event that the timestamper has not attested. */
const PENDING: i64 = -1;

/** The game as it stands after the plies that count. */
export class State {
  chain: Ply[] = [];
  verdict: Verdict | null = null;

  constructor(
    public position: Position,
    public clocks: Clock[],
    /** When the player to move could first answer. A premove does not set it back. */
    public anchor: i64,
  ) {}
}

function repeats(tried: Ply[], ply: Ply): bool {
  for (let index = 0; index < tried.length; index++) {
    if (tried[index].content === ply.content && tried[index].draw === ply.draw) return true;
  }
  return false;
}

/** A resent attempt counts once, so that retries cannot push a legal move past the cap. */
function firstLegal(position: Position, attempts: Ply[]): Ply | null {
  const tried = new Array<Ply>();
  for (let index = 0; index < attempts.length && tried.length < CANDIDATE_CAP; index++) {
    const ply = attempts[index];
    if (repeats(tried, ply)) continue;
    if (position.after(ply.content)) return ply;
    tried.push(ply);
  }
  return null;
}

/** Turns what two players signed into one game. */
export class Session {
  private attestedAt: Map<string, i64> = new Map();
  private plies: Ply[] = [];

  constructor(
    public terms: Terms,
    private initial: Position,
    plies: Ply[],
    attestations: Event[],
  ) {
    for (let index = 0; index < attestations.length; index++) this.note(attestations[index]);
    for (let index = 0; index < plies.length; index++) {
      const ply = plies[index];
      this.retime(ply);
      if (ply.subject === terms.id && ply.at >= terms.start) this.plies.push(ply);
    }
    this.plies.sort((a, b) => earliestFirst(a, b));
  }

  /** Under a timestamper, an event's time is that of its earliest attestation. */
  retime(event: Event): void {
    if (this.terms.timestamper === null) return;
    event.at = this.attestedAt.has(event.id) ? this.attestedAt.get(event.id) : PENDING;
  }

  stateAt(cutoff: i64): State {
    const clock = Clock.entering(this.terms.periods, 0);
    const state = new State(this.initial, [clock, clock], this.terms.start);
    while (!state.verdict) {
      const ply = this.nextPly(state, cutoff);
      if (!ply) break;
      this.play(state, ply);
    }
    return state;
  }

  /** An unfinished game ends in agreement, else in a timeout, else with the invoker's resignation. */
  verdictAt(invoker: Seat, cutoff: i64): Verdict {
    const state = this.stateAt(cutoff);
    const verdict = state.verdict;
    if (verdict) return verdict;
    const toMove = state.position.toMove();
    const isDrawOffered = state.chain.length > 0 && state.chain[state.chain.length - 1].draw;
    if (isDrawOffered && invoker === toMove) return Verdict.draw('agreement');
    const clock = state.clocks[toMove].charged(this.terms.periods, cutoff - state.anchor);
    return clock ? Verdict.loss('resignation', invoker) : Verdict.loss('timeout', toMove);
  }

  /** Why a retimed conclusion cannot be judged; null if it can. */
  obstacleTo(conclusion: Conclusion): string | null {
    const signer = conclusion.signer;
    if (conclusion.subject !== this.terms.id) return 'other_session';
    if (signer !== this.terms.first && signer !== this.terms.second) return 'not_a_player';
    if (conclusion.at === PENDING) return 'pending';
    return conclusion.at < this.terms.start ? 'before_start' : null;
  }

  expectedOf(conclusion: Conclusion): Verdict {
    return this.verdictAt(conclusion.signer === this.terms.first ? Seat.First : Seat.Second, conclusion.at);
  }

  private note(attestation: Event): void {
    if (attestation.signer !== this.terms.timestamper) return;
    const known = this.attestedAt.has(attestation.subject);
    if (known && this.attestedAt.get(attestation.subject) <= attestation.at) return;
    this.attestedAt.set(attestation.subject, attestation.at);
  }

  /** A premove can be changed, so the latest counts. A live move binds, so the earliest counts. */
  private nextPly(state: State, cutoff: i64): Ply | null {
    const signer = state.position.toMove() === Seat.First ? this.terms.first : this.terms.second;
    const step = <i64>(state.chain.length / 2 + 1);
    const premoves = new Array<Ply>();
    const live = new Array<Ply>();
    for (let index = 0; index < this.plies.length; index++) {
      const ply = this.plies[index];
      if (ply.step !== step || ply.at > cutoff || ply.signer !== signer) continue;
      (ply.at < state.anchor ? premoves : live).push(ply);
    }
    const premove = firstLegal(state.position, premoves.reverse());
    return premove ? premove : firstLegal(state.position, live);
  }

  private play(state: State, ply: Ply): void {
    const mover = state.position.toMove();
    const clock = state.clocks[mover].charged(this.terms.periods, max<i64>(ply.at - state.anchor, 0));
    state.chain.push(ply);
    if (!clock) {
      state.verdict = Verdict.loss('timeout', mover);
      return;
    }
    state.clocks[mover] = clock;
    state.anchor = max(state.anchor, ply.at);
    state.position = state.position.after(ply.content) as Position;
    state.verdict = state.position.outcome();
  }
}
