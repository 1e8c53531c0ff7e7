// Turns whatever stopped a request into a status and a reason that the client may see.

import { messageOf } from '../../shared/failure.js';
import type { Logger } from '../../shared/logger.js';
import type { RefusalCode } from '../../shared/nostr/refusal.js';
import { BlobFailure, type BlobProblem } from '../store/failure.js';

/** Ends a request with that status. The message goes to the client, in `X-Reason` and as the body. */
export class HttpRefusal extends Error {
  constructor(
    readonly status: number,
    reason: string,
    readonly headers: Readonly<Record<string, string>> = {},
    readonly code?: RefusalCode,
  ) {
    super(reason);
  }
}

export const RETRY_SOON: Readonly<Record<string, string>> = { 'Retry-After': '5' };

export function withheld(): HttpRefusal {
  return new HttpRefusal(451, 'the operator withholds this blob for legal reasons');
}

const STATUSES: Readonly<Record<BlobProblem, number>> = {
  'wrong-digest': 409,
  'too-large': 413,
  'not-a-module': 415,
  damaged: 503,
  busy: 503,
  away: 503,
  quota: 507,
  'disk-full': 507,
};

/** Logs what is the operator's to mend. The words of a fault can hold paths, so the client gets others. */
export function refusalFor(error: unknown, logger: Logger): HttpRefusal {
  if (error instanceof HttpRefusal) return error;
  if (!(error instanceof BlobFailure)) {
    logger('error', 'blob request failed', { error: messageOf(error) });
    return new HttpRefusal(500, 'the server failed; its log says why');
  }
  const status = STATUSES[error.problem];
  if (status >= 500) {
    const level = error.problem === 'quota' ? 'warn' : 'error';
    logger(level, 'blob store refused a request', { problem: error.problem, error: error.message });
  }
  const reason =
    error.problem === 'away' ? 'the blob store is unavailable; try again shortly' : error.message;
  return new HttpRefusal(status, reason, status === 503 ? RETRY_SOON : {});
}
