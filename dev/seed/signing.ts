import { createRequire } from 'node:module';
import { bytesToHex, hexToBytes } from '@noble/hashes/utils.js';
import { mine } from '../../client/publish/mine.js';
import { type EventTemplate, eventId, type NostrEvent } from '../../shared/nostr/event.js';
import type { DevAccount } from '../accounts.js';

/** Mines unless `bits` is 0, and signs. The same template always gives the same event. */
export async function signAs(
  account: DevAccount,
  template: EventTemplate,
  bits: number,
): Promise<NostrEvent> {
  const { created_at, kind, tags, content } = template;
  const unsigned = { pubkey: account.pubkey, created_at, kind, tags, content };
  const event = bits > 0 ? await mine(unsigned, bits) : { id: eventId(unsigned), ...unsigned };
  // Ready at once and several times faster than `signEvent`, which start-up has no time for.
  const { signSchnorr } = createRequire(import.meta.url)('tiny-secp256k1') as typeof import('tiny-secp256k1');
  return { ...event, sig: bytesToHex(signSchnorr(hexToBytes(event.id), account.secretKey)) };
}
