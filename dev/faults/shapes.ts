import { Failure } from '../../shared/failure.js';
import { isHex64 } from '../../shared/hex.js';
import { isIntegerUpTo, isRecord } from '../../shared/nostr/event.js';
import { parseFilter, type WireFilter } from '../../shared/nostr/filter.js';
import { Refusal } from '../../shared/nostr/refusal.js';

/**
 * `publish` is a client's EVENT and `query` its REQ or COUNT, before the relay sees them. `answer` is what
 * the relay then sends: OK, EVENT, EOSE and the rest. `download` and `upload` are requests for blobs.
 */
export type FaultTarget = 'publish' | 'query' | 'answer' | 'download' | 'upload';

/** Without `times`, a fault strikes until it is removed. */
export type Fault = { times?: number } & (
  | { type: 'delay'; ms: number; on?: FaultTarget; filter?: WireFilter }
  | { type: 'drop'; on?: FaultTarget; filter?: WireFilter }
  | {
      type: 'refuse';
      reason: string;
      on?: Exclude<FaultTarget, 'answer'>;
      filter?: WireFilter;
      status?: number;
    }
  | { type: 'withhold-ok'; filter?: WireFilter }
  | { type: 'blob-missing' | 'blob-cut-short' | 'blob-corrupt'; sha256?: string }
);

export const MAX_DELAY_MS = 600_000;
const MAX_REASON_LENGTH = 1000;
const TARGETS: readonly FaultTarget[] = ['publish', 'query', 'answer', 'download', 'upload'];

interface Shape {
  target: FaultTarget;
  required: readonly string[];
  optional: readonly string[];
}

const BLOB_SHAPE: Shape = { target: 'download', required: [], optional: ['sha256'] };
const SHAPES: Readonly<Record<Fault['type'], Shape>> = {
  delay: { target: 'answer', required: ['ms'], optional: ['on', 'filter'] },
  drop: { target: 'publish', required: [], optional: ['on', 'filter'] },
  refuse: { target: 'publish', required: ['reason'], optional: ['on', 'filter', 'status'] },
  'withhold-ok': { target: 'answer', required: [], optional: ['filter'] },
  'blob-missing': BLOB_SHAPE,
  'blob-cut-short': BLOB_SHAPE,
  'blob-corrupt': BLOB_SHAPE,
};

export function targetOf(fault: Fault): FaultTarget {
  return ('on' in fault ? fault.on : undefined) ?? SHAPES[fault.type].target;
}

/** Each says what is wrong with a member's value, if anything is. */
const MEMBER_CHECKS: Readonly<Record<string, (value: unknown) => string | false>> = {
  times: (value) =>
    (!isIntegerUpTo(value, Number.MAX_SAFE_INTEGER) || value === 0) && 'is a whole number from 1',
  ms: (value) => !isIntegerUpTo(value, MAX_DELAY_MS) && `is a whole number from 0 to ${MAX_DELAY_MS}`,
  on: (value) => !TARGETS.includes(value as FaultTarget) && `is one of ${TARGETS.join(', ')}`,
  reason: (value) =>
    (typeof value !== 'string' || value.length > MAX_REASON_LENGTH) &&
    `is a text of at most ${MAX_REASON_LENGTH} characters`,
  status: (value) => (!isIntegerUpTo(value, 599) || value < 400) && 'is an HTTP status from 400 to 599',
  sha256: (value) => !isHex64(value) && 'is 64 lowercase hex characters',
  filter: (value) => {
    const filter = parseFilter(value);
    return filter instanceof Refusal && `is no filter: ${filter.reason}`;
  },
};

function demand(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Failure('usage', message);
}

/** Strict, since a fault that never strikes lets a test pass for the wrong reason. */
export function parseFault(value: unknown): Fault {
  demand(
    isRecord(value) && typeof value.type === 'string' && Object.hasOwn(SHAPES, value.type),
    `a fault is an object whose type is one of ${Object.keys(SHAPES).join(', ')}`,
  );
  const { required, optional } = SHAPES[value.type as Fault['type']];
  const members = [...required, ...optional, 'times'];
  for (const name of new Set([...Object.keys(value), ...required])) {
    if (name === 'type' || (value[name] === undefined && !required.includes(name))) continue;
    const shown = JSON.stringify(name.slice(0, 32));
    demand(members.includes(name), `a ${value.type} fault takes ${members.join(', ')}, and no ${shown}`);
    const problem = MEMBER_CHECKS[name]?.(value[name]);
    demand(!problem, `${shown} of a ${value.type} fault ${problem}`);
  }
  const fault = structuredClone(value) as Fault;
  const target = targetOf(fault);
  const isOverHttp = target === 'download' || target === 'upload';
  demand(fault.type !== 'refuse' || target !== 'answer', 'an answer cannot be refused, only a request');
  demand(
    value.filter === undefined || (!isOverHttp && target !== 'query'),
    'a filter picks events, so it goes only with "on" of publish or answer',
  );
  demand(value.status === undefined || isOverHttp, 'a status goes only with "on" of download or upload');
  return fault;
}
