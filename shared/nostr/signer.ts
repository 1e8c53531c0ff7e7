import type { EventTemplate, NostrEvent } from './event.js';
import { publicKeyOf, signEvent } from './signature.js';

/** Whoever signs for a key. It may be remote, so signing can take long, and can fail with a `Failure`. */
export interface Signer {
  readonly pubkey: string;
  sign(template: EventTemplate): Promise<NostrEvent>;
}

export function keySigner(secretKey: Uint8Array): Signer {
  return { pubkey: publicKeyOf(secretKey), sign: async (template) => signEvent(template, secretKey) };
}
