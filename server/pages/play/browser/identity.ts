// Whose key this window plays with: the browser's own, an extension's (NIP-07), or a guest's.

import { bytesToHex, randomBytes } from '@noble/hashes/utils.js';
import type { Signer } from '../../../../client/network/connection/api.js';
import { keySigner } from '../../../../client/network/connection/signing.js';
import { Failure } from '../../../../shared/failure.js';
import { isHex64 } from '../../../../shared/hex.js';
import { parseSecretKey } from '../../../../shared/nostr/identifiers.js';
import { recall, remember } from '../../browser/storage.js';

const KEY = 'player key';
const FORMER_KEYS = 'former player keys';
const USES_EXTENSION = 'player uses extension';
const GUEST_KEY = 'guest key';
/** An extension may put itself into the page after our script has started. */
const EXTENSION_WAIT_MS = 1500;

export interface PlayerIdentity {
  signer: Signer;
  /** `unsaved` where the browser stores nothing, and `guest` for a key that ends with this window. */
  home: 'browser' | 'extension' | 'guest' | 'unsaved';
  secretKey?: string;
}

const newKey = (): string => bytesToHex(randomBytes(32));

export function extensionSigner(): Signer | undefined {
  return (globalThis as { nostr?: Signer }).nostr;
}

export function usesExtension(): boolean {
  return recall(USES_EXTENSION) !== undefined;
}

export async function currentIdentity(): Promise<PlayerIdentity> {
  const guest = recall(GUEST_KEY, 'sessionStorage');
  if (isHex64(guest)) return { signer: keySigner(guest), home: 'guest', secretKey: guest };
  if (usesExtension()) {
    if (!extensionSigner()) await new Promise((resolve) => setTimeout(resolve, EXTENSION_WAIT_MS));
    const signer = extensionSigner();
    if (!signer) throw new Failure('usage', 'the extension that holds your key is not there');
    return { signer, home: 'extension' };
  }
  const kept = recall(KEY);
  const secretKey = isHex64(kept) ? kept : newKey();
  remember(KEY, secretKey);
  return { signer: keySigner(secretKey), home: recall(KEY) === secretKey ? 'browser' : 'unsaved', secretKey };
}

/** The browser's own key is kept meanwhile. Like each change of key, it loads the page again. */
export function chooseExtension(isChosen: boolean): void {
  remember(USES_EXTENSION, isChosen ? 'yes' : undefined);
  location.reload();
}

/** The windows of a browser share its key, so the second seat needs another. */
export function becomeGuest(isGuest: boolean): void {
  remember(GUEST_KEY, isGuest ? newKey() : undefined, 'sessionStorage');
  location.reload();
}

/** The latest first. */
export function formerKeys(): string[] {
  return (recall(FORMER_KEYS) ?? '').split(' ').filter(isHex64);
}

/** Takes the place of the browser's own key. That is kept, since any 64 digits pass for a key. */
export function bringKey(text: string): void {
  const key = bytesToHex(parseSecretKey(text));
  remember(FORMER_KEYS, [recall(KEY), ...formerKeys()].filter((one) => one !== key).join(' '));
  remember(KEY, key);
  location.reload();
}
