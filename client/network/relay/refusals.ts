// Reads why a relay said no. NIP-01 gives prefixes for that, but relays leave them out, wrap them, or use a NOTICE.

import { Failure } from '../../../shared/failure.js';
import { printable } from '../../../shared/printable.js';

/** `page` is a `limit` that is too high, and `width` is too many filters, or too many values in one. */
export type Cause = 'duplicate' | 'login' | 'rate' | 'work' | 'page' | 'width' | 'clock' | 'policy' | 'fault';

/** The first that matches counts: the standard's plain prefixes, then wording, then its vague prefixes. */
const WORDINGS: readonly (readonly [Cause, RegExp])[] = [
  ['duplicate', /^duplicate:/],
  ['login', /^auth-required\b/],
  ['rate', /^rate-limited\b/],
  ['work', /^pow:/],
  ['login', /\b(un)?authenticat|\bnip-?42\b|\bauth (is )?required/],
  ['rate', /rate[ -]?limit|slow down|too (fast|quickly)|too many (concurrent|requests|subscriptions)/],
  ['page', /\b(max_?)?limit\b.*\b(too (high|large|big)|exceed|must be|at most)|max_?limit|too many results/],
  [
    'width',
    /too many (filters|kinds|ids|authors|tags?|values|things)|number of filters|filter.* too (large|big)/,
  ],
  ['clock', /created_at|timestamp|in the future|too (old|early|late)/],
  ['policy', /^(blocked|restricted|unsupported):|not (allowed|permitted|supported|accepted)/],
  ['fault', /^(error|unavailable):/],
];

export function causeOf(refusal: string): Cause | undefined {
  // strfry puts "ERROR: " before every reason, prefixed or not.
  const text = refusal
    .slice(0, 1000)
    .replace(/^ERROR: /, '')
    .trim()
    .toLowerCase();
  return WORDINGS.find(([, wording]) => wording.test(text))?.[0];
}

/** Whether a NOTICE refuses a request, as it does on relays from before CLOSED. */
export function isRefusal(notice: string): boolean {
  const cause = causeOf(notice);
  const isAboutRequests = cause === 'login' || cause === 'rate' || cause === 'page' || cause === 'width';
  return isAboutRequests || /^(subscription rejected|error: bad req)/i.test(notice);
}

/** Stands for a refusal when the first request on a socket may have been lost. */
export const UNHEARD = 'no answer to the first request';

/** The relay refused a REQ. */
export class ClosedFailure extends Failure {
  constructor(
    relay: string,
    readonly reason: string,
  ) {
    super('unavailable', `${printable(relay)} refused the query: ${printable(reason) || 'no reason given'}`);
  }
}

export function isRefusedFor(cause: Cause, error: unknown): error is ClosedFailure {
  return error instanceof ClosedFailure && causeOf(error.reason) === cause;
}
