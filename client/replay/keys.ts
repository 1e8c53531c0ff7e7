// Which keys count when a replay checks a game's receipts.

import { Failure } from '../../shared/failure.js';
import { isHex64 } from '../../shared/hex.js';
import { parsePublicKey } from '../../shared/nostr/identifiers.js';
import { timingRelayOf } from '../../shared/receipt/selection.js';
import type { TrustedKeys } from '../../shared/receipt/vouching.js';
import { namesRelay, parseServerUrl } from '../../shared/server-url.js';
import type { SessionEvents } from '../../shared/session/events.js';
import { readInformation } from '../network/relay-information.js';
import { relaysToAsk } from '../network/relay-list.js';
import type { VerifyOptions } from '../verify/check.js';

/** `source` is the relay that the events came from, if they came from one. */
export type KeysFor = (events: SessionEvents, source?: string) => Promise<TrustedKeys>;

/** A session names its own timing relay, so that is asked only if the reader has chosen it too. Each is asked once. */
export function trustedKeys(options: Omit<VerifyOptions, 'id'> & { witnesses?: readonly string[] }): KeysFor {
  const { witnesses, relays = [], allowPrivate, signal } = options;
  if (witnesses?.length === 0) throw new Failure('usage', 'name at least one witness, or leave the list out');
  const named = witnesses?.map(parsePublicKey);
  const announced = new Map<string, Promise<Record<string, unknown> | undefined>>();
  return async (events, source) => {
    const url = [source ?? [], relays].flat().find((one) => namesRelay(one)(timingRelayOf(events.session)));
    if (named || url === undefined || events.evidence.receipts.length === 0) return { named };
    if (!announced.has(url)) {
      const guard = { named: relaysToAsk(relays, []).named, allowPrivate };
      announced.set(url, readInformation(parseServerUrl(url), { ...guard, signal }));
    }
    const self = (await announced.get(url))?.self;
    return isHex64(self) ? { relay: self } : {};
  };
}
