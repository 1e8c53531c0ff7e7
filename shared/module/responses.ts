// The shape that each of a module's responses must have. Most are strict, so that an answer cannot be two things.

import * as v from 'valibot';
import { isRecord } from '../nostr/event.js';
import { printable } from '../printable.js';
import { count, hex64 } from '../schemas.js';
import { NO_VERDICT_REASONS, type Operation, type ResponseOf } from './abi.js';
import { NoAnswer } from './errors.js';

const text = v.string();
const status = v.pipe(v.string(), v.regex(/^[a-z]{1,32}$/));
const scores = v.pipe(
  v.strictObject({ first: count, second: count }),
  v.check(({ first, second }) => first + second === 100),
);
const verdict = v.strictObject({ result: scores, status });
const noVerdict = v.strictObject({ no_verdict: v.picklist(NO_VERDICT_REASONS) });
const clock = v.strictObject({ period: count, plies_in_period: count, remaining: count });
const clocks = v.strictObject({ first: clock, second: clock });

/** Clients rely on the first four members. The others are for people, so a module may leave them out. */
const DESCRIPTION = v.looseObject({
  abi: text,
  game: text,
  max_step: count,
  positions: v.pipe(v.custom(isRecord), v.record(text, text)),
  kernel: v.fallback(text, ''),
  parameters: v.fallback(v.custom(isRecord), () => ({})),
  variants: v.fallback(v.custom(isRecord), () => ({})),
});

const RESPONSES: Readonly<Record<Operation, v.GenericSchema>> = {
  describe: DESCRIPTION,
  legal_moves: v.strictObject({ moves: v.array(text) }),
  apply: v.strictObject({ irreversible: v.boolean(), position: text, status }),
  classify: v.strictObject({ status }),
  natural_state: v.strictObject({
    chain: v.array(v.strictObject({ at: count, id: hex64 })),
    end: v.union([
      v.strictObject({ terminal: v.strictObject({ at: count, verdict }) }),
      v.strictObject({
        ongoing: v.strictObject({ anchor: count, clocks, half_move: count, position: text }),
      }),
    ]),
  }),
  verdict_at: v.union([v.strictObject({ verdict }), noVerdict]),
  check: v.union([
    v.strictObject({ conforming: verdict }),
    v.strictObject({ wrong: v.strictObject({ claimed: verdict, expected: verdict }) }),
    noVerdict,
  ]),
  select_conclusion: v.strictObject({
    canonical: v.union([v.null(), v.strictObject({ cutoff: count, id: hex64, verdict })]),
  }),
  clock: v.union([
    v.strictObject({ kind: v.literal('flagged') }),
    v.strictObject({ kind: v.literal('continued'), clock }),
  ]),
};

const ERROR = v.strictObject({ error: v.object({ code: text, message: text }) });

/** Throws `NoAnswer`, which names the member at fault. */
export function responseTo<Op extends Operation>(op: Op, value: unknown): ResponseOf<Op> {
  const { success, output, issues } = v.safeParse(RESPONSES[op], value, { abortEarly: true });
  if (success) return output as ResponseOf<Op>;
  const [issue] = issues;
  const member = printable(v.getDotPath(issue) ?? '', 80);
  const fault =
    issue.expected === 'never'
      ? 'is not expected'
      : issue.input === undefined
        ? 'is missing'
        : `cannot be ${printable(issue.received, 80)}`;
  throw new NoAnswer(`its response to ${op} has the wrong shape${member && `: ${member} ${fault}`}`);
}

export function isErrorResponse(value: unknown): value is { error: { code: string; message: string } } {
  return v.is(ERROR, value);
}
