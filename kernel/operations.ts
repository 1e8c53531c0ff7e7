// Answers each operation of the interface.
// Responses are compact JSON with sorted keys. An operation that fails returns '', and its fault is sent.
import { arenaTop, rewindArena } from './arena';
import { earliestFirst } from './events';
import { fail, hasFailed } from './fault';
import { GAME, INITIAL_POSITION, MAX_STEP, Position, VARIANT } from './game';
import { Json } from './json';
import { Request, readOp, readRequest } from './request';
import { CANDIDATE_CAP, Session, State } from './session';
import { Seat } from './verdict';

export const ABI = 'sashite.sanki.kernel-abi/1';

function positionOf(text: string): Position | null {
  const position = Position.parse(text);
  if (!position) fail('invalid_position', 'no game reaches this position');
  return position;
}

function sessionOf(request: Request): Session | null {
  const position = positionOf(request.terms.position);
  if (!position) return null;
  if (position.toMove() !== Seat.First) fail('invalid_position', 'the first player must be to move');
  return hasFailed() ? null : new Session(request.terms, position, request.plies, request.attestations);
}

function statusOf(position: Position): string {
  const outcome = position.outcome();
  return outcome ? outcome.status : 'ongoing';
}

function describe(_request: Request): string {
  return (
    `{"abi":"${ABI}","game":"${GAME}","kernel":"rulekeep.${GAME}/1","max_step":${MAX_STEP},` +
    `"parameters":{"session":{"candidate_cap":${CANDIDATE_CAP}}},` +
    `"positions":{"${VARIANT}/${VARIANT}":"${INITIAL_POSITION}"},"variants":{"${VARIANT}":{}}}`
  );
}

function legalMoves(request: Request): string {
  const position = positionOf(request.position);
  if (!position) return '';
  const quoted = position.legalMoves().map<string>((move) => `"${move}"`);
  return `{"moves":[${quoted.sort().join(',')}]}`;
}

function apply(request: Request): string {
  const position = positionOf(request.position);
  const next = position ? position.after(request.move) : null;
  // The method is optional. Without it, these lines are not compiled.
  if (isDefined((next as Position).isReversible)) {
    if (next && next.isReversible())
      return `{"irreversible":false,"position":"${next.toString()}","status":"${statusOf(next)}"}`;
  }
  if (next) return `{"irreversible":true,"position":"${next.toString()}","status":"${statusOf(next)}"}`;
  fail('illegal', 'the move is not legal in this position');
  return '';
}

function classify(request: Request): string {
  const position = positionOf(request.position);
  return position ? `{"status":"${statusOf(position)}"}` : '';
}

function endOf(state: State): string {
  const verdict = state.verdict;
  const played = state.chain.length;
  if (verdict) return `{"terminal":{"at":${state.chain[played - 1].at},"verdict":${verdict.toJson()}}}`;
  const clocks = `{"first":${state.clocks[0].toJson()},"second":${state.clocks[1].toJson()}}`;
  return (
    `{"ongoing":{"anchor":${state.anchor},"clocks":${clocks},` +
    `"half_move":${played + 1},"position":"${state.position.toString()}"}}`
  );
}

function naturalState(request: Request): string {
  const session = sessionOf(request);
  if (!session) return '';
  const state = session.stateAt(request.cutoff);
  const chain = state.chain.map<string>((ply) => `{"at":${ply.at},"id":"${ply.id}"}`);
  return `{"chain":[${chain.join(',')}],"end":${endOf(state)}}`;
}

function verdictAt(request: Request): string {
  const session = sessionOf(request);
  if (!session) return '';
  if (request.cutoff < request.terms.start) return '{"no_verdict":"before_start"}';
  return `{"verdict":${session.verdictAt(request.invoker, request.cutoff).toJson()}}`;
}

function check(request: Request): string {
  const session = sessionOf(request);
  if (!session) return '';
  const conclusion = request.conclusions[0];
  session.retime(conclusion);
  const obstacle = session.obstacleTo(conclusion);
  if (obstacle !== null) return `{"no_verdict":"${obstacle}"}`;
  const expected = session.expectedOf(conclusion);
  if (expected.equals(conclusion.claim)) return `{"conforming":${expected.toJson()}}`;
  return `{"wrong":{"claimed":${conclusion.claim.toJson()},"expected":${expected.toJson()}}}`;
}

function selectConclusion(request: Request): string {
  const session = sessionOf(request);
  if (!session) return '';
  const conclusions = request.conclusions;
  for (let index = 0; index < conclusions.length; index++) session.retime(conclusions[index]);
  conclusions.sort((a, b) => earliestFirst(a, b));
  const top = arenaTop();
  for (let index = 0; index < conclusions.length; index++) {
    const conclusion = conclusions[index];
    rewindArena(top);
    if (session.obstacleTo(conclusion) !== null) continue;
    if (!session.expectedOf(conclusion).equals(conclusion.claim)) continue;
    const verdict = conclusion.claim.toJson();
    return `{"canonical":{"cutoff":${conclusion.at},"id":"${conclusion.id}","verdict":${verdict}}}`;
  }
  return '{"canonical":null}';
}

function clock(request: Request): string {
  const after = request.clock.charged(request.periods, request.elapsed);
  return after ? `{"clock":${after.toJson()},"kind":"continued"}` : '{"kind":"flagged"}';
}

function run(json: Json, members: string, operation: (request: Request) => string): string {
  const request = readRequest(json, members.split(' '));
  return hasFailed() ? '' : operation(request);
}

export function answer(start: usize, end: usize): string {
  const op = readOp(new Json(start, end));
  const json = new Json(start, end);
  const record = 'op session plies attestations';
  if (op === 'describe') return run(json, 'op', describe);
  if (op === 'legal_moves') return run(json, 'op position', legalMoves);
  if (op === 'apply') return run(json, 'op position move', apply);
  if (op === 'classify') return run(json, 'op position', classify);
  if (op === 'natural_state') return run(json, `${record} cutoff`, naturalState);
  if (op === 'verdict_at') return run(json, `${record} invoker cutoff`, verdictAt);
  if (op === 'check') return run(json, `${record} conclusion`, check);
  if (op === 'select_conclusion') return run(json, `${record} conclusions`, selectConclusion);
  if (op === 'clock') return run(json, 'op time_control clock elapsed', clock);
  fail('unsupported_op', 'no such operation');
  return '';
}
