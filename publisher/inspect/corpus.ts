// Turns the vectors of Sashité's conformance corpus into requests, each with what its response must hold.

import * as v from 'valibot';
import { sha256Hex } from '../../shared/hex.js';
import type { PlayerClock } from '../../shared/module/abi.js';
import { isRecord } from '../../shared/nostr/event.js';
import { PLAYERS, SESSION } from './sessions.js';

export interface Exchange {
  /** Text is sent as it is. */
  request: string | object;
  /** Text must be the same bytes as the response. */
  expected: unknown;
  /** The part of the parsed response that `expected` speaks of, if not the whole. */
  view?: (response: unknown) => unknown;
}

/** Reads one vector, and throws a `ValiError` if it has the wrong shape. */
export type Mapping = (vector: unknown) => Exchange[];

export function mapping<Schema extends v.GenericSchema>(
  schema: Schema,
  map: (vector: v.InferOutput<Schema>) => Exchange[],
): Mapping {
  return (vector) => map(v.parse(schema, vector));
}

const memberAt = (value: unknown, ...path: string[]): unknown =>
  path.reduce((inner, name) => (isRecord(inner) ? inner[name] : undefined), value);

/** An error's message is free, so only its code is compared. */
export function withoutMessage(response: unknown): unknown {
  const code = memberAt(response, 'error', 'code');
  return code === undefined ? response : { error: { code } };
}

const text = v.string();
const integer = v.pipe(v.number(), v.integer());
const list = v.array(v.unknown());
const seat = v.picklist(['first', 'second']);

const legality = mapping(
  v.variant('legal', [
    v.object({ legal: v.literal(true), position: text, move: list, result: text, status: text }),
    v.object({ legal: v.literal(false), position: text, move: list }),
  ]),
  (vector) => {
    const request = { op: 'apply', position: vector.position, move: JSON.stringify(vector.move) };
    if (!vector.legal) return [{ request, expected: { error: { code: 'illegal' } }, view: withoutMessage }];
    const { result: position, status } = vector;
    const view = (response: unknown): unknown => ({
      position: memberAt(response, 'position'),
      status: memberAt(response, 'status'),
    });
    return [
      { request, expected: { position, status }, view },
      { request: { op: 'classify', position }, expected: { status } },
    ];
  },
);

const selection = mapping(
  v.object({
    boundary: integer,
    cap: integer,
    candidates: v.array(v.object({ id: text, createdAt: integer, legal: v.boolean() })),
    expected: v.object({ result: text, selected: v.nullable(text) }),
  }),
  ({ boundary, cap, candidates: given, expected }) => {
    const candidates = given.map(({ id, createdAt, legal }) => ({ id, created_at: createdAt, legal }));
    return [{ request: { op: 'select', boundary, cap, candidates }, expected }];
  },
);

const oneTiming = mapping(
  v.object({ anchor: integer, timing: integer, expectedElapsed: integer }),
  ({ anchor, timing, expectedElapsed }) => [
    { request: { op: 'elapsed', anchor, timing }, expected: { elapsed: expectedElapsed } },
  ],
);

const manyTimings = mapping(
  v.object({
    t0: integer,
    timings: list,
    expected: v.object({ first: list, second: list, anchor: integer, onMove: seat }),
  }),
  ({ t0, timings, expected: { onMove, ...charges } }) => [
    { request: { op: 'charges', start: t0, timings }, expected: { ...charges, on_move: onMove } },
  ],
);

const playerClock = v.pipe(
  v.object({ period: integer, pliesInPeriod: integer, remaining: integer }),
  v.transform(({ pliesInPeriod, ...rest }): PlayerClock => ({ ...rest, plies_in_period: pliesInPeriod })),
);

const clock = mapping(
  v.object({
    timeControl: list,
    clock: playerClock,
    elapsed: integer,
    expected: v.object({ kind: text, clock: v.optional(playerClock) }),
  }),
  ({ timeControl, expected, ...rest }) => [
    { request: { op: 'clock', time_control: timeControl, ...rest }, expected },
  ],
);

/** Ties between plies go by id, so the hex form of a name must sort as the name does. */
const idOf = (name: string): string => Buffer.from(name).toString('hex').padEnd(64, '0');
const nameOf = (id: unknown): string =>
  Buffer.from(typeof id === 'string' ? id : '', 'hex')
    .toString()
    .replace(/\0+$/, '');

const TIMESTAMPER = sha256Hex('timestamper');
const AN_HOUR = [[3600, null, null]];

function chainAndEnding(response: unknown): unknown {
  const chain = memberAt(response, 'chain');
  if (!Array.isArray(chain)) return response;
  const isOngoing = memberAt(response, 'end', 'ongoing') !== undefined;
  return {
    chain: chain.map((link) => nameOf(memberAt(link, 'id'))),
    status: isOngoing ? 'ongoing' : memberAt(response, 'end', 'terminal', 'verdict', 'status'),
  };
}

/** Each scenario is judged twice: by the plies' own times, and by a timestamper's. */
const scenario = mapping(
  v.pipe(
    v.object({
      position: text,
      t0: integer,
      cutoff: integer,
      timeControl: v.nullish(list, AN_HOUR),
      plies: v.array(
        v.object({
          id: v.pipe(text, v.maxBytes(32)),
          seat,
          step: integer,
          move: v.unknown(),
          timedAt: integer,
          draw: v.optional(v.boolean(), false),
        }),
      ),
      expectedChain: v.array(text),
      expectedTermination: v.nullable(v.object({ status: text })),
      invoker: v.optional(seat),
      expectedVerdict: v.optional(v.object({ status: text, result: v.unknown() })),
    }),
    v.check(
      ({ invoker, expectedVerdict }) => !invoker === !expectedVerdict,
      'invoker and expectedVerdict go together',
    ),
  ),
  ({ position, t0: start, cutoff, timeControl, invoker, ...vector }) => {
    const plies = vector.plies.map(({ id, seat, step, move, timedAt, draw }) => ({
      id: idOf(id),
      signer: PLAYERS[seat],
      session: SESSION,
      step,
      draw,
      content: JSON.stringify(move),
      created_at: timedAt,
    }));
    const attested = plies.map(({ id, created_at }) => ({
      id: sha256Hex(id),
      signer: TIMESTAMPER,
      attests: id,
      created_at,
    }));
    const expected = { chain: vector.expectedChain, status: vector.expectedTermination?.status ?? 'ongoing' };
    return [null, TIMESTAMPER].flatMap((timestamper) => {
      const session = { id: SESSION, ...PLAYERS, timestamper, position, start, time_control: timeControl };
      const record = { session, plies, attestations: timestamper ? attested : [], cutoff };
      const state = { request: { op: 'natural_state', ...record }, expected, view: chainAndEnding };
      if (!invoker) return [state];
      return [
        state,
        { request: { op: 'verdict_at', ...record, invoker }, expected: { verdict: vector.expectedVerdict } },
      ];
    });
  },
);

/** By a file's `category`. */
export const CORPUS: ReadonlyMap<string, Mapping> = new Map<string, Mapping>([
  ['legality', legality],
  ['selection', selection],
  ['time', (vector) => (memberAt(vector, 'timings') ? manyTimings : oneTiming)(vector)],
  ['clock', clock],
  ['scenario', scenario],
]);
