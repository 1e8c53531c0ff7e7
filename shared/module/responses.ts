// The shape that each of a module's responses must have.

import { isHex64 } from '../hex.js';
import { isIntegerUpTo, isRecord } from '../nostr/event.js';
import { NO_VERDICT_REASONS, type Operation, type ResponseOf } from './abi.js';

type Shape = (value: unknown) => boolean;

const text: Shape = (value) => typeof value === 'string';
const whole: Shape = (value) => isIntegerUpTo(value, Number.MAX_SAFE_INTEGER);
const status: Shape = (value) => typeof value === 'string' && /^[a-z]{1,32}$/.test(value);

function oneOf(...values: readonly unknown[]): Shape {
  return (value) => values.includes(value);
}

function either(...shapes: Shape[]): Shape {
  return (value) => shapes.some((shape) => shape(value));
}

function listOf(item: Shape): Shape {
  return (value) => Array.isArray(value) && value.every((element) => item(element));
}

function having(members: Record<string, Shape>): Shape {
  return (value) => isRecord(value) && Object.entries(members).every(([name, shape]) => shape(value[name]));
}

/** No further member, so that an answer cannot be two things at once. */
function exactly(members: Record<string, Shape>): Shape {
  const hasMembers = having(members);
  return (value) => hasMembers(value) && Object.keys(value as object).length === Object.keys(members).length;
}

const scores: Shape = (value) =>
  exactly({ first: whole, second: whole })(value) &&
  Object.values(value as Record<string, number>).reduce((sum, score) => sum + score) === 100;
const verdict = exactly({ result: scores, status });
const noVerdict = exactly({ no_verdict: oneOf(...NO_VERDICT_REASONS) });
const clock = exactly({ period: whole, plies_in_period: whole, remaining: whole });
const clocks = exactly({ first: clock, second: clock });

const RESPONSES: Readonly<Record<Operation, Shape>> = {
  describe: having({
    abi: text,
    game: text,
    kernel: text,
    max_step: whole,
    parameters: isRecord,
    variants: isRecord,
    positions: (value) => isRecord(value) && Object.values(value).every(text),
  }),
  legal_moves: exactly({ moves: listOf(text) }),
  apply: exactly({ irreversible: oneOf(true, false), position: text, status }),
  classify: exactly({ status }),
  natural_state: exactly({
    chain: listOf(exactly({ at: whole, id: isHex64 })),
    end: either(
      exactly({ terminal: exactly({ at: whole, verdict }) }),
      exactly({ ongoing: exactly({ anchor: whole, clocks, half_move: whole, position: text }) }),
    ),
  }),
  verdict_at: either(exactly({ verdict }), noVerdict),
  check: either(
    exactly({ conforming: verdict }),
    exactly({ wrong: exactly({ claimed: verdict, expected: verdict }) }),
    noVerdict,
  ),
  select_conclusion: exactly({
    canonical: either(oneOf(null), exactly({ cutoff: whole, id: isHex64, verdict })),
  }),
  clock: either(exactly({ kind: oneOf('flagged') }), exactly({ kind: oneOf('continued'), clock })),
};

export function isResponseTo<Op extends Operation>(op: Op, value: unknown): value is ResponseOf<Op> {
  return RESPONSES[op](value);
}

export function isErrorResponse(value: unknown): value is { error: { code: string; message: string } } {
  return exactly({ error: having({ code: text, message: text }) })(value);
}
