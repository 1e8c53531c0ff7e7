// Measures and checks the work in an event's id (NIP-13).

import { type NostrEvent, serializeForId, tagsNamed, type UnsignedEvent } from './event.js';
import { Refusal } from './refusal.js';

export const DEFAULT_MIN_POW_BITS = 10;

/** The work that an id shows (NIP-13). */
export function leadingZeroBits(id: string): number {
  let digits = 0;
  while (id[digits] === '0') digits++;
  if (digits === id.length) return digits * 4;
  return digits * 4 + Math.clz32(Number.parseInt(id.charAt(digits), 16)) - 28;
}

/** The target in the third item of the first `nonce` tag. Sashité's client allows a plus and leading zeros. */
export function committedTarget(event: Pick<NostrEvent, 'tags'>): number | undefined {
  const target = tagsNamed(event, 'nonce')[0]?.[2];
  return target !== undefined && /^\+?0*\d{1,9}$/.test(target) ? Number(target) : undefined;
}

function tooLittleWork(reason: string): Refusal {
  return new Refusal('pow', reason, 'too-little-work');
}

/** Both the committed target and the achieved bits must reach the minimum. Clients parse these texts. */
export function checkProofOfWork(
  event: Pick<NostrEvent, 'id' | 'kind' | 'tags'>,
  minBits: number,
): Refusal | undefined {
  if (minBits === 0) return undefined;
  const nonces = tagsNamed(event, 'nonce').length;
  if (nonces === 0) {
    return tooLittleWork(`kind ${event.kind} requires a NIP-13 nonce tag (minimum difficulty ${minBits})`);
  }
  if (nonces > 1) return tooLittleWork(`kind ${event.kind} requires exactly one NIP-13 nonce tag`);
  const target = committedTarget(event);
  if (target === undefined) {
    return tooLittleWork(`the nonce tag must commit to a target difficulty (minimum ${minBits})`);
  }
  if (target < minBits) {
    return tooLittleWork(`committed target ${target} is below the required minimum ${minBits}`);
  }
  const achieved = leadingZeroBits(event.id);
  if (achieved < minBits) {
    return tooLittleWork(`difficulty ${achieved} is below the required minimum ${minBits}`);
  }
  return undefined;
}

/** For mining: the id is the SHA-256 of `before + nonce + after`. The nonce tag ends the tags, in place of any other. */
export function nonceFrame(
  event: UnsignedEvent,
  bits: number,
): { before: string; after: string; withNonce(nonce: number | string): UnsignedEvent } {
  const { pubkey, created_at, kind, content } = event;
  const tags = event.tags.filter((tag) => tag[0] !== 'nonce');
  const withNonce = (nonce: number | string): UnsignedEvent => {
    return { pubkey, created_at, kind, tags: [...tags, ['nonce', String(nonce), String(bits)]], content };
  };
  const after = `","${bits}"]],${JSON.stringify(content)}]`;
  return { before: serializeForId(withNonce('')).slice(0, -after.length), after, withNonce };
}
