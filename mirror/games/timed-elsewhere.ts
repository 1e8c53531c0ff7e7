// Copies the games that name another address than the source's, as far as a receipt that counts vouches for them.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { npubEncode } from 'nostr-tools/nip19';
import { ClosedFailure } from '../../client/network/refusals.js';
import { sourceOn } from '../../games/replay/sources.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { type Receipt, readReceipt, receiptFilter } from '../../shared/receipt/format.js';
import type { FoundedSession } from '../../shared/session/events.js';
import { timingKeyOf } from '../../shared/session/tags.js';
import type { Ledger } from '../ledger.js';
import { fetchOptionsOf, type MirrorSettings } from '../settings.js';
import type { SourceReader } from '../source/read.js';
import { OfferedReceipts } from '../source/offered-receipts.js';
import { askOrigins, chainThrough, MAX_SESSIONS_ASKED } from '../second-hand/origin.js';
import { ABOUT_A_GAME } from './play.js';
import { type NotTaken, type Taken, takeSecondHand } from '../second-hand/take.js';
import type { SourceTimer } from './authority.js';

export class SecondHandCopier {
  private readonly witnesses: readonly string[];

  constructor(
    private readonly reader: SourceReader,
    private readonly settings: MirrorSettings,
    private readonly ledger: Ledger,
    private readonly timer: SourceTimer,
  ) {
    this.witnesses = settings.selection.witnesses ?? [];
  }

  /** The named keys, and the source's own, since a relay times games under each of its addresses. */
  async keys(): Promise<string[]> {
    if (!this.settings.target.witness) return [];
    return [...this.witnesses, (await this.timer.signingKey()) ?? []].flat();
  }

  /** The sessions of those events that look like receipts of such a key. */
  async sessionsVouchedBy(events: readonly NostrEvent[]): Promise<Set<string>> {
    const keys = await this.keys();
    const named = events.filter(({ pubkey }) => keys.includes(pubkey));
    return new Set(named.flatMap((event) => readReceipt(event)?.session ?? []));
  }

  /** Gives the games that the archive now holds on a witness's word, and the sessions for which nobody vouches. */
  async copy(sessions: readonly NostrEvent[]): Promise<{ games: FoundedSession[]; unvouched: NostrEvent[] }> {
    const games: FoundedSession[] = [];
    const unvouched: NostrEvent[] = [];
    const { relay } = this.reader;
    const { target } = this.settings;
    const [keys, own] = [await this.keys(), await this.timer.signingKey()];
    if (keys.length === 0) return { games, unvouched: [...sessions] };
    const keysFor = async (game: FoundedSession): Promise<string[]> =>
      own && (await this.timer.hasTimed(game, own)) ? [own] : [];
    for (let from = 0; from < sessions.length; from += MAX_SESSIONS_ASKED) {
      const some = sessions.slice(from, from + MAX_SESSIONS_ASKED);
      const ids = some.map(({ id }) => id);
      // Receipts first: an archive stores them last, so it then holds all that they cover.
      const named = new Map(some.map((session) => [session.id, timingKeyOf(session)]));
      const offered = new OfferedReceipts((id) => [...keys, named.get(id)], target.checkSignature);
      await this.reader.readIfAllowed('receipts', receiptFilter(ids), (events) => offered.add(events));
      let told: Record<string, unknown> | undefined;
      for (const session of some) {
        await nextTurn();
        const origin = async (timingRelay: string): Promise<string[]> => {
          told ??= await askOrigins(relay.url, ids, fetchOptionsOf(this.settings));
          return chainThrough(timingRelay, told[session.id], relay.url.relay);
        };
        const receipts = offered.of(session.id);
        const offer = { session, receipts, keysFor, source: sourceOn(relay), origin };
        let outcome = await takeSecondHand(offer, target, this.witnesses).catch(unlessWithheld);
        const claim = receipts.find(({ key, role }) => key === own && role === 'timer');
        if (outcome.state === 'unvouched' && claim && !(await target.has(session.id)))
          outcome = leftOut(claim);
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

function leftOut({ timingRelay, key }: Receipt): NotTaken {
  const remedy = `mirror that address, or trust the source with --witness ${npubEncode(key)}`;
  return {
    state: 'refused',
    reason: `the source has signed as its timer, but it names ${timingRelay.slice(0, 200)}; ${remedy}`,
  };
}

function unlessWithheld(error: unknown): NotTaken {
  if (error instanceof ClosedFailure && ABOUT_A_GAME.test(error.reason))
    return { state: 'refused', reason: error.message };
  throw error;
}
