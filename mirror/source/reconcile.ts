// Finds by NIP-77 which events a relay holds that we do not.

import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { attempt } from '../../client/network/attempt.js';
import type { RelayClient } from '../../client/network/relay/client.js';
import type { Frame } from '../../client/network/relay/socket.js';
import { Failure } from '../../shared/failure.js';
import { answerAsClient, type Difference } from '../../shared/negentropy/negentropy.js';
import type { NegentropySet } from '../../shared/negentropy/set.js';
import { FINGERPRINT_BYTES, MalformedMessage } from '../../shared/negentropy/wire.js';
import type { WireFilter } from '../../shared/nostr/filter.js';

/** Twice this in hex, which fits the 64 KiB frame of the strictest relays. */
const MAX_MESSAGE_BYTES = 30_000;
/** Bounds on what a relay can make us do; beyond them the caller pages instead. */
const MAX_ROUNDS = 4096;
const MAX_NEEDED_IDS = 2_000_000;
const MAX_TOTAL_MS = 10 * 60_000;
/** A relay without NIP-77 may not answer at all. */
const OPENING_TIMEOUT_MS = 5_000;

/** One fingerprint for all time, which no set has. So the relay gathers its set while we gather ours. */
const OPENING: string = `61000001${'00'.repeat(FINGERPRINT_BYTES)}`;

const toHex = (bytes: Uint8Array): string => Buffer.from(bytes).toString('hex');

/**
 * The client's side of NIP-77. `declined` is about this filter; `unsupported` says not to ask this relay again.
 * A lost connection gives `unsupported` too, and fails the caller's next request.
 */
export async function reconcile(
  relay: RelayClient,
  filter: WireFilter,
  set: Promise<NegentropySet>,
  openingTimeoutMs: number = OPENING_TIMEOUT_MS,
): Promise<Difference | 'declined' | 'unsupported'> {
  const id = randomUUID();
  const difference: Difference = { have: new Set(), need: new Set() };
  const endsAtMs = performance.now() + MAX_TOTAL_MS;
  const isAnswer = ([type, about]: Frame): boolean => about === id || type === 'NOTICE';
  const opening = ['NEG-OPEN', id, filter, OPENING];
  let answer = await attempt(relay.exchange(opening, isAnswer, openingTimeoutMs));
  if (answer instanceof Failure || answer[0] === 'NOTICE') return 'unsupported';
  try {
    for (let round = 0; round < MAX_ROUNDS && performance.now() < endsAtMs; round++) {
      if (answer instanceof Failure) return 'unsupported';
      const [type, , hex] = answer;
      if (type !== 'NEG-MSG' || typeof hex !== 'string') return 'declined';
      const message = Buffer.from(hex, 'hex');
      // Decoding stops at the first bad digit, and a shortened message would read as "the rest agrees".
      if (message.length * 2 !== hex.length) return 'unsupported';
      const next = await answerAsClient(await set, message, difference, {
        maxBytes: MAX_MESSAGE_BYTES,
        pause: nextTurn,
      });
      if (difference.need.size > MAX_NEEDED_IDS) return 'declined';
      if (!next) return difference;
      answer = await attempt(relay.exchange(['NEG-MSG', id, toHex(next)], isAnswer));
    }
    return 'unsupported';
  } catch (error) {
    if (error instanceof MalformedMessage) return 'unsupported';
    throw error;
  } finally {
    relay.send(['NEG-CLOSE', id]);
  }
}
