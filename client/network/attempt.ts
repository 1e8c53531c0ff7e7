// Failures as values, for work that is spread over several servers.

import { Failure } from '../../shared/failure.js';

/** Turns an expected failure into a value, so that one server's fault does not stop the work on others. */
export async function attempt<T>(work: Promise<T>): Promise<T | Failure> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof Failure) return error;
    throw error;
  }
}

export function failuresIn(outcomes: readonly unknown[]): Failure[] {
  return outcomes.filter((outcome) => outcome instanceof Failure);
}

/** One failure for several, and what follows from them. A definite "no" outranks "could not be reached". */
export function combineFailures(failures: readonly Failure[], consequence: string): Failure {
  const kind = failures.find((failure) => failure.kind !== 'unavailable')?.kind ?? 'unavailable';
  const reasons = new Set(failures.map((failure) => failure.message));
  return new Failure(kind, `${[...reasons].join('; ')}. ${consequence}`);
}
