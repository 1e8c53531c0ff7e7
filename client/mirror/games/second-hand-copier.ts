// Copies from an archive the games that other relays timed.

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { readReceipt, receiptFilter } from '../../../shared/receipt/format.js';
import type { FoundedSession } from '../../../shared/session/events.js';
import { ClosedFailure } from '../../network/refusals.js';
import { sourceOn } from '../../replay/sources.js';
import type { Ledger } from '../ledger.js';
import { fetchOptionsOf, type MirrorSettings } from '../settings.js';
import type { SourceReader } from '../source-reader.js';
import { OfferedReceipts } from './offered-receipts.js';
import { askOrigins, chainThrough, MAX_SESSIONS_ASKED } from './origin.js';
import { ABOUT_A_GAME } from './play-copier.js';
import { type NotTaken, type Taken, takeSecondHand } from './second-hand.js';

export class SecondHandCopier {
  private readonly witnesses: readonly string[];

  constructor(
    private readonly reader: SourceReader,
    private readonly settings: MirrorSettings,
    private readonly ledger: Ledger,
  ) {
    this.witnesses = settings.selection.witnesses ?? [];
  }

  /** The sessions of those events that look like receipts of a named key. */
  sessionsVouchedBy(events: readonly NostrEvent[]): Set<string> {
    const named = events.filter(({ pubkey }) => this.witnesses.includes(pubkey));
    return new Set(named.flatMap((event) => readReceipt(event)?.session ?? []));
  }

  /** Gives the games that the archive now holds on a witness's word, and the sessions for which nobody vouches. */
  async copy(sessions: readonly NostrEvent[]): Promise<{ games: FoundedSession[]; unvouched: NostrEvent[] }> {
    const games: FoundedSession[] = [];
    const unvouched: NostrEvent[] = [];
    const { relay } = this.reader;
    for (let from = 0; from < sessions.length; from += MAX_SESSIONS_ASKED) {
      const some = sessions.slice(from, from + MAX_SESSIONS_ASKED);
      const ids = some.map(({ id }) => id);
      // Receipts first: an archive stores them last, so it then holds all that they cover.
      const offered = new OfferedReceipts(this.witnesses);
      await this.reader.readIfAllowed('receipts', receiptFilter(ids), async (events) => {
        for (const event of events) offered.add(event);
      });
      let told: Record<string, unknown> | undefined;
      for (const session of some) {
        await nextTurn();
        const origin = async (timingRelay: string): Promise<string[]> => {
          told ??= await askOrigins(relay.url, ids, fetchOptionsOf(this.settings));
          return chainThrough(timingRelay, told[session.id], relay.url.relay);
        };
        const offer = { session, receipts: offered.of(session.id), source: sourceOn(relay), origin };
        const outcome = await takeSecondHand(offer, this.settings.target, this.witnesses).catch(
          unlessWithheld,
        );
        this.enter(session.id, outcome);
        if (outcome.state === 'taken') games.push(outcome.game);
        if (outcome.state === 'unvouched') unvouched.push(session);
      }
    }
    return { games, unvouched };
  }

  private enter(id: string, outcome: Taken | NotTaken): void {
    const { ledger } = this;
    const refuse = (reason: string): void =>
      ledger.lacks({ item: 'sessionEvents', state: 'refused', id, reason });
    if (outcome.state === 'no-game') ledger.stray(id, outcome.reason);
    if (outcome.state === 'refused') refuse(outcome.reason);
    if (outcome.state !== 'taken') return;
    for (const event of outcome.copied)
      ledger.got(event.kind === Kind.receipt ? 'receipts' : 'sessionEvents', event.id, 'copied');
    for (const held of outcome.held) ledger.got('sessionEvents', held, 'held');
    if (!outcome.hasConclusion && outcome.later.some(({ kind }) => kind === Kind.conclusion)) {
      refuse('it is copied without its conclusion, which is later than any receipt of a named key');
    } else
      for (const later of outcome.later)
        ledger.stray(later.id, 'it is later than any receipt of a named key');
  }
}

function unlessWithheld(error: unknown): NotTaken {
  if (error instanceof ClosedFailure && ABOUT_A_GAME.test(error.reason))
    return { state: 'refused', reason: error.message };
  throw error;
}
