import { Failure } from '../failure.js';
import {
  type Canonical,
  type Conclusion,
  type Description,
  MAX_KERNEL_TIME,
  type NaturalState,
  type NoVerdictReason,
  type Ongoing,
  type Ply,
  type Seat,
  type SessionRecord,
  type Verdict,
} from '../module/abi.js';
import { NoAnswer } from '../module/errors.js';
import type { Host } from '../module/host.js';
import { Kind } from '../nostr/kinds.js';
import { type Dropped, nonConforming, type SessionEvents } from './events.js';
import type { GameSession } from './session.js';
import { type BySeat, seatOf } from './tags.js';

/** Each check replays the whole game. A game has one or two conclusions, unless a player floods it. */
export const MAX_CHECKED_CONCLUSIONS = 100;

export interface PlayedMove {
  id: string;
  seat: Seat;
  step: number;
  move: string;
  /** The move offers a draw. */
  draw: boolean;
  at: number;
}

export interface CheckedConclusion {
  id: string;
  seat: Seat;
  at: number;
  claimed: Verdict;
  agrees: boolean;
  /** The earliest that agrees, which closes the session. */
  canonical: boolean;
  /** The module's verdict for this signer at this time; or, in `noVerdict`, why it gives none. */
  expected?: Verdict;
  noVerdict?: NoVerdictReason;
}

export interface Replay {
  /** `disputed` if a conclusion is false, else `confirmed` if there is one, else `unconcluded`. */
  outcome: 'confirmed' | 'disputed' | 'unconcluded';
  session: GameSession;
  /** The plies that count, in the order of play. */
  moves: PlayedMove[];
  /** Null while the game goes on. */
  verdict: Verdict | null;
  /** While the game goes on: where it stands, and what each player would get by concluding it now. */
  ongoing?: Ongoing & { ifConcludedBy: BySeat<Verdict | null> };
  conclusions: CheckedConclusion[];
  /** Conforming plies that the module passed over: illegal, resent, superseded or too late. */
  unplayed: PlayedMove[];
  /** Events that the module never saw. */
  dropped: Dropped[];
  notes: string[];
}

function isSameVerdict(a: Verdict | null | undefined, b: Verdict): boolean {
  return a?.status === b.status && a.result.first === b.result.first;
}

function contradiction(): NoAnswer {
  return new NoAnswer('its answers contradict each other or the request');
}

function demandPlayable({ session, rivals }: SessionEvents, description: Description): void {
  const startsRight = ({ variants, position }: GameSession): boolean =>
    description.positions[`${variants.first}/${variants.second}`] === position;
  if (session.game !== description.game) {
    throw nonConforming('session', session.id, `its game, ${session.game}, is not that of its Rule System`);
  }
  if (!startsRight(session)) {
    const pairing = `${session.variants.first}/${session.variants.second}`;
    const reason = Object.hasOwn(description.positions, pairing)
      ? `its content is not the initial position of ${pairing}`
      : `its Rule System has no pairing ${pairing}`;
    throw nonConforming('session', session.id, reason);
  }
  const rival = rivals.find(startsRight);
  if (rival)
    throw new Failure('failed', `this session does not count: its founding first led to ${rival.id}`);
}

/** One session before one module. */
class Referee {
  private readonly record: SessionRecord;

  constructor(
    private readonly host: Host,
    private readonly session: GameSession,
    plies: Ply[],
  ) {
    const { id, players, position, start, timeControl } = session;
    const terms = { id, ...players, timestamper: null, position, start, time_control: timeControl };
    this.record = { session: terms, plies, attestations: [] };
  }

  seatOf(signer: string): Seat {
    return seatOf(this.session.players, signer) ?? 'second';
  }

  naturalState(cutoff: number): Promise<NaturalState> {
    return this.host.naturalState({ ...this.record, cutoff });
  }

  async verdictAt(invoker: Seat, cutoff: number): Promise<Verdict | null> {
    const answer = await this.host.verdictAt({ ...this.record, invoker, cutoff });
    return 'verdict' in answer ? answer.verdict : null;
  }

  async canonicalOf(conclusions: Conclusion[]): Promise<Canonical | null> {
    const { canonical } = await this.host.selectConclusion({ ...this.record, conclusions });
    if (!canonical) return null;
    const chosen = conclusions.find(({ id }) => id === canonical.id);
    const verdict = chosen && (await this.verdictAt(this.seatOf(chosen.signer), chosen.created_at));
    if (canonical.cutoff !== chosen?.created_at || !isSameVerdict(verdict, canonical.verdict))
      throw contradiction();
    return canonical;
  }

  async check(conclusion: Conclusion, canonical: Canonical | null): Promise<CheckedConclusion> {
    const answer = await this.host.check({ ...this.record, conclusion });
    const { id, signer, created_at: at, result, status } = conclusion;
    const agrees = 'conforming' in answer;
    const claimed = { result, status };
    const checked = { id, seat: this.seatOf(signer), at, claimed, agrees, canonical: id === canonical?.id };
    if (agrees ? !canonical : checked.canonical) throw contradiction();
    if ('no_verdict' in answer) return { ...checked, noVerdict: answer.no_verdict };
    const expected = agrees ? answer.conforming : answer.wrong.expected;
    if (agrees !== isSameVerdict(expected, claimed)) throw contradiction();
    return { ...checked, expected };
  }

  /** Divides the plies into those of the chain and the rest. */
  divide(chain: NaturalState['chain']): Pick<Replay, 'moves' | 'unplayed'> {
    const rest = new Map<string, PlayedMove>();
    for (const { id, signer, step, content, draw, created_at } of this.record.plies) {
      rest.set(id, { id, seat: this.seatOf(signer), step, move: content, draw, at: created_at });
    }
    const moves = chain.map(({ id }) => {
      const move = rest.get(id);
      if (!move) throw contradiction();
      rest.delete(id);
      return move;
    });
    return { moves, unplayed: [...rest.values()] };
  }

  async ending(end: NaturalState['end'], now: number): Promise<Pick<Replay, 'verdict' | 'ongoing'>> {
    if ('terminal' in end) return { verdict: end.terminal.verdict };
    // Clients stamp a little ahead of the clock, and the last move must still count.
    const cutoff = Math.max(now, end.ongoing.anchor);
    const ifConcludedBy = {
      first: await this.verdictAt('first', cutoff),
      second: await this.verdictAt('second', cutoff),
    };
    return { verdict: null, ongoing: { ...end.ongoing, ifConcludedBy } };
  }
}

/**
 * Has the session's module judge its events. The caller has checked that `host` runs the module of the
 * session's Rule System. `now`, in Unix seconds, bears only on `ongoing.ifConcludedBy`.
 * Throws a `Failure` if the session does not count or the module gives no answer.
 */
export async function replaySession(host: Host, events: SessionEvents, now: number): Promise<Replay> {
  const description = await host.describe();
  demandPlayable(events, description);
  const { session } = events;
  const isInReach = ({ step }: Ply): boolean => step <= description.max_step;
  const reason = `its step is above the game's last, ${description.max_step}`;
  const outOfReach = events.plies.flatMap((ply) =>
    isInReach(ply) ? [] : { id: ply.id, kind: Kind.ply, reason },
  );
  const referee = new Referee(host, session, events.plies.filter(isInReach));

  const canonical = await referee.canonicalOf(events.conclusions);
  const { chain, end } = await referee.naturalState(canonical?.cutoff ?? MAX_KERNEL_TIME);
  const conclusions: CheckedConclusion[] = [];
  for (const [index, conclusion] of events.conclusions.entries()) {
    if (index >= MAX_CHECKED_CONCLUSIONS && conclusion.id !== canonical?.id) continue;
    conclusions.push(await referee.check(conclusion, canonical));
  }
  const unchecked = events.conclusions.length - conclusions.length;
  const isDisputed = conclusions.some(({ agrees }) => !agrees);
  return {
    outcome: isDisputed ? 'disputed' : canonical ? 'confirmed' : 'unconcluded',
    session,
    ...referee.divide(chain),
    ...(canonical ? { verdict: canonical.verdict } : await referee.ending(end, now)),
    conclusions,
    dropped: [...events.dropped, ...outOfReach],
    notes:
      unchecked > 0 ? [...events.notes, `${unchecked} later conclusions were not checked`] : events.notes,
  };
}
