// Who may do what: the server's settings, and the lists that administrators change while it runs.

import type { Moderation } from '../../relay/moderation.js';
import { CLUB_KINDS } from '../../relay/store/clubs.js';
import { type NostrEvent, tagValue } from '../../shared/nostr/event.js';
import type { Filter } from '../../shared/nostr/filter.js';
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
const NO_EXPIRY: Refusal = new Refusal(
  'invalid',
  "a club's ratings and validations are kept for ever, and cannot expire",
);

function keySet(keys: readonly string[] = []): Set<string> {
  return new Set(keys.map(parsePublicKey));
}

export class OperatorRules implements Moderation {
  readonly publishers: ReadonlySet<string>;
  /** The one whose ratings the pages show. */
  readonly club: string | undefined;
  readonly admins: ReadonlySet<string>;
  /** The kinds of the settings and those allowed since; absent when all are. It changes in place. */
  readonly kinds: Set<number> | undefined;
  /** The keys that the settings let write; absent when all may. */
  readonly writers: ReadonlySet<string> | undefined;

  constructor(
    readonly lists: ModerationLists,
    private readonly options: ServerOptions,
    /** All whose events the store keeps. */
    readonly clubs: ReadonlySet<string>,
  ) {
    this.club = options.club === undefined ? undefined : parsePublicKey(options.club);
    this.publishers = keySet(options.publishers?.filter((key) => key !== 'any'));
    this.admins = keySet(options.admins);
    this.writers =
      options.writers &&
      new Set([
        ...keySet(options.writers),
        ...this.publishers,
        ...this.admins,
        ...(this.club ? [this.club] : []),
      ]);
    this.kinds = options.kinds && new Set();
    this.updateKinds();
  }

  updateKinds(): void {
    this.kinds?.clear();
    const listed = [...(this.options.kinds ?? []), ...this.lists.get('allowed-kind').keys()];
    for (const kind of listed)
      if (!this.lists.get('banned-kind').has(String(kind))) this.kinds?.add(Number(kind));
  }

  refuseWrite(event: NostrEvent): Refusal | undefined {
    const { id, pubkey, kind } = event;
    const { lists, writers } = this;
    if (lists.get('banned-key').has(pubkey)) return BANNED;
    if (lists.get('banned-kind').has(String(kind)))
      return new Refusal('blocked', `this relay takes no kind ${kind}`);
    if (this.isWithheld(id) || lists.withheld.takesWith(event)) return WITHHELD;
    if (CLUB_KINDS.includes(kind) && this.clubs.has(pubkey) && tagValue(event, 'expiration'))
      return NO_EXPIRY;
    return !writers || writers.has(pubkey) || lists.get('allowed-key').has(pubkey) ? undefined : NOT_LISTED;
  }

  refuseUpload(pubkey: string): Refusal | undefined {
    if (this.lists.get('banned-key').has(pubkey)) return BANNED;
    if (this.publishers.has(pubkey) || this.options.publishers?.includes('any')) return undefined;
    const reason = this.publishers.size === 0 ? 'uploads are closed' : 'this key may not upload';
    return new Refusal('restricted', `${reason}; the operator allows a key with --publisher`);
  }

  refuseRead(filter: Filter): Refusal | undefined {
    return this.lists.withheld.refuseRead(filter);
  }

  /** For an event's id or a blob's digest. */
  isWithheld(hash: string): boolean {
    const { listed, hidden } = this.lists.withheld;
    // A scan asks for every match, and even an empty set would hash the id first.
    return listed.size > 0 && (listed.has(hash) || hidden.has(hash));
  }

  mayWithhold(): boolean {
    return this.lists.withheld.listed.size > 0;
  }

  withheldGames(): string[] {
    return [...this.lists.withheld.causes.keys()];
  }

  restrictsWrites(): boolean {
    return this.writers !== undefined || this.lists.get('banned-kind').size > 0;
  }
}
