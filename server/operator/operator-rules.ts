// Who may do what: the server's settings, and the lists that administrators change while it runs.

import type { Moderation } from '../../relay/moderation.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { type Filter, matchesFilter } from '../../shared/nostr/filter.js';
import { parsePublicKey } from '../../shared/nostr/identifiers.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import type { ServerOptions } from '../options.js';
import type { ModerationLists } from './moderation-lists.js';

const BANNED: Refusal = new Refusal('blocked', 'the operator has banned this key');
const WITHHELD: Refusal = new Refusal('blocked', 'the operator withholds this event');
const NOT_LISTED: Refusal = new Refusal(
  'restricted',
  'only keys that the operator has listed may write here',
);
const INCOMPLETE: Refusal = new Refusal(
  'restricted',
  'the operator withholds a game event that matches this filter, so the answer would be incomplete',
);

function keySet(keys: readonly string[] = []): Set<string> {
  return new Set(keys.map(parsePublicKey));
}

export class OperatorRules implements Moderation {
  readonly publishers: ReadonlySet<string>;
  readonly admins: ReadonlySet<string>;
  /** The kinds of the settings and those allowed since; absent when all are. It changes in place. */
  readonly kinds: Set<number> | undefined;
  /** The keys that the settings let write; absent when all may. */
  readonly writers: ReadonlySet<string> | undefined;

  constructor(
    readonly lists: ModerationLists,
    private readonly options: ServerOptions,
  ) {
    this.publishers = keySet(options.publishers?.filter((key) => key !== 'any'));
    this.admins = keySet(options.admins);
    this.writers =
      options.writers && new Set([...keySet(options.writers), ...this.publishers, ...this.admins]);
    this.kinds = options.kinds && new Set();
    this.updateKinds();
  }

  updateKinds(): void {
    this.kinds?.clear();
    const listed = [...(this.options.kinds ?? []), ...this.lists.get('allowed-kind').keys()];
    for (const kind of listed)
      if (!this.lists.get('banned-kind').has(String(kind))) this.kinds?.add(Number(kind));
  }

  refuseWrite({ id, pubkey, kind }: NostrEvent): Refusal | undefined {
    const { lists, writers } = this;
    if (lists.get('banned-key').has(pubkey)) return BANNED;
    if (lists.get('banned-kind').has(String(kind)))
      return new Refusal('blocked', `this relay takes no kind ${kind}`);
    if (lists.get('event').has(id)) return WITHHELD;
    return !writers || writers.has(pubkey) || lists.get('allowed-key').has(pubkey) ? undefined : NOT_LISTED;
  }

  refuseUpload(pubkey: string): Refusal | undefined {
    if (this.lists.get('banned-key').has(pubkey)) return BANNED;
    if (this.publishers.has(pubkey) || this.options.publishers?.includes('any')) return undefined;
    const reason = this.publishers.size === 0 ? 'uploads are closed' : 'this key may not upload';
    return new Refusal('restricted', `${reason}; the operator allows a key with --publisher`);
  }

  /** A game without one of its events would give a false verdict. */
  refuseRead(filter: Filter): Refusal | undefined {
    if (filter.limit === 0) return undefined;
    return this.lists.withheldSessionEvents.some((event) => matchesFilter(filter, event))
      ? INCOMPLETE
      : undefined;
  }

  /** For an event's id or a blob's digest. */
  isWithheld(hash: string): boolean {
    const events = this.lists.get('event');
    const blobs = this.lists.get('blob');
    // A scan asks for every match, and even an empty map would hash the id first.
    return (events.size > 0 && events.has(hash)) || (blobs.size > 0 && blobs.has(hash));
  }

  mayWithhold(): boolean {
    return this.lists.get('event').size + this.lists.get('blob').size > 0;
  }

  restrictsWrites(): boolean {
    return this.writers !== undefined || this.lists.get('banned-kind').size > 0;
  }
}
