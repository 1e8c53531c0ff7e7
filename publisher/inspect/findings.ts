// Collects the outcome of each check. A check that is made many times keeps its first failure.

import { MAX_DEPTH } from '../../games/files/json-values.js';
import { Failure } from '../../shared/failure.js';
import type { Description } from '../../shared/module/abi.js';
import { ModuleError, NoAnswer, OutsideProfile } from '../../shared/module/errors.js';
import { printable } from '../../shared/printable.js';
import type { Check, CheckOutcome } from './report.js';

/** In the order of the report, with what it means that each has passed. */
const CHECKS = {
  profile: 'it keeps the profile, and names its ABI',
  describe: 'it has the members that clients rely on',
  moves: 'legal_moves and apply agree',
  status: 'apply and classify agree',
  sessions: 'natural_state follows the moves, in whatever order the plies come',
  clocks: 'clock and natural_state agree',
  verdicts: 'verdict_at, check and select_conclusion agree',
  vectors: 'every vector has its expected response',
  form: 'every response is compact JSON with sorted keys',
  repeat: 'a request that is made again gets the same response',
  engines: 'V8 and polywasm give the same bytes',
};
export type InspectionCheck = keyof typeof CHECKS;

const MAX_REQUEST_SHOWN = 2000;
/** A time limit, a memory bound or a small stack are ours. A trap or a malformed answer is the module's own. */
const OWN_FAULT = /^(it trapped(?!.*call stack)|\w+ returned |its response to )/;

export function demandOfModule(holds: boolean, otherwise: () => string): asserts holds {
  if (!holds) throw new Failure('failed', otherwise());
}

export function show(value: unknown, maxLength: number = 200): string {
  return value === undefined ? 'nothing' : printable(JSON.stringify(value), maxLength);
}

/** For a failure of a request that the module must answer. */
export function outcomeOf(failure: Failure): CheckOutcome {
  if (failure instanceof NoAnswer) {
    return failure instanceof OutsideProfile || OWN_FAULT.test(failure.reason) ? 'failed' : 'unknown';
  }
  return failure instanceof ModuleError || failure.kind === 'failed' ? 'failed' : 'unknown';
}

export function worstOf(outcomes: readonly CheckOutcome[]): CheckOutcome {
  return outcomes.includes('failed') ? 'failed' : outcomes.includes('unknown') ? 'unknown' : 'passed';
}

export class Findings {
  /** The request that the module was last sent. */
  request?: string;
  /** Once a limit has stopped the module, more requests would only take as long again. */
  isStopped: boolean = false;
  private readonly checks = new Map<InspectionCheck, Check>();

  pass(name: InspectionCheck, detail: string = CHECKS[name]): void {
    if ((this.checks.get(name)?.outcome ?? 'passed') === 'passed') {
      this.checks.set(name, { name, outcome: 'passed', detail });
    }
  }

  note(name: InspectionCheck, outcome: CheckOutcome, detail: string, request?: string): void {
    const earlier = this.checks.get(name)?.outcome ?? 'passed';
    if (earlier === 'failed' || earlier === outcome) return;
    const isShown = request !== undefined && request.length <= MAX_REQUEST_SHOWN;
    this.checks.set(name, { name, outcome, detail, ...(isShown && { request }) });
  }

  /** Makes a check once more, unless it has failed before. Undefined unless it passes. */
  async run<T>(name: InspectionCheck, work: () => Promise<T>, where?: string): Promise<T | undefined> {
    if (this.isStopped || this.checks.get(name)?.outcome === 'failed') return undefined;
    try {
      const result = await work();
      this.pass(name);
      return result;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      const outcome = outcomeOf(error);
      const reason = error instanceof OutsideProfile ? error.breach : error.message;
      this.note(name, outcome, where ? `${reason} (${where})` : reason, this.request);
      this.isStopped = outcome === 'unknown';
      return undefined;
    }
  }

  /** The checks that were made. One is left out only after another has not passed, or if nothing called for it. */
  list(): Check[] {
    return (Object.keys(CHECKS) as InspectionCheck[]).flatMap((name) => this.checks.get(name) ?? []);
  }
}

export function isTooDeep(value: unknown, depth: number = MAX_DEPTH): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((inner) => isTooDeep(inner, depth - 1));
}

export function withinDepth(description: Description): Description {
  if (!isTooDeep(description)) return description;
  throw new Failure('unavailable', `a response to describe is nested over ${MAX_DEPTH} levels deep`);
}
