// The test keys that are the same everywhere, and signing with them.

import { hash } from 'node:crypto';
import { npubEncode, nsecEncode } from 'nostr-tools/nip19';
import type { Signer } from '../client/network/connection/api.js';
import { mine } from '../publisher/publish/mine.js';
import { wasmCurve } from '../relay/signatures/verifier.js';
import type { EventTemplate, NostrEvent } from '../shared/nostr/event.js';
import { PROOF_OF_WORK_KINDS } from '../shared/nostr/kinds.js';
import { publicKeyOf, signEvent } from '../shared/nostr/signature.js';

/** A test key that is the same everywhere, and so no secret. */
export interface DevAccount {
  readonly secretKey: Uint8Array;
  readonly pubkey: string;
  readonly nsec: string;
  readonly npub: string;
}

/** A tuple, so that `const [first, second] = accounts` needs no check for `undefined`. */
export type DevAccounts = readonly [DevAccount, DevAccount, DevAccount, DevAccount];

export function accountNamed(name: number | string): DevAccount {
  const secretKey = new Uint8Array(hash('sha256', `rulekeep dev account ${name}`, 'buffer'));
  const pubkey = publicKeyOf(secretKey, wasmCurve());
  return { secretKey, pubkey, nsec: nsecEncode(secretKey), npub: npubEncode(pubkey) };
}

export function devAccounts(): DevAccounts {
  return [accountNamed(0), accountNamed(1), accountNamed(2), accountNamed(3)];
}

/** Mines and signs. The same template always gives the same event. */
export async function signAs(
  account: DevAccount,
  template: EventTemplate,
  bits: number,
): Promise<NostrEvent> {
  const { created_at, kind, tags, content } = template;
  const unsigned = { pubkey: account.pubkey, created_at, kind, tags, content };
  // Readers want a nonce on these kinds even where the relay asks for no work.
  const lacksNonce = PROOF_OF_WORK_KINDS.includes(kind) && !tags.some(([name]) => name === 'nonce');
  const mined = bits > 0 || lacksNonce ? await mine(unsigned, bits) : unsigned;
  // The portable curve would first spend tens of milliseconds on its tables, which start-up has no time for.
  return signEvent(mined, account.secretKey, wasmCurve());
}

/** As `keySigner`, on the quick curve, since dev's own players share the relay's thread. */
export function signerOf({ pubkey, secretKey }: DevAccount): Signer {
  return { getPublicKey: () => pubkey, signEvent: (template) => signEvent(template, secretKey, wasmCurve()) };
}
