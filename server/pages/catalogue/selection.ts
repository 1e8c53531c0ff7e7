// Reads what a visitor has typed or pasted into the catalogue's filters.

import { Failure } from '../../../shared/failure.js';
import { isHex64 } from '../../../shared/hex.js';
import { parseEventReference, parsePublicKey } from '../../../shared/nostr/identifiers.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { isIdentifier } from '../../../shared/session/tags.js';
import { newestMatch } from '../reading.js';
import { link, PageRefusal, type Visit } from '../visit.js';

/** How the list of Rule Systems is narrowed, by the names of its query. */
export interface Narrowing {
  q?: string;
  game?: string;
  publisher?: string;
  module?: string;
}

function unlessFailure(parse: () => string): string | undefined {
  try {
    return parse();
  } catch (error) {
    if (error instanceof Failure) return undefined;
    throw error;
  }
}

/** The last id, digest or key in a word, whatever surrounds it: an address, a file's extension, or punctuation. */
function identifierIn(word: string): string {
  if (/\s/.test(word)) return word;
  return word.match(/\b(?:[0-9a-f]{64}|n(?:event|ote|pub|profile)1[a-z0-9]+)\b/gi)?.at(-1) ?? word;
}

export function eventIdIn(text: string): string | undefined {
  return unlessFailure(() => parseEventReference(identifierIn(text)).id);
}

export function publicKeyIn(text: string): string | undefined {
  return unlessFailure(() => parsePublicKey(identifierIn(text)));
}

function readField(
  query: URLSearchParams,
  name: string,
  expected: string,
  parse: (text: string) => string | undefined,
): string | undefined {
  const text = query.get(name)?.trim().toLowerCase();
  const value = text ? parse(text) : undefined;
  if (!text || value !== undefined) return value;
  throw new PageRefusal(400, 'No such list', `The "${name}" in this address is not ${expected}.`);
}

export function readRules(query: URLSearchParams): string | undefined {
  return readField(query, 'rules', 'an event id', eventIdIn);
}

export function readSelection(query: URLSearchParams): Narrowing {
  return {
    q: query.get('q')?.trim() || undefined,
    game: readField(query, 'game', 'the name of a game', (text) => (isIdentifier(text) ? text : undefined)),
    publisher: readField(query, 'publisher', 'a public key', publicKeyIn),
    module: readField(query, 'module', 'a SHA-256 digest', (text) => (isHex64(text) ? text : undefined)),
  };
}

/** Where a pasted id, digest, key or page address leads, if it names something here. */
export async function placeOfIdentifier(visit: Visit, text: string): Promise<string | undefined> {
  const kinds = [Kind.ruleSystem];
  const id = eventIdIn(text);
  if (id !== undefined) {
    const event = await newestMatch(visit, { ids: [id], kinds: [...kinds, Kind.gameSession] });
    if (event) return link(visit, `/${event.kind === Kind.ruleSystem ? 'rules' : 'games'}/${id}`);
    if (await newestMatch(visit, { kinds, '#x': [id] })) return link(visit, '/', { module: id });
    // That page says why.
    if (visit.parts.moderation.isWithheld(id)) return link(visit, `/rules/${id}`);
  }
  const publisher = publicKeyIn(text);
  if (publisher === undefined) return undefined;
  if (await newestMatch(visit, { kinds, authors: [publisher] })) return link(visit, '/', { publisher });
  const isKnown =
    (await newestMatch(visit, { kinds: [Kind.gameSession], '#p': [publisher] })) ??
    (await newestMatch(visit, { kinds: [Kind.profile], authors: [publisher] }));
  return isKnown && link(visit, `/players/${publisher}`);
}
