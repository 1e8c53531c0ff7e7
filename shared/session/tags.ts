// Reads the tags that the events of a game share, and says how one breaks its kind's rules.

import { Failure } from '../failure.js';
import { isHex64 } from '../hex.js';
import type { Period, Seat } from '../module/abi.js';
import { type EventTemplate, type NostrEvent, tagsNamed } from '../nostr/event.js';
import { committedTarget, leadingZeroBits } from '../nostr/proof-of-work.js';

// The tags that the events of a game have in common. No reason here quotes the event.
// Readers must take exactly what Sashité's client takes, however odd: any difference lets a player show two games.

export const SEATS: readonly Seat[] = ['first', 'second'];

export type BySeat<T> = Record<Seat, T>;
type Tagged = Pick<EventTemplate, 'tags'>;

/** An event breaks the rules of its kind. The message says how, and starts "it" or "its". */
export class NonConforming extends Failure {
  override readonly name: string = 'NonConforming';

  constructor(reason: string) {
    super('failed', reason);
  }
}

export function demand(condition: unknown, reason: string): asserts condition {
  if (!condition) throw new NonConforming(reason);
}

export function otherSeat(seat: Seat): Seat {
  return seat === 'first' ? 'second' : 'first';
}

export function seatOf(players: BySeat<string>, pubkey: string): Seat | undefined {
  return SEATS.find((seat) => players[seat] === pubkey);
}

export function isIdentifier(text: string | undefined): text is string {
  return text !== undefined && /^[a-z][a-z0-9]{0,31}$/.test(text);
}

export function onlyValue(event: Tagged, name: string): string {
  const tags = tagsNamed(event, name);
  demand(tags.length === 1, `it needs exactly one ${name} tag, not ${tags.length}`);
  return tags[0]?.[1] ?? '';
}

export function optionalValue(event: Tagged, name: string): string | undefined {
  return tagsNamed(event, name).length === 0 ? undefined : onlyValue(event, name);
}

/** The result is rounded above 2^53, which is far past what a module takes. */
export function decimal(text: string | undefined, what: string, max: number = Infinity): number {
  demand(/^(0|[1-9]\d{0,18})$/.test(text ?? ''), `its ${what} is not a plain decimal of at most 19 digits`);
  demand(Number(text) <= max, `its ${what} is above ${max}`);
  return Number(text);
}

/** The ids or keys in the `e` or `p` tags that carry this marker. */
export function marked(event: Tagged, name: 'e' | 'p', marker: string): string[] {
  return tagsNamed(event, name).flatMap(([, value, , mark]) =>
    mark === marker && isHex64(value) ? value : [],
  );
}

export function onlyMarked(event: Tagged, name: 'e' | 'p', marker: string): string {
  const [value, ...others] = marked(event, name, marker);
  demand(value && others.length === 0, `it needs exactly one ${name} tag marked ${marker}`);
  return value;
}

export function demandNoOtherMarkers(event: Tagged, name: 'e' | 'p', markers: readonly string[]): void {
  const known = markers.flatMap((marker) => marked(event, name, marker));
  demand(
    known.length === tagsNamed(event, name).length,
    `one of its ${name} tags does not belong to its kind`,
  );
}

/** The value of `[name, pubkey, value]`. */
export function valueFor(event: Tagged, name: string, pubkey: string): string | undefined {
  return tagsNamed(event, name).find((tag) => tag[1] === pubkey)?.[2];
}

export function valuesBySeat(event: Tagged, name: string, players: BySeat<string>): BySeat<string> {
  const [first, second] = SEATS.map((seat) => valueFor(event, name, players[seat]));
  const isOneEach = tagsNamed(event, name).length === 2 && first !== undefined && second !== undefined;
  demand(isOneEach, `it needs one ${name} tag for each player`);
  return { first, second };
}

export function readPlayers(event: Tagged, keys: string[] = marked(event, 'p', 'player')): BySeat<string> {
  const [one, other, ...more] = keys;
  demand(one && other && one !== other && more.length === 0, 'it needs p tags for exactly two players');
  const oneIsFirst = valueFor(event, 'seat', one) === 'first';
  const players = oneIsFirst ? { first: one, second: other } : { first: other, second: one };
  const seats = valuesBySeat(event, 'seat', players);
  demand(seats.first === 'first' && seats.second === 'second', 'it needs one first seat and one second');
  return players;
}

export function readVariants(event: Tagged, players: BySeat<string>): BySeat<string> {
  const variants = valuesBySeat(event, 'variant', players);
  demand(Object.values(variants).every(isIdentifier), 'its variants are not names');
  return variants;
}

/** What a founding sets and its session repeats. */
export interface Terms {
  game: string;
  /** The id of the Rule System event. */
  rules: string;
  timing: { relay: string } | { timestamper: string };
}

export function readTerms(event: Tagged): Terms {
  const game = onlyValue(event, 'game');
  demand(isIdentifier(game), 'its game is not a name');
  const [timing, ...others] = [
    ...tagsNamed(event, 'timing_relay').map(([, relay = '']) => ({ relay })),
    ...marked(event, 'p', 'timestamper').map((timestamper) => ({ timestamper })),
  ];
  demand(timing && others.length === 0, 'it needs exactly one timing_relay or timestamper');
  demand(!('relay' in timing) || /^wss?:\/\//.test(timing.relay), 'its timing_relay is not a wss:// address');
  return { game, rules: onlyMarked(event, 'e', 'rules'), timing };
}

/** The key whose receipts the signer will go by. A tag that is malformed or doubled names none, and spoils nothing. */
export function timingKeyOf(event: Tagged): string | undefined {
  const [tag, another] = tagsNamed(event, 'timing_key');
  return !another && isHex64(tag?.[1]) ? tag[1] : undefined;
}

export function demandSameTerms(terms: Terms, earlier: Terms, whose: string): void {
  for (const term of ['game', 'rules', 'timing'] as const) {
    const isSame = JSON.stringify(terms[term]) === JSON.stringify(earlier[term]);
    demand(isSame, `it does not repeat the ${term} of its ${whose}`);
  }
}

function readPeriod([, duration, increment, plies, ...more]: string[]): Period {
  const period: Period = [
    decimal(duration, 'duration'),
    increment === undefined ? null : decimal(increment, 'increment'),
    plies === undefined ? null : decimal(plies, 'number of plies'),
  ];
  demand(more.length === 0, 'its time_control has more than three values');
  demand(period[2] !== 0, 'its time_control has a period of 0 plies');
  demand(period[0] > 0 || period[2] !== null, 'its time_control has a duration of 0 and no number of plies');
  return period;
}

export function readTimeControl(event: Tagged): Period[] {
  const periods = tagsNamed(event, 'time_control').map(readPeriod);
  demand(periods.length > 0, 'it has no time_control tag');
  return periods;
}

export function readDeadline(event: EventTemplate, name: 'accept_until' | 'found_until'): number {
  const deadline = decimal(onlyValue(event, name), name);
  demand(deadline > event.created_at, `its ${name} is not after its creation`);
  return deadline;
}

/** A relay checks the work against its own minimum; a reader checks it against what the event promised. */
export function demandCommittedWork(event: NostrEvent): void {
  onlyValue(event, 'nonce');
  const target = committedTarget(event);
  demand(target !== undefined, 'its nonce tag commits to no target');
  const bits = leadingZeroBits(event.id);
  demand(bits >= target, `its id shows ${bits} bits of work, and its nonce tag commits to ${target}`);
}
