// Mining and signing, with nothing of Node.

import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils.js';
import { Failure } from '../../../shared/failure.js';
import { eventId, type NostrEvent, parseEvent, type UnsignedEvent } from '../../../shared/nostr/event.js';
import { parseSecretKey } from '../../../shared/nostr/identifiers.js';
import { leadingZeroBits, nonceFrame } from '../../../shared/nostr/proof-of-work.js';
import { Refusal } from '../../../shared/nostr/refusal.js';
import { checkAuthenticity, publicKeyOf, signEvent } from '../../../shared/nostr/signature.js';
import type { IsSigned } from '../relay/follow.js';
import type { Signer } from './api.js';

/** Some seconds of work. With more, no stamp would reach a timing relay in time. */
const MAX_BITS = 20;
const HASHES_BETWEEN_PAUSES = 8_192;

/** A signer for a secret key, given as bytes, hex or `nsec`. */
export function keySigner(secretKey: Uint8Array | string): Signer {
  const key = parseSecretKey(secretKey instanceof Uint8Array ? bytesToHex(secretKey) : String(secretKey));
  const pubkey = publicKeyOf(key);
  return { getPublicKey: () => pubkey, signEvent: (template) => signEvent(template, key) };
}

/** Gives way to other work. A hidden tab slows its timers to one a second or fewer, but not its messages. */
function pause(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  return new Promise<void>((resolve) => {
    Object.assign(port1, { onmessage: () => resolve() });
    port2.postMessage(0);
  }).finally(() => port1.close());
}

export async function withWork(
  event: UnsignedEvent,
  bits: number,
  isGivenUp: () => boolean,
): Promise<UnsignedEvent> {
  if (bits > MAX_BITS) {
    throw new Failure(
      'failed',
      `the relay asks for ${bits} bits of work, and a client mines up to ${MAX_BITS}`,
    );
  }
  const { before, after, withNonce } = nonceFrame(event, bits);
  const begun = sha256.create().update(utf8ToBytes(before));
  const [hash, end, id] = [sha256.create(), utf8ToBytes(after), new Uint8Array(32)];
  for (let nonce = 0; ; nonce++) {
    begun
      ._cloneInto(hash)
      .update(utf8ToBytes(`${nonce}`))
      .update(end)
      .digestInto(id);
    if (leadingZeroBits(bytesToHex(id.subarray(0, 3))) >= bits) return withNonce(nonce);
    if ((nonce + 1) % HASHES_BETWEEN_PAUSES !== 0) continue;
    await pause();
    if (isGivenUp()) throw new Failure('unavailable', 'the connection was closed');
  }
}

/** A signer that changes the event, or has switched accounts, would spoil the work or the game. */
export async function signedBy(
  signer: Signer,
  unsigned: UnsignedEvent,
  isSigned: IsSigned,
): Promise<NostrEvent> {
  const { kind, created_at, tags, content } = structuredClone(unsigned);
  const event = parseEvent(await signer.signEvent({ kind, created_at, tags, content }));
  if (event instanceof Refusal) throw new Failure('usage', `the signer gave no valid event: ${event.reason}`);
  if (event.id !== eventId(unsigned) || (await checkAuthenticity(event, isSigned))) {
    throw new Failure('usage', 'the signer changed the event, or did not sign it with its own key');
  }
  return event;
}
