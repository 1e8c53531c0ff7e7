// Plays and follows a round over a relay: both seats seal a hand, and then reveal it.

import type { Connection, Filter, NostrEvent, Signer } from 'rulekeep/client';
import {
  addSeal,
  createRound,
  type Forfeit,
  openRound,
  type Reveal,
  type Round,
  randomSecret,
  reveal,
  seal,
} from 'rulekeep/play';
import { type Content, contentOf, draft, isHex64, OPENING, STEP, waitFor } from '../support/events.js';

export const HANDS = ['rock', 'paper', 'scissors'] as const;
export type Hand = (typeof HANDS)[number];
export const BEATEN_BY: Record<Hand, Hand> = { rock: 'paper', paper: 'scissors', scissors: 'rock' };

const GAME = 'rock-paper-scissors/1';
const ROUNDS = 3;
export const SECONDS_PER_STEP = 30;
/** The relay takes an event up to a second after its stamp, and our clock may run a little ahead. */
const GRACE_SECONDS = 4;

export type Phase = 'seal' | 'reveal';

interface Offence {
  seat: string;
  reason: Forfeit['reason'] | 'missing-seal' | 'malformed-seal' | 'two-seals' | 'two-reveals';
}

export interface Result {
  /** The hands of each round that was opened, in the order of the seats. */
  rounds: Hand[][];
  forfeits: Offence[];
  /** Undefined for a draw, if both forfeit, or if a seat never joined. */
  winner: string | undefined;
}

/** Publishes one seat's event for a phase. */
export type Player = (phase: Phase, round: Round<Hand>) => Promise<unknown>;

export interface FollowOptions {
  /** Left out by a spectator. */
  player?: Player;
  /** In milliseconds. The relay's clock by default. */
  clock?: () => number;
}

export async function invite(relay: Connection, signer: Signer, opponent: string): Promise<string> {
  const content = { game: GAME, nonce: randomSecret() };
  return (await relay.publish(draft(OPENING, [['p', opponent]], content), signer)).id;
}

export function stepTags(phase: Phase, round: Round): string[][] {
  return [
    ['e', round.game],
    ['s', `${phase}/${round.number}`],
  ];
}

export function stepFilter(phase: Phase, round: Round, seat: string): Filter {
  return { kinds: [STEP], authors: [seat], '#e': [round.game], '#s': [`${phase}/${round.number}`] };
}

export function honestPlayer(relay: Connection, signer: Signer, choose: (round: number) => Hand): Player {
  let secret: Reveal<Hand>;
  function message(phase: Phase, round: Round<Hand>, seat: string): Content {
    if (phase === 'reveal') {
      const { choice, salt } = reveal(round, secret);
      return { choice, salt };
    }
    const sealed = seal(round, seat, choose(round.number));
    secret = sealed.secret;
    return { commitment: sealed.commitment };
  }
  return async (phase, round) => {
    const content = message(phase, round, await signer.getPublicKey());
    return relay.publish(draft(STEP, stepTags(phase, round), content), signer);
  };
}

function judgeSeal(seat: string, [event, second]: NostrEvent[]): Offence[] {
  if (!event) return [{ seat, reason: 'missing-seal' }];
  if (second) return [{ seat, reason: 'two-seals' }];
  return isHex64(contentOf(event).commitment) ? [] : [{ seat, reason: 'malformed-seal' }];
}

function leaderOf(seats: string[], rounds: Hand[][]): string | undefined {
  const wins = (side: number): number =>
    rounds.filter((hands) => hands[side] === BEATEN_BY[hands[1 - side] as Hand]).length;
  return wins(0) === wins(1) ? undefined : seats[wins(0) > wins(1) ? 0 : 1];
}

async function readOpening(relay: Connection, id: string): Promise<{ seats: string[]; openedAt: number }> {
  const [opening] = await relay.query({ ids: [id], kinds: [OPENING] });
  const opponent = opening?.tags.find(([name]) => name === 'p')?.[1];
  if (!opening || contentOf(opening).game !== GAME || !isHex64(opponent)) {
    throw new Error(`the relay has no game of rock-paper-scissors with the id ${id}`);
  }
  return { seats: [opening.pubkey, opponent], openedAt: opening.created_at };
}

/** Follows a game to its end from the relay alone. Players and spectators, then or years later, all run this. */
export async function follow(relay: Connection, id: string, options: FollowOptions = {}): Promise<Result> {
  const { player, clock = () => relay.now() * 1000 } = options;
  const { seats, openedAt } = await readOpening(relay, id);
  let round = createRound({ game: id, seats, choices: HANDS });
  let phaseStart = openedAt;
  const rounds: Hand[][] = [];

  // A query for each seat and phase: strangers' events never count, and no flood can push an event out of it.
  async function collect(phase: Phase): Promise<Map<string, NostrEvent[]>> {
    await player?.(phase, round);
    const until = phaseStart + SECONDS_PER_STEP;
    const events = new Map<string, NostrEvent[]>();
    const filterOf = (seat: string): Filter => ({ ...stepFilter(phase, round, seat), until, limit: 2 });
    const timeoutMs = Math.max(0, (until + GRACE_SECONDS) * 1000 - clock());
    await Promise.all(seats.map((seat) => waitFor(relay, filterOf(seat), timeoutMs)));
    for (const seat of seats) events.set(seat, await relay.query(filterOf(seat)));
    phaseStart = Math.max(phaseStart, ...[...events.values()].flat().map((event) => event.created_at));
    return events;
  }

  function endByForfeit(forfeits: Offence[]): Result {
    return { rounds, forfeits, winner: seats.find((seat) => !forfeits.some((one) => one.seat === seat)) };
  }

  while (rounds.length < ROUNDS) {
    const seals = [...(await collect('seal'))];
    // Anyone can invite anyone, so only a first seal makes a seat liable.
    if (rounds.length === 0 && seals.some(([, events]) => events.length === 0)) {
      return { rounds, forfeits: [], winner: undefined };
    }
    const badSeals = seals.flatMap(([seat, events]) => judgeSeal(seat, events));
    if (badSeals.length > 0) return endByForfeit(badSeals);
    for (const [seat, [event]] of seals) {
      round = addSeal(round, seat, contentOf(event as NostrEvent).commitment as string);
    }

    const reveals = [...(await collect('reveal'))];
    // The seat is the event's signer, whatever the content says. `openRound` checks the rest.
    const opened = openRound(
      round,
      reveals.flatMap(([seat, events]) => events.map((event) => ({ ...contentOf(event), seat }) as Reveal)),
    );
    const badReveals = reveals.flatMap(([seat, events]): Offence[] =>
      events.length > 1
        ? [{ seat, reason: 'two-reveals' }]
        : opened.forfeits.filter((one) => one.seat === seat),
    );
    if (badReveals.length > 0) return endByForfeit(badReveals);
    rounds.push([...opened.choices.values()]);
    round = opened.next;
  }
  return { rounds, forfeits: [], winner: leaderOf(seats, rounds) };
}
