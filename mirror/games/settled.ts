// The games that an earlier pass has left with nothing to do. A few large comparisons show which of them have news, so
// that the others cost neither side a query.

import { ClosedFailure } from '../../client/network/relay/client.js';
import { sha256Hex } from '../../shared/hex.js';
import { type NostrEvent, tagValues } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { readReceipt } from '../../shared/receipt/format.js';
import { parentOf } from '../../shared/receipt/selection.js';
import type { FoundedSession } from '../../shared/session/events.js';
import { type Item, Ledger } from '../ledger.js';
import { inPortions, isNarrowed } from '../selection.js';
import { readLacking } from '../source/read.js';
import { Source } from '../source/source.js';
import { heldReceipts } from '../store/held-game.js';
import { holdsAny } from '../store/store.js';
import { noteAbout } from '../watch/alarms.js';
import { IdPages } from '../watch/id-pages.js';
import { PLAY_KINDS } from './play.js';
import { furtherKindsAt, RATING_KINDS } from './related.js';

/** The archive drops a receipt for later ones, which the source may not have done. */
async function isOutgrown({ store }: Source, event: NostrEvent): Promise<boolean> {
  const receipt = readReceipt(event);
  const held = receipt ? await heldReceipts(store, receipt.session) : [];
  return held.some(({ key, until }) => key === receipt?.key && until >= receipt.until);
}

export class SettledGames {
  /** The foundings and events of those games. There are none for a store that is no archive. */
  private ids: IdPages | undefined;

  constructor(private readonly source: Source) {}

  /** Under other keys a game may have more to give, so all are then read anew. */
  async open(): Promise<void> {
    const { store, address, settings } = this.source;
    const timing = await this.source.timing();
    if (!store.witness || timing.fault !== undefined) return;
    const { key, windowSeconds, signsReceipts } = timing;
    const terms = [
      key,
      windowSeconds,
      signsReceipts,
      store.witness.key.pubkey,
      settings.selection.witnesses ?? [],
    ];
    const edition = sha256Hex(JSON.stringify(terms)).slice(0, 16);
    this.ids = await IdPages.read(store.log, noteAbout(address, 'settled'), edition);
  }

  has(id: string): boolean {
    return this.ids?.has(id) ?? false;
  }

  /** For a game with no gap and nothing left to sign. A pass that is cut short before this reads the game again. */
  async add({ session, founding }: FoundedSession, events: Iterable<string>): Promise<void> {
    if (!(await holdsAny(this.source.store, session.rules))) return;
    for (const id of [...events, founding.id, session.id]) this.ids?.add(id);
  }

  async save(): Promise<void> {
    await this.ids?.save();
  }

  /** Those of the sessions of which the source has anything more. Where it gives no whole list, that is all of them. */
  async withNews(sessions: ReadonlySet<string>): Promise<Iterable<string>> {
    const { source } = this;
    if (sessions.size === 0) return [];
    // What it meets may belong to no wanted game, and is reported by the reading of the game that it does belong to.
    const scout = Object.assign(new Source(source.relay, source.settings, new Ledger(), source.watch), {
      reconciles: source.reconciles,
      givesHints: source.givesHints,
    });
    const news = new Set<string>();
    const take = async (events: NostrEvent[]): Promise<void> => {
      for (const event of events) {
        if (this.has(event.id) && (await isOutgrown(source, event))) continue;
        const named = PLAY_KINDS.includes(event.kind) ? [parentOf(event) ?? ''] : tagValues(event, 'e');
        for (const id of named) if (sessions.has(id)) news.add(id);
      }
    };
    const compare = async (item: Item, filter: WireFilter): Promise<void> => {
      const isKnown = item === 'relatedEvents' ? undefined : (id: string) => this.has(id);
      const found = await readLacking(scout, item, filter, take, { takesPortions: true, isKnown }).catch(
        (error: unknown) => {
          if (!(error instanceof ClosedFailure)) throw error;
        },
      );
      for (const id of found?.held ?? []) source.ledger.got(item, id, 'held');
      if (found?.lacking.length !== 0) for (const id of filter['#e'] ?? sessions) news.add(id);
    };
    const related = [...RATING_KINDS, ...furtherKindsAt(source, await source.timing())];
    // Without a list of sessions, the games that are not selected would be downloaded by every pass.
    const scopes = isNarrowed(source.settings.selection)
      ? inPortions(sessions).map((some) => ({ '#e': some }))
      : [{}];
    for (const scope of scopes) {
      await compare('sessionEvents', { ...scope, kinds: PLAY_KINDS });
      await compare('receipts', { ...scope, kinds: [Kind.receipt] });
      await compare('relatedEvents', { ...scope, kinds: related });
    }
    return news;
  }
}
