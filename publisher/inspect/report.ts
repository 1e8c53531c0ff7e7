// What `inspect` finds. As JSON it is the report that `publish` keeps beside the module.

import * as v from 'valibot';
import { Failure } from '../../shared/failure.js';
import { parseJson } from '../../shared/json.js';
import type { Description } from '../../shared/module/abi.js';
import { hex64 } from '../../shared/schemas.js';

export const REPORT_FORMAT = 'rulekeep.inspection/1';
/** Twice the largest `describe`, which a report holds. */
export const MAX_REPORT_BYTES = 8 * 1024 * 1024;

export const OUTCOMES = ['passed', 'failed', 'unknown'] as const;
/** `failed` rests on the module's own answers. What a limit or an engine could cause is `unknown`. */
export type CheckOutcome = (typeof OUTCOMES)[number];

export interface Check {
  name: string;
  outcome: CheckOutcome;
  /** For people; the wording may change. */
  detail: string;
  /** The first request that showed it, unless that is long. */
  request?: string;
}

export interface VectorFileResult {
  name: string;
  digest: string;
  vectors: number;
  passed: number;
  /** The first few. */
  failures: { id: string; detail: string }[];
}

/** It holds no time and no path, so the same inspection gives the same bytes. */
export interface Report {
  format: typeof REPORT_FORMAT;
  status: CheckOutcome;
  digest: string;
  size: number;
  description?: Description;
  engines: string[];
  seed: string;
  games: number;
  plies: number;
  checks: Check[];
  vectors: VectorFileResult[];
}

const HEAD = v.object({ format: v.literal(REPORT_FORMAT), status: v.picklist(OUTCOMES), digest: hex64 });

/** Gives the status of a report on the module with this digest, and refuses any other text. */
export function statusOfReport(text: string, digest: string): CheckOutcome {
  const report = parseJson(text);
  if (!v.is(HEAD, report)) {
    throw new Failure('usage', '--report takes a file that "rulekeep inspect --report" wrote');
  }
  if (report.digest === digest) return report.status;
  throw new Failure('failed', `the report is of the module ${report.digest}, and this is ${digest}`);
}
