/** The machine-readable prefixes of NIP-01 and NIP-42 that we send. */
export type RefusalPrefix =
  'invalid' | 'pow' | 'blocked' | 'rate-limited' | 'restricted' | 'auth-required' | 'unsupported' | 'error';

/** A "no" that the sender can act on. Refusals are returned; faults are thrown. */
export class Refusal {
  constructor(
    readonly prefix: RefusalPrefix,
    readonly reason: string,
  ) {}

  /** The text on the wire. */
  toString(): string {
    return `${this.prefix}: ${this.reason}`;
  }
}

export function invalid(reason: string): Refusal {
  return new Refusal('invalid', reason);
}
