// Decides what to copy from one source: Rule Systems, then server lists, then games.

import type { RelayClient } from '../client/network/relay-client.js';
import type { NostrEvent } from '../shared/nostr/event.js';
import type { WireFilter } from '../shared/nostr/filter.js';
import { Kind, SESSION_KINDS } from '../shared/nostr/kinds.js';
import type { Companions } from './games/companions.js';
import { SessionCopier } from './games/games.js';
import type { Ledger } from './ledger.js';
import type { ModuleFetcher } from './modules/fetcher.js';
import { inPortions, isNarrowed, isSelected, ruleSystemFilters, type Selection } from './selection.js';
import type { MirrorSettings } from './settings.js';
import { SourceReader } from './source/read.js';

/** What a follower subscribes to. With no `since`, so that back-dated events come too. */
export function liveFilters({ publishers, sessions }: Selection): WireFilter[] {
  const [authors, more] = inPortions(publishers ?? []);
  const published = {
    kinds: [Kind.ruleSystem, Kind.serverList],
    authors: more ? undefined : authors,
    limit: 0,
  };
  return sessions ? [published, { kinds: [...SESSION_KINDS], limit: 0 }] : [published];
}

/** Copies the events of one connected source, and tells the fetcher which modules they name. */
export class SourceCopier {
  private readonly reader: SourceReader;
  private readonly sessions: SessionCopier | undefined;
  /** The selected Rule Systems that the source and the target both hold, and who signed them. */
  private readonly ruleSystems = new Set<string>();
  private readonly publishers = new Set<string>();
  /** The Rule Systems whose games are wanted. They may have come from another source. */
  private readonly gameRules: Set<string> | undefined;

  constructor(
    relay: RelayClient,
    private readonly settings: MirrorSettings,
    private readonly ledger: Ledger,
    private readonly modules: ModuleFetcher,
  ) {
    const { target, selection, timeoutMs } = settings;
    this.reader = new SourceReader(relay, target, ledger, timeoutMs);
    this.gameRules = isNarrowed(selection) ? new Set() : undefined;
    this.sessions = selection.sessions
      ? new SessionCopier(this.reader, settings, ledger, this.gameRules)
      : undefined;
  }

  /** Absent unless sessions are selected. */
  get companions(): Companions | undefined {
    return this.sessions?.companions;
  }

  /** Every selected Rule System, then the server lists of their publishers. */
  async copyRuleSystems(): Promise<void> {
    const { target, selection } = this.settings;
    for (const filter of ruleSystemFilters(selection)) {
      const { held } = await this.reader.read('ruleSystems', filter, (events) =>
        this.takeRuleSystems(events),
      );
      for await (const event of target.events(filter)) {
        if (!held.has(event.id) || !isSelected(event, selection)) continue;
        this.ledger.got('ruleSystems', event.id, 'held');
        this.remember(event);
      }
    }
    await this.copyServerLists(this.publishers);
  }

  /** Does nothing unless sessions are selected. */
  async copySessions(): Promise<void> {
    const { target, selection } = this.settings;
    if (!this.sessions) return;
    for (const filter of this.gameRules ? ruleSystemFilters(selection) : []) {
      for await (const event of target.events(filter))
        if (isSelected(event, selection)) this.gameRules?.add(event.id);
    }
    await this.sessions.copyAll();
  }

  /** Takes what a subscription to `liveFilters` brought, after both of the above. */
  async takeLive(events: readonly NostrEvent[]): Promise<void> {
    const ofKind = (wanted: number): NostrEvent[] => events.filter(({ kind }) => kind === wanted);
    const unseen = ofKind(Kind.ruleSystem).filter(({ id }) => !this.ruleSystems.has(id));
    const added = await this.takeRuleSystems(unseen);
    await this.copyServerLists(new Set(added.map(({ pubkey }) => pubkey)));
    await this.takeServerLists(ofKind(Kind.serverList).filter(({ pubkey }) => this.publishers.has(pubkey)));
    if (this.gameRules && added.length > 0) {
      for (const { id } of added) this.gameRules.add(id);
      await this.sessions?.copyAll(added.map(({ id }) => id));
    }
    await this.sessions?.takeLive(events);
  }

  private remember(ruleSystem: NostrEvent): void {
    this.ruleSystems.add(ruleSystem.id);
    this.publishers.add(ruleSystem.pubkey);
    this.modules.want(ruleSystem, this.reader.relay.url.relay);
  }

  private async takeRuleSystems(events: NostrEvent[]): Promise<NostrEvent[]> {
    const { target, selection } = this.settings;
    const selected = events.filter((event) => isSelected(event, selection));
    const kept = await this.ledger.copy(target, 'ruleSystems', selected);
    for (const event of kept) this.remember(event);
    return kept;
  }

  private async copyServerLists(publishers: ReadonlySet<string>): Promise<void> {
    for (const authors of inPortions(publishers)) {
      const filter = { kinds: [Kind.serverList], authors };
      const { held } = await this.reader.read('serverLists', filter, (events) =>
        this.takeServerLists(events),
      );
      for (const id of held) this.ledger.got('serverLists', id, 'held');
    }
  }

  private takeServerLists(events: NostrEvent[]): Promise<unknown> {
    return this.ledger.copy(this.settings.target, 'serverLists', events);
  }
}
