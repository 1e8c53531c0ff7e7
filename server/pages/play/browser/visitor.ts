// The person at the play page, and what each of its screens needs to speak to them and of others.

import { npubEncode } from 'nostr-tools/nip19';
import type { Client } from '../../../../client/game/api.js';
import { Refused } from '../../../../client/network/connection/publication.js';
import { Failure, messageOf } from '../../../../shared/failure.js';
import { parseJson } from '../../../../shared/json.js';
import { isRecord, type NostrEvent } from '../../../../shared/nostr/event.js';
import { parsePublicKey } from '../../../../shared/nostr/identifiers.js';
import { Kind } from '../../../../shared/nostr/kinds.js';
import { ratingMark } from '../../board/browser/player-bar.js';
import { element, setText } from '../../browser/dom.js';
import { nameIn } from '../../names.js';
import { sentence, shortKey } from '../../wording.js';
import type { PlayPageData } from '../page-data.js';
import type { Consent } from './consent.js';
import type { PlayerIdentity } from './identity.js';

const MAX_SEARCHED_PROFILES = 100;
const RATING_TIMEOUT_MS = 2000;

export class Visitor {
  readonly pubkey: string;
  private readonly names: Map<string, Promise<string>> = new Map();

  constructor(
    readonly client: Client,
    readonly data: PlayPageData,
    readonly identity: PlayerIdentity,
    readonly consent: Consent,
  ) {
    this.pubkey = client.pubkey as string;
  }

  /** Empty for a key without one, and while the relay does not answer. */
  nameOf(pubkey: string): Promise<string> {
    const name =
      this.names.get(pubkey) ??
      this.profileOf(pubkey).then(
        (profile) => (profile ? nameIn(profile) : ''),
        () => '',
      );
    this.names.set(pubkey, name);
    void name.then((found) => found || this.names.delete(pubkey));
    return name;
  }

  /** Nothing for a player without one, and if it does not come at once. */
  async ratingOf(pubkey: string, rules: string): Promise<number | undefined> {
    if (!this.data.club) return undefined;
    const signal = AbortSignal.timeout(RATING_TIMEOUT_MS);
    return fetch(`${this.pageOf(pubkey)}/ratings.json`, { signal })
      .then(async (response) => (await response.json())[rules])
      .catch(() => undefined);
  }

  hasPool(rules: string): boolean {
    return this.data.club !== undefined && (this.data.clubRules?.includes(rules) ?? true);
  }

  pageOf(pubkey: string): string {
    return `${this.data.base}/players/${pubkey}`;
  }

  /** Anyone can take any name, so the key stands beside it. */
  person(pubkey: string, rules?: string): HTMLElement {
    const name = element('bdi', '');
    void this.nameOf(pubkey).then((found) => setText(name, found));
    const link = element('a', 'someone person', name, ' ', element('code', 'key', shortKey(pubkey)));
    if (rules) void this.ratingOf(pubkey, rules).then((rating) => link.append(...ratingMark(rating)));
    return Object.assign(link, { href: this.pageOf(pubkey) });
  }

  /** Keeps what else the profile says. */
  async rename(name: string): Promise<void> {
    const old = parseJson((await this.profileOf(this.pubkey))?.content ?? '');
    const content = JSON.stringify({ ...(isRecord(old) ? old : {}), name, display_name: name });
    if (name && !nameIn({ content })) throw new Failure('usage', 'a name must not look like a key');
    await this.client.connection.publish({ kind: Kind.profile, content }, this.identity.signer);
    this.names.set(this.pubkey, Promise.resolve(nameIn({ content })));
  }

  /** The keys of others that a key or a part of a name may mean. */
  async findPlayers(text: string): Promise<string[]> {
    if (/^(nostr:)?n(pub|profile|sec)1|^[0-9a-f]{64}$/i.test(text)) return [parsePublicKey(text)];
    const filter = { kinds: [Kind.profile], search: text, limit: MAX_SEARCHED_PROFILES };
    return (await this.client.connection.query(filter))
      .filter((profile) => profile.pubkey !== this.pubkey)
      .filter((profile) => nameIn(profile).toLowerCase().includes(text.toLowerCase()))
      .map(({ pubkey }) => pubkey);
  }

  labelOf(rules: string): string {
    return this.data.ruleSystems.find(({ id }) => id === rules)?.label ?? 'Rules of another publisher';
  }

  get howToBeAllowed(): string {
    return `Only keys that the operator has listed may play here. Ask to have yours allowed: ${npubEncode(this.pubkey)}`;
  }

  explain(error: unknown): string {
    const isUnlisted =
      this.data.isClosed && error instanceof Refused && error.reason.startsWith('restricted:');
    return isUnlisted ? this.howToBeAllowed : sentence(messageOf(error));
  }

  /** Says in `line` what is being waited for, and then what went wrong, or else what the work gives. */
  async attempt(line: HTMLElement, waiting: string, work: () => Promise<string | undefined>): Promise<void> {
    const say = (text: string, isFault: boolean = false): void => {
      setText(line, text);
      line.classList.toggle('fault', isFault);
    };
    say(waiting);
    await work().then(
      (text) => say(text ?? ''),
      (error: unknown) => say(this.explain(error), true),
    );
  }

  private async profileOf(pubkey: string): Promise<NostrEvent | undefined> {
    return (await this.client.connection.query({ kinds: [Kind.profile], authors: [pubkey], limit: 1 }))[0];
  }
}
