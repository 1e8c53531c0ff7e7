// One interface for signing, whether the key is here or remote.

import type { EventTemplate, NostrEvent } from './event.js';
import { publicKeyOf, signEvent } from './signature.js';

/** Whoever signs for a key. It may be remote, so signing can take long, and can fail with a `Failure`. */
export interface Signatory {
  readonly pubkey: string;
  sign(template: EventTemplate): Promise<NostrEvent>;
}

export function keySignatory(secretKey: Uint8Array): Signatory {
  return { pubkey: publicKeyOf(secretKey), sign: async (template) => signEvent(template, secretKey) };
}
