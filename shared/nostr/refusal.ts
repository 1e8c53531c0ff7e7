// Says no to a client, with the prefix of NIP-01 and a code that `dev` can explain.

/** The machine-readable prefixes of NIP-01 and NIP-42 that we send. */
export type RefusalPrefix =
  'invalid' | 'pow' | 'blocked' | 'rate-limited' | 'restricted' | 'auth-required' | 'unsupported' | 'error';

/** Names a cause that our own code acts on, so that it never has to read a reason. It is not sent. */
export type RefusalCode =
  // The form of a message
  | 'malformed-message'
  | 'malformed-filter'
  | 'malformed-hex'
  | 'malformed-time'
  | 'malformed-tags'
  | 'malformed-rule-system'
  | 'too-large'
  // What an event must prove
  | 'unsigned'
  | 'wrong-id'
  | 'wrong-signature'
  | 'too-little-work'
  | 'out-of-window'
  // Why an event is not kept
  | 'sealed'
  | 'superseded'
  | 'deleted'
  | 'expired'
  | 'ephemeral'
  // Logins and tokens
  | 'login-needed'
  | 'wrong-challenge'
  | 'wrong-relay'
  | 'stale-token'
  | 'bad-token'
  // The rest
  | 'signer-rate'
  | 'too-many-subscriptions'
  | 'no-such-blob';

/** A "no" that the sender can act on. Refusals are returned; faults are thrown. */
export class Refusal {
  constructor(
    readonly prefix: RefusalPrefix,
    readonly reason: string,
    readonly code?: RefusalCode,
  ) {}

  /** The text on the wire. */
  toString(): string {
    return `${this.prefix}: ${this.reason}`;
  }
}

export function invalid(reason: string, code?: RefusalCode): Refusal {
  return new Refusal('invalid', reason, code);
}
