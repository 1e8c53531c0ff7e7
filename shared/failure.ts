// The error that a user is meant to read, and the kinds that a script can tell apart.

/** What a failure means to a script: a check failed, the call was wrong, or nothing could be checked. */
export type FailureKind = 'failed' | 'usage' | 'unavailable';

export const EXIT_CODES: Readonly<Record<FailureKind, number>> = { failed: 1, usage: 2, unavailable: 3 };

/** An expected failure, whose message is one complete line for the user. */
export class Failure extends Error {
  override readonly name: string = 'Failure';

  constructor(
    readonly kind: FailureKind,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function messageOf(error: unknown): string {
  // A refused connection to a name with two addresses arrives as an AggregateError with no message.
  if (error instanceof AggregateError && error.message === '') return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** For what opens a store: a `Failure` names its cause already, and any other error is told behind `attempt`. */
export function unavailable(attempt: string, cause: unknown): Failure {
  return cause instanceof Failure
    ? cause
    : new Failure('unavailable', `${attempt}: ${messageOf(cause)}`, { cause });
}

/** The system's name for an error, such as `ENOSPC`. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === 'string' ? code : undefined;
}

/** Every store and backup carries a format version, and one from a later release is never read. */
export function refuseNewerFormat(what: string, found: number, known: number): void {
  if (!(found > known)) return;
  const formats = `has format ${found}, and this rulekeep reads up to ${known}`;
  throw new Failure('unavailable', `${what} ${formats}; upgrade rulekeep`);
}
