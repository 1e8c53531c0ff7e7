import { hash, randomBytes } from 'node:crypto';
import { signSchnorr, xOnlyPointFromScalar } from 'tiny-secp256k1';
import type { EventTemplate, NostrEvent } from '../../shared/nostr/event.js';

export interface Account {
  secretKey: Uint8Array;
  pubkey: string;
}

export const sha256 = (data: string | Uint8Array) => hash('sha256', data, 'hex');
export const now = () => Math.floor(Date.now() / 1000);

/** The same name gives the same key; no name gives a new one. */
export function account(name?: string): Account {
  const secretKey = new Uint8Array(name === undefined ? randomBytes(32) : hash('sha256', name, 'buffer'));
  return { secretKey, pubkey: Buffer.from(xOnlyPointFromScalar(secretKey)).toString('hex') };
}

function idOf(pubkey: string, { created_at, kind, tags, content }: EventTemplate) {
  return sha256(JSON.stringify([0, pubkey, created_at, kind, tags, content]));
}

const withDefaults = (template: Partial<EventTemplate>): EventTemplate => ({
  created_at: template.created_at ?? now(),
  kind: template.kind ?? 1,
  tags: template.tags ?? [],
  content: template.content ?? '',
});

/** Signs with other code than the product's. */
export function sign(author: Account, template: Partial<EventTemplate> = {}): NostrEvent {
  const full = withDefaults(template);
  const id = idOf(author.pubkey, full);
  const sig = Buffer.from(signSchnorr(Buffer.from(id, 'hex'), author.secretKey)).toString('hex');
  return { id, pubkey: author.pubkey, ...full, sig };
}

/** Adds a nonce tag that commits to `target`, mines to `bits` (at most 32), and signs. */
export function mine(
  author: Account,
  template: Partial<EventTemplate>,
  bits = 10,
  target = bits,
): NostrEvent {
  const full = withDefaults(template);
  for (let nonce = 0; ; nonce++) {
    const attempt = { ...full, tags: [...full.tags, ['nonce', String(nonce), String(target)]] };
    const leading = Number.parseInt(idOf(author.pubkey, attempt).slice(0, 8), 16);
    if (Math.clz32(leading) >= bits) return sign(author, attempt);
  }
}

export const ruleSystemTags = (
  digest = sha256('a module'),
  game = 'sanki',
  abi = 'sashite.sanki.kernel-abi/1',
) => [
  ['game', game],
  ['x', digest],
  ['abi', abi],
];

export function ruleSystem(author: Account, template: Partial<EventTemplate> = {}): NostrEvent {
  return mine(author, { kind: 3417, tags: ruleSystemTags(), ...template });
}
