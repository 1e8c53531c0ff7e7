// Reads a Game Session, its plies and its conclusions from their events.

import {
  type Conclusion,
  MAX_KERNEL_COUNT,
  MAX_KERNEL_TIME,
  type Period,
  type Ply,
  type Seat,
} from '../module/abi.js';
import { type NostrEvent, tagsNamed } from '../nostr/event.js';
import { Kind } from '../nostr/kinds.js';
import type { Founding } from './founding.js';
import {
  type BySeat,
  decimal,
  demand,
  demandCommittedWork,
  demandNoOtherMarkers,
  demandSameTerms,
  marked,
  onlyMarked,
  onlyValue,
  optionalValue,
  otherSeat,
  readPlayers,
  readTerms,
  readVariants,
  SEATS,
  seatOf,
  type Terms,
  valuesBySeat,
} from './tags.js';

// Each reader throws `NonConforming`. Ids and signatures are the caller's to check, and moves the module's.

export const MAX_POSITION_BYTES = 4096;
export const MOVE: RegExp = /^[^\p{Cc}\u202a-\u202e]{1,256}$/u;
const STATUS = /^[a-z]{1,32}$/;

/** A Game Session (3422), with the time control of its founding. */
export interface GameSession extends Terms {
  id: string;
  players: BySeat<string>;
  variants: BySeat<string>;
  position: string;
  timeControl: Period[];
  createdAt: number;
  /** When the first clock starts: `createdAt`, or `start_at` if that is later. */
  start: number;
}

/** The kind and the id of the event that a session says founded it. */
export function foundingOf(session: NostrEvent): { kind: number; id: string } {
  demand(session.kind === Kind.gameSession, `it is kind ${session.kind}, not ${Kind.gameSession}`);
  const [founding, ...others] = [
    ...marked(session, 'e', 'direct_challenge').map((id) => ({ kind: Kind.directChallenge, id })),
    ...marked(session, 'e', 'pairing').map((id) => ({ kind: Kind.pairing, id })),
  ];
  demand(founding && others.length === 0, 'it needs exactly one e tag marked direct_challenge or pairing');
  return founding;
}

export function readGameSession(event: NostrEvent, founding: Founding): GameSession {
  const named = foundingOf(event);
  demand(named.id === founding.id && named.kind === founding.kind, 'it names another founding');
  demandNoOtherMarkers(event, 'e', ['rules', 'direct_challenge', 'pairing']);
  const terms = readTerms(event);
  demandSameTerms(terms, founding.terms, 'founding');
  demand(founding.founders.includes(event.pubkey), 'its signer was neither challenged nor paired');
  demand(event.created_at <= founding.deadline, 'it was made after its founding had lapsed');

  const players = readPlayers(event);
  const variants = readVariants(event, players);
  for (const seat of SEATS) {
    demand(founding.players.includes(players[seat]), 'its players are not those of its founding');
    const founded = founding.variants.get(players[seat]) ?? variants[seat];
    demand(variants[seat] === founded, 'its variants are not those of its founding');
  }
  demand((founding.first ?? players.first) === players.first, 'its seats are not those of its founding');

  const positionBytes = new TextEncoder().encode(event.content).length;
  const isPosition = positionBytes > 0 && positionBytes <= MAX_POSITION_BYTES;
  demand(isPosition, `its content is not a position of 1 to ${MAX_POSITION_BYTES} bytes`);
  return {
    id: event.id,
    ...terms,
    players,
    variants,
    position: event.content,
    timeControl: founding.timeControl,
    createdAt: event.created_at,
    start: Math.max(event.created_at, decimal(optionalValue(event, 'start_at') ?? '0', 'start_at')),
  };
}

function readSignersSeat(event: NostrEvent, kind: number, session: GameSession): Seat {
  demand(event.kind === kind, `it is kind ${event.kind}, not ${kind}`);
  const seat = seatOf(session.players, event.pubkey);
  demand(seat, 'its signer is not a player');
  demand(onlyMarked(event, 'e', 'game_session') === session.id, 'it belongs to another session');
  demandNoOtherMarkers(event, 'e', ['game_session']);
  demandCommittedWork(event);
  // Sashité's client passes such a time on, and the module then refuses the whole game, which a loser would like.
  demand(event.created_at <= MAX_KERNEL_TIME, 'its time is beyond what a module takes');
  return seat;
}

export function readPly(event: NostrEvent, session: GameSession): Ply {
  const opponent = session.players[otherSeat(readSignersSeat(event, Kind.ply, session))];
  demand(onlyMarked(event, 'p', 'opponent') === opponent, 'it names another opponent');
  demandNoOtherMarkers(event, 'p', ['opponent']);
  const step = decimal(onlyValue(event, 'step'), 'step', MAX_KERNEL_COUNT);
  demand(step > 0, 'its step is 0, and steps count from 1');
  const draws = tagsNamed(event, 'draw');
  demand(draws.flat().length <= 1, 'it takes at most one draw tag, without a value');
  demand(MOVE.test(event.content), 'its content is not 1 to 256 characters without controls');
  const { id, pubkey: signer, content, created_at } = event;
  return { id, signer, session: session.id, step, draw: draws.length === 1, content, created_at };
}

export function readConclusion(event: NostrEvent, session: GameSession): Conclusion {
  readSignersSeat(event, Kind.conclusion, session);
  demandNoOtherMarkers(event, 'p', ['player']);
  const players = readPlayers(event);
  const isSeatedAlike = SEATS.every((seat) => players[seat] === session.players[seat]);
  demand(isSeatedAlike, 'its players or seats are not those of the session');
  const scores = valuesBySeat(event, 'result', players);
  const result = {
    first: decimal(scores.first, 'result', 100),
    second: decimal(scores.second, 'result', 100),
  };
  demand(result.first + result.second === 100, 'its results do not sum to 100');
  demand(STATUS.test(event.content), 'its content is not a status of 1 to 32 lowercase letters');
  const { id, pubkey: signer, content: status, created_at } = event;
  return { id, signer, session: session.id, status, result, created_at };
}
