// Reads the members of a request into the module's own types.

import { Clock, Period } from './clock';
import { Conclusion, Event, Ply, Terms } from './events';
import { fail, malformed } from './fault';
import { Json, Members } from './json';
import { Seat, Verdict } from './verdict';

const MAX_TIME: i64 = (1 << 40) - 1;
const MAX_COUNT: i64 = (1 << 31) - 1;
/** A period takes more memory than its text, so only this list could outgrow the arena. */
const MAX_PERIODS = 65536;

const TERMS: string[] = ['id', 'first', 'second', 'timestamper', 'position', 'start', 'time_control'];
const PLY: string[] = ['id', 'signer', 'session', 'created_at', 'step', 'draw', 'content'];
const ATTESTATION: string[] = ['id', 'signer', 'attests', 'created_at'];
const CONCLUSION: string[] = ['id', 'signer', 'session', 'created_at', 'status', 'result'];
const RESULT: string[] = ['first', 'second'];
const CLOCK: string[] = ['period', 'plies_in_period', 'remaining'];

function readInRange(json: Json, lowest: i64, highest: i64): i64 {
  const value = json.integer();
  if (value < lowest || value > highest) malformed(`an integer is not from ${lowest} to ${highest}`);
  return value;
}

function readTime(json: Json): i64 {
  return readInRange(json, 0, MAX_TIME);
}

function readId(json: Json): string {
  const id = json.string();
  let isHex = id.length === 64;
  for (let index = 0; isHex && index < 64; index++) {
    const unit = id.charCodeAt(index);
    isHex = (unit >= 0x30 && unit <= 0x39) || (unit >= 0x61 && unit <= 0x66);
  }
  if (!isHex) malformed('an id or a key is not 64 lowercase hex characters');
  return id;
}

function readStatus(json: Json): string {
  const status = json.string();
  let isWord = status.length >= 1 && status.length <= 32;
  for (let index = 0; isWord && index < status.length; index++) {
    isWord = status.charCodeAt(index) >= 0x61 && status.charCodeAt(index) <= 0x7a;
  }
  if (!isWord) malformed('a status is not 1 to 32 lowercase letters');
  return status;
}

function readSeat(json: Json): Seat {
  const name = json.string();
  if (name !== 'first' && name !== 'second') malformed('the invoker is neither first nor second');
  return name === 'first' ? Seat.First : Seat.Second;
}

function readList<T>(json: Json, readItem: (json: Json) => T, maxLength: i32 = i32.MAX_VALUE): T[] {
  const items = new Array<T>();
  while (json.hasItem(items.length)) {
    if (items.length === maxLength) fail('oversized', `a list has more than ${maxLength} items`);
    items.push(readItem(json));
  }
  return items;
}

function readPeriod(json: Json): Period {
  const period = new Period();
  json.expect('[');
  period.duration = readTime(json);
  json.expect(',');
  const hasIncrement = !json.accept('null');
  if (hasIncrement) period.increment = readTime(json);
  json.expect(',');
  if (!json.accept('null')) period.quota = readInRange(json, 1, MAX_COUNT);
  json.expect(']');
  if (period.quota > 0 && !hasIncrement) malformed('a period with plies needs an increment');
  if (period.quota === 0 && period.duration === 0) malformed('a period of duration 0 needs plies');
  return period;
}

function readPeriods(json: Json): Period[] {
  const periods = readList<Period>(json, readPeriod, MAX_PERIODS);
  if (periods.length === 0) malformed('a time control needs a period');
  return periods;
}

function readClock(json: Json): Clock {
  const clock = new Clock(0, 0, 0);
  const members = new Members(json, CLOCK);
  while (members.next()) {
    if (members.name === 'period') clock.period = <i32>readInRange(json, 0, MAX_COUNT);
    else if (members.name === 'remaining') clock.remaining = readTime(json);
    else clock.plies = readInRange(json, 0, MAX_COUNT);
  }
  return clock;
}

function readTerms(json: Json): Terms {
  const terms = new Terms();
  const members = new Members(json, TERMS);
  while (members.next()) {
    const name = members.name;
    if (name === 'id') terms.id = readId(json);
    else if (name === 'first') terms.first = readId(json);
    else if (name === 'second') terms.second = readId(json);
    else if (name === 'timestamper') terms.timestamper = json.accept('null') ? null : readId(json);
    else if (name === 'position') terms.position = json.string();
    else if (name === 'start') terms.start = readTime(json);
    else terms.periods = readPeriods(json);
  }
  if (terms.first === terms.second) malformed('one key has both seats');
  return terms;
}

function readEventMember(json: Json, name: string, event: Event): void {
  if (name === 'id') event.id = readId(json);
  else if (name === 'signer') event.signer = readId(json);
  else if (name === 'created_at') event.at = readTime(json);
  else event.subject = readId(json);
}

function readAttestation(json: Json): Event {
  const attestation = new Event();
  const members = new Members(json, ATTESTATION);
  while (members.next()) readEventMember(json, members.name, attestation);
  return attestation;
}

function readPly(json: Json): Ply {
  const ply = new Ply();
  const members = new Members(json, PLY);
  while (members.next()) {
    if (members.name === 'step') ply.step = readInRange(json, 1, MAX_COUNT);
    else if (members.name === 'draw') ply.draw = json.boolean();
    else if (members.name === 'content') ply.content = json.string();
    else readEventMember(json, members.name, ply);
  }
  return ply;
}

function readResult(json: Json, claim: Verdict): void {
  let total: i64 = 0;
  const members = new Members(json, RESULT);
  while (members.next()) {
    const score = readInRange(json, 0, 100);
    if (members.name === 'first') claim.firstScore = score;
    total += score;
  }
  if (total !== 100) malformed('the scores do not sum to 100');
}

function readConclusion(json: Json): Conclusion {
  const conclusion = new Conclusion();
  const members = new Members(json, CONCLUSION);
  while (members.next()) {
    if (members.name === 'status') conclusion.claim.status = readStatus(json);
    else if (members.name === 'result') readResult(json, conclusion.claim);
    else readEventMember(json, members.name, conclusion);
  }
  return conclusion;
}

/** Every member that any operation takes. */
export class Request {
  position: string = '';
  move: string = '';
  terms: Terms = new Terms();
  plies: Ply[] = [];
  attestations: Event[] = [];
  conclusions: Conclusion[] = [];
  invoker: Seat = Seat.First;
  cutoff: i64 = 0;
  periods: Period[] = [];
  clock: Clock = new Clock(0, 0, 0);
  elapsed: i64 = 0;
}

/** Reads a request that has exactly the members in `names`. */
export function readRequest(json: Json, names: string[]): Request {
  const request = new Request();
  const members = new Members(json, names);
  while (members.next()) {
    const name = members.name;
    if (name === 'op') json.skipValue(1);
    else if (name === 'position') request.position = json.string();
    else if (name === 'move') request.move = json.string();
    else if (name === 'session') request.terms = readTerms(json);
    else if (name === 'plies') request.plies = readList<Ply>(json, readPly);
    else if (name === 'attestations') request.attestations = readList<Event>(json, readAttestation);
    else if (name === 'conclusions') request.conclusions = readList<Conclusion>(json, readConclusion);
    else if (name === 'conclusion') request.conclusions = [readConclusion(json)];
    else if (name === 'invoker') request.invoker = readSeat(json);
    else if (name === 'cutoff') request.cutoff = readTime(json);
    else if (name === 'time_control') request.periods = readPeriods(json);
    else if (name === 'clock') request.clock = readClock(json);
    else request.elapsed = readTime(json);
  }
  return request;
}

const OP: string[] = ['op'];

/** A pass of its own, since `op` may come last. It also checks the syntax of the whole request. */
export function readOp(json: Json): string {
  let op: string | null = null;
  for (let index = 0; json.hasItem(index, '{', '}'); index++) {
    if (json.memberName(OP) < 0) json.skipValue(1);
    else if (op === null) op = json.string();
    else malformed('a duplicate member');
  }
  json.expectEnd();
  if (op !== null) return op;
  malformed('the member op is missing');
  return '';
}
