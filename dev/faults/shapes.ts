// The faults that a test can ask for, and what each takes.

import * as v from 'valibot';
import { isRecord } from '../../shared/nostr/event.js';
import { parseFilter, type WireFilter } from '../../shared/nostr/filter.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { hex64, integerIn } from '../../shared/schemas.js';
import { checkMembers, choiceOf, demandUsage } from '../strict-members.js';

/**
 * `publish` is a client's EVENT and `query` its REQ or COUNT, before the relay sees them. `answer` is what
 * the relay then sends: OK, EVENT, EOSE and the rest. `download` and `upload` are requests for blobs.
 */
export type FaultTarget = 'publish' | 'query' | 'answer' | 'download' | 'upload';

/** Without `times`, a fault applies until it is removed. */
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

const MAX_DELAY_MS = 600_000;
const MAX_REASON_LENGTH = 1000;
const TARGETS: readonly FaultTarget[] = ['publish', 'query', 'answer', 'download', 'upload'];

export function faultTarget(fault: Fault): FaultTarget {
  if ('on' in fault && fault.on !== undefined) return fault.on;
  if (fault.type === 'drop' || fault.type === 'refuse') return 'publish';
  return fault.type.startsWith('blob-') ? 'download' : 'answer';
}

const ms = integerIn(0, MAX_DELAY_MS, `is a whole number from 0 to ${MAX_DELAY_MS}`);
const on = v.optional(choiceOf(...TARGETS));
const status = v.optional(integerIn(400, 599, 'is an HTTP status from 400 to 599'));
const times = v.optional(integerIn(1, undefined, 'is a whole number from 1'));
const reason = v.config(v.pipe(v.string(), v.maxLength(MAX_REASON_LENGTH)), {
  message: `is a text of at most ${MAX_REASON_LENGTH} characters`,
});
const filter = v.optional(
  v.custom(
    (value) => !(parseFilter(value) instanceof Refusal),
    ({ input }) => `is no filter: ${(parseFilter(input) as Refusal).reason}`,
  ),
);
const BLOB_MEMBERS: v.ObjectEntries = { sha256: v.optional(hex64), times };

const MEMBERS: Readonly<Record<Fault['type'], v.ObjectEntries>> = {
  delay: { ms, on, filter, times },
  drop: { on, filter, times },
  refuse: { reason, on, filter, status, times },
  'withhold-ok': { filter, times },
  'blob-missing': BLOB_MEMBERS,
  'blob-cut-short': BLOB_MEMBERS,
  'blob-corrupt': BLOB_MEMBERS,
};

export function parseFault(value: unknown): Fault {
  demandUsage(
    isRecord(value) && typeof value.type === 'string' && Object.hasOwn(MEMBERS, value.type),
    `a fault is an object whose type is one of ${Object.keys(MEMBERS).join(', ')}`,
  );
  const { type, ...members } = value;
  checkMembers(members, MEMBERS[type as Fault['type']], `a ${type} fault`);
  const fault = structuredClone(value) as Fault;
  const target = faultTarget(fault);
  const isOverHttp = target === 'download' || target === 'upload';
  demandUsage(fault.type !== 'refuse' || target !== 'answer', 'an answer cannot be refused, only a request');
  demandUsage(
    value.filter === undefined || (!isOverHttp && target !== 'query'),
    'a filter picks events, so it goes only with "on" of publish or answer',
  );
  demandUsage(value.status === undefined || isOverHttp, 'a status goes only with "on" of download or upload');
  return fault;
}
