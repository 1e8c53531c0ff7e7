// What a publication is given: its terms, and the parts of its connection.

import type { NostrEvent } from '../../../shared/nostr/event.js';
import type { IsSigned } from '../relay/follow.js';
import type { RelayLink } from '../relay/link.js';
import type { Signer } from './api.js';
import type { Pacer } from './pacer.js';
import type { RelayTerms } from './relay-terms.js';

export interface Sending {
  /** The stamps with which the event has its effect. */
  notBefore?: number;
  notAfter?: number;
  /** A game waits for it, so it may use the rate's reserve. A `move` is also tried until the relay says that it is late. */
  urgency?: 'move' | 'game';
}

export interface Channel {
  link: RelayLink;
  terms: RelayTerms;
  pacer: Pacer;
  /** The seconds from stamp to answer that a signer's last event took, if that was too long for the usual stamp. */
  delays: WeakMap<Signer, number>;
  isSigned: IsSigned;
  find(id: string): Promise<NostrEvent | undefined>;
}
