// Holds an event against its id, with Node's own hash, which is faster than the one that also runs in a browser.

import { hash } from 'node:crypto';
import { parseJson } from '../shared/json.js';
import { type NostrEvent, parseEvent, serializeForId } from '../shared/nostr/event.js';

export function hasTrueId(event: NostrEvent): boolean {
  return hash('sha256', serializeForId(event)) === event.id;
}

/** The event's JSON, or nothing if its id is false. The large parts are serialized once, for both. */
export function jsonIfTrueId(event: NostrEvent): string | undefined {
  const { id, pubkey, created_at, kind, tags, content, sig } = event;
  const [tagsJson, contentJson] = [JSON.stringify(tags), JSON.stringify(content)];
  if (hash('sha256', `[0,"${pubkey}",${created_at},${kind},${tagsJson},${contentJson}]`) !== id)
    return undefined;
  const start = `{"id":"${id}","pubkey":"${pubkey}","created_at":${created_at},"kind":${kind}`;
  return `${start},"tags":${tagsJson},"content":${contentJson},"sig":"${sig}"}`;
}

/** The event in a stored text, unless that is no event or its id is false. */
export function trueEventIn(json: string): NostrEvent | undefined {
  const event = parseEvent(parseJson(json));
  return 'id' in event && hasTrueId(event) ? event : undefined;
}
