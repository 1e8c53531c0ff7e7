// The first step of a pass: copies a source's Rule Systems, then their publishers' server lists. It then holds
// the source to the key, the Rule Systems and the modules that it has shown.

import type { NostrEvent } from '../shared/nostr/event.js';
import { Kind } from '../shared/nostr/kinds.js';
import type { ModuleFetcher } from './modules/fetcher.js';
import { inPortions, isSelected, ruleSystemFilters, selectedIn } from './selection.js';
import { readLacking } from './source/read.js';
import type { Source } from './source/source.js';
import { watchRuleSystems } from './watch/lost-events.js';
import { watchModules } from './watch/lost-modules.js';

export class RuleCopier {
  /** The selected Rule Systems that the source and the store both hold, and who signed them. */
  private readonly ruleSystems = new Set<string>();
  private readonly publishers = new Set<string>();
  private readonly digests = new Set<string>();

  /** `modules` is told which modules and documents the Rule Systems name. */
  constructor(
    private readonly source: Source,
    private readonly modules: ModuleFetcher,
  ) {}

  async copyAll(): Promise<void> {
    const { source } = this;
    const { store, selection } = source.settings;
    for (const filter of ruleSystemFilters(selection)) {
      const { held } = await readLacking(source, 'ruleSystems', filter, (events) => this.take(events));
      for await (const event of selectedIn(store.log, selection, [filter])) {
        if (!held.has(event.id)) continue;
        source.ledger.got('ruleSystems', event.id, 'held');
        this.remember(event);
      }
    }
    await this.copyServerLists(this.publishers);
    await source.watch.compareKey(await source.timing());
    await watchRuleSystems(source);
    await watchModules(source, this.digests);
  }

  /** Takes what a subscription brought after `copyAll`, and gives the Rule Systems that are new. */
  async takeLive(events: readonly NostrEvent[]): Promise<NostrEvent[]> {
    const unseen = events.filter(({ kind, id }) => kind === Kind.ruleSystem && !this.ruleSystems.has(id));
    const added = await this.take(unseen);
    await this.copyServerLists(new Set(added.map(({ pubkey }) => pubkey)));
    const lists = events.filter(
      ({ kind, pubkey }) => kind === Kind.serverList && this.publishers.has(pubkey),
    );
    await this.source.keep('serverLists', lists);
    return added;
  }

  private async take(events: NostrEvent[]): Promise<NostrEvent[]> {
    const selected = events.filter((event) => isSelected(event, this.source.settings.selection));
    const kept = await this.source.keep('ruleSystems', selected);
    for (const event of kept) this.remember(event);
    return kept;
  }

  private remember(ruleSystem: NostrEvent): void {
    this.ruleSystems.add(ruleSystem.id);
    this.publishers.add(ruleSystem.pubkey);
    const digest = this.modules.want(ruleSystem, this.source.address);
    if (digest) this.digests.add(digest);
  }

  private async copyServerLists(publishers: ReadonlySet<string>): Promise<void> {
    const { source } = this;
    for (const authors of inPortions(publishers)) {
      const filter = { kinds: [Kind.serverList], authors };
      const { held } = await readLacking(source, 'serverLists', filter, (lists) =>
        source.keep('serverLists', lists),
      );
      for (const id of held) source.ledger.got('serverLists', id, 'held');
    }
  }
}
