// A key's signed word that it must not count any more. It names no successor, since a thief can sign one too.

import type { EventTemplate, NostrEvent } from '../nostr/event.js';
import type { WireFilter } from '../nostr/filter.js';
import { Kind } from '../nostr/kinds.js';

const TOPIC = 'retired-key';

/** It has a receipt's kind, so no client can send or delete one, and an older reader passes it over. */
export function retirementTemplate(createdAt: number): EventTemplate {
  return { kind: Kind.receipt, created_at: createdAt, tags: [['t', TOPIC]], content: '' };
}

/** Its id and its signature are the caller's to check. */
export function isRetirement({ kind, tags, content }: NostrEvent): boolean {
  const [tag] = tags;
  return (
    kind === Kind.receipt &&
    content === '' &&
    tags.length === 1 &&
    tag?.length === 2 &&
    `${tag}` === `t,${TOPIC}`
  );
}

/** Of these keys, or of all. */
export function retirementFilter(keys?: readonly string[]): WireFilter {
  return { kinds: [Kind.receipt], '#t': [TOPIC], ...(keys && { authors: [...keys] }) };
}
