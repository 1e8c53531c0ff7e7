import { hash, randomBytes } from 'node:crypto';
import type { EventTemplate, NostrEvent } from '../../shared/nostr/event.js';
import { signer } from './signer.js';

export interface Account {
  secretKey: Uint8Array;
  pubkey: string;
}

export const sha256 = (data: string | Uint8Array) => hash('sha256', data, 'hex');
export const now = () => Math.floor(Date.now() / 1000);

/** The same name gives the same key; no name gives a new one. */
export function account(name?: string): Account {
  const secretKey = new Uint8Array(name === undefined ? randomBytes(32) : hash('sha256', name, 'buffer'));
  return { secretKey, pubkey: signer.publicKeyOf(secretKey) };
}

const serialized = (pubkey: string, { created_at, kind, tags, content }: EventTemplate) =>
  JSON.stringify([0, pubkey, created_at, kind, tags, content]);

const withDefaults = (template: Partial<EventTemplate>): EventTemplate => ({
  created_at: template.created_at ?? now(),
  kind: template.kind ?? 1,
  tags: template.tags ?? [],
  content: template.content ?? '',
});

/** Signs with other code than the product's. */
export function sign(author: Account, template: Partial<EventTemplate> = {}): NostrEvent {
  const full = withDefaults(template);
  const id = sha256(serialized(author.pubkey, full));
  return { id, pubkey: author.pubkey, ...full, sig: signer.sign(id, author.secretKey) };
}

/** Adds a nonce tag that commits to `target`, with the first nonce whose leading zero bits (up to 32) pass. */
export function signWithNonce(
  author: Account,
  template: Partial<EventTemplate>,
  target: number | string,
  passes: (bits: number) => boolean,
): NostrEvent {
  const full = withDefaults(template);
  const attempt = (nonce: string) => ({ ...full, tags: [...full.tags, ['nonce', nonce, String(target)]] });
  // Only the nonce changes, so the text around it is made once.
  const text = serialized(author.pubkey, attempt(''));
  const tail = `",${JSON.stringify(String(target))}]],${JSON.stringify(full.content)}]`;
  const head = text.slice(0, -tail.length);
  for (let nonce = 0; ; nonce++) {
    const leading = Number.parseInt(sha256(head + nonce + tail).slice(0, 8), 16);
    if (passes(Math.clz32(leading))) return sign(author, attempt(String(nonce)));
  }
}

/** Adds a nonce tag that commits to `target`, mines to `bits` (at most 32), and signs. */
export const mine = (
  author: Account,
  template: Partial<EventTemplate>,
  bits = 10,
  target: number | string = bits,
) => signWithNonce(author, template, target, (found) => found >= bits);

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
