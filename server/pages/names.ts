// Reads what a key calls itself, for the server's pages and the browser's scripts alike.

import { parseJson } from '../../shared/json.js';
import { isRecord, type NostrEvent } from '../../shared/nostr/event.js';
import { printable } from '../../shared/printable.js';

export const MAX_NAME_LENGTH = 32;

/** By public key. Anyone can take any name, so the key is always shown beside it. */
export type PlayerNames = Readonly<Record<string, string>>;

/** `printable`, cut between two signs as a reader sees them, so that a flag or a family stays whole. */
export function excerptOf(text: string, maxLength: number): string {
  // Firefox 119 has no segmenter, and cuts at the length.
  const sign =
    text.length > maxLength && 'Segmenter' in Intl
      ? new Intl.Segmenter().segment(text.slice(0, 2 * maxLength)).containing(maxLength)
      : undefined;
  return printable(text, sign?.index || maxLength);
}

export function nameIn({ content }: Pick<NostrEvent, 'content'>): string {
  const profile = parseJson(content);
  const names = isRecord(profile) ? [profile.display_name, profile.name] : [];
  const name = names.find((one): one is string => typeof one === 'string' && one.trim() !== '');
  // A name must not pass for somebody's key, even in wide letters or with signs that show nothing.
  const seen = name?.normalize('NFKC').replace(/\p{Default_Ignorable_Code_Point}/gu, '');
  return !name || !seen?.trim() || /npub1/i.test(seen) ? '' : excerptOf(name.trim(), MAX_NAME_LENGTH);
}

export function namesIn(profiles: readonly NostrEvent[]): PlayerNames {
  return Object.fromEntries(profiles.map((profile) => [profile.pubkey, nameIn(profile)]));
}
