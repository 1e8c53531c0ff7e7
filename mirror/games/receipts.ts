// For games that come straight from their timing relay: copies its receipts, and has the archive sign as witness.

import { npubEncode } from 'nostr-tools/nip19';
import { eventId } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { gapsOfTimer, receiptFilter } from '../../shared/receipt/format.js';
import { checkRecord, isRefuted, type Vouching } from '../../shared/receipt/record.js';
import { isCovered, parentOf, timingRelayOf } from '../../shared/receipt/selection.js';
import { firstKeys, whyNoTimer } from '../../shared/receipt/trust.js';
import type { FoundedSession } from '../../shared/session/events.js';
import { Damaged } from '../../shared/session/source.js';
import type { Ledger } from '../ledger.js';
import type { SourceReader, Take } from '../source/read.js';
import type { MirrorTarget } from '../target.js';
import { type Covered, heldEvents, heldReceipts } from '../store/held-game.js';
import { type Offered, OfferedReceipts, worthKeeping } from '../source/offered-receipts.js';
import { PLAY_KINDS, type PlayCopier } from './play.js';
import type { Timing } from '../source/timing.js';

/** A conclusion that is stamped further ahead than this is not waited for. */
const MAX_WAIT_SECONDS = 60;
/** After a window has closed: for the relay's clock, and for an event that it has taken and not yet stored. */
const MARGIN_SECONDS = 5;

/** The key that both players named, or else that of a relay which has a window. */
function keysOf(game: FoundedSession, relay: Timing): readonly string[] {
  return firstKeys(game, { relay });
}

export class ReceiptCopier {
  constructor(
    private readonly reader: SourceReader,
    private readonly target: MirrorTarget,
    private readonly ledger: Ledger,
    private readonly play: PlayCopier,
  ) {}

  /**
   * For one portion of games that are held. `timing` must have been read before this call. Gives the sessions whose
   * conclusion is too recent to be witnessed.
   */
  async copy(games: readonly FoundedSession[], timing: Timing): Promise<string[]> {
    const keys = new Map(games.map((game) => [game.session.id, keysOf(game, timing)]));
    const offered = new OfferedReceipts((id) => keys.get(id) ?? [], this.target.checkSignature);
    await this.reader.readIfAllowed('receipts', receiptFilter([...keys.keys()]), (events) =>
      offered.add(events),
    );
    const due: FoundedSession[] = [];
    const tooRecent: string[] = [];
    for (const game of games) {
      const hasReceipts = (await this.newAmong(offered, game, timing)).length > 0;
      if (!hasReceipts && !(await this.hasNews(game, timing))) continue;
      if (this.mayWitness(game, timing) || hasReceipts) due.push(game);
      else await this.unlessDamaged(game, () => this.keep(game, [], timing));
    }
    // Read again, now that the receipts are in hand and the time to be witnessed is past.
    const { whole, seen } = await this.readAgain(due);
    for (const game of whole) {
      await this.unlessDamaged(game, async () => {
        const { events, record } = await this.keep(game, await this.newAmong(offered, game, timing), timing);
        if (isRefuted(record) || !this.mayWitness(game, timing)) return;
        const { id } = game.session;
        if (!events.every((event) => seen.has(event.id)))
          this.ledger.note(
            `the game ${id} was not witnessed: the archive holds an event that its timing relay lacks`,
          );
        else if (await this.witness(game, events, record, timing)) tooRecent.push(id);
      });
    }
    return tooRecent;
  }

  private async unlessDamaged({ session }: FoundedSession, work: () => Promise<unknown>): Promise<void> {
    await work().catch((error: unknown) => {
      if (!(error instanceof Damaged)) throw error;
      this.ledger.lacks({ item: 'receipts', state: 'refused', id: session.id, reason: error.message });
    });
  }

  /** Another key's receipt that looked ahead would close the game to second-hand moves. */
  private async newAmong(offered: OfferedReceipts, game: FoundedSession, timing: Timing): Promise<Offered[]> {
    const { session } = game;
    const keys = keysOf(game, timing);
    const wanted = offered
      .of(session.id)
      .filter(({ timingRelay }) => timingRelay === timingRelayOf(session))
      .filter(({ key, until }) => keys.includes(key) || until * 1000 <= timing.askedAtMs);
    return wanted.length === 0 ? [] : worthKeeping(wanted, await heldReceipts(this.target, session.id), keys);
  }

  private async readAgain(
    games: readonly FoundedSession[],
  ): Promise<{ whole: FoundedSession[]; seen: Set<string> }> {
    const seen = new Set<string>();
    if (games.length === 0) return { whole: [], seen };
    const byId = new Map(games.map(({ session }) => [session.id, session]));
    const incomplete = await this.play.copyAgain([...byId.keys()], async (id) => byId.get(id), seen);
    const takeRivals: Take = async (events) => {
      const rivals = events.filter((event) => games.some((game) => isCovered(event, game)));
      const options = { areTimedPlay: true, origin: [this.reader.relay.url.relay] };
      for (const { id } of await this.ledger.copy(this.target, 'sessionEvents', rivals, options))
        seen.add(id);
      for (const rival of rivals) {
        // A false copy beside its true event hides nothing.
        const isHeld = await Promise.all([rival.id, eventId(rival)].map((id) => this.target.has(id)));
        if (!isHeld.includes(true)) incomplete.add(parentOf(rival) ?? '');
      }
    };
    const filter = {
      kinds: [Kind.gameSession],
      '#e': [...new Set(games.map(({ founding }) => founding.id))],
    };
    const { held, lacking } = await this.reader.read('sessionEvents', filter, takeRivals, true);
    for (const id of held) seen.add(id);
    for (const names of lacking) if (!names.some((id) => seen.has(id))) return { whole: [], seen };
    const whole = games.filter(
      ({ session, founding }) => !incomplete.has(session.id) && !incomplete.has(founding.id),
    );
    return { whole, seen };
  }

  /** The timer's own is kept even if it does not match, since it then shows that the relay has lost an event or lied. */
  private async keep(
    game: FoundedSession,
    offered: readonly Offered[],
    timing: Timing,
  ): Promise<{ events: Covered[]; record: Vouching }> {
    const { target, ledger } = this;
    const { id } = game.session;
    const events = await heldEvents(target, game);
    const held = await heldReceipts(target, id);
    const atHand = { selected: events, keys: keysOf(game, timing) };
    const record = checkRecord({ ...atHand, receipts: [...held, ...offered] });
    const checked = new Map(record.receipts.map((receipt) => [receipt.id, receipt]));
    let lacksEvidence = held.every((one) => !checked.get(one.id)?.counts || checked.get(one.id)?.matches);
    for (const { event } of offered) {
      const { counts, matches } = checked.get(event.id) ?? {};
      if (matches && (await target.witness?.keep(event, game))) ledger.got('receipts', event.id, 'copied');
      else if (matches && counts)
        ledger.lacks({ item: 'receipts', state: 'refused', id: event.id, reason: 'there is no room for it' });
      else if (counts && lacksEvidence)
        lacksEvidence = (await ledger.copy(target, 'receipts', [event])).length === 0;
    }
    if (isRefuted(record)) ledger.lacks({ item: 'sessionEvents', state: 'absent', id, reason: record.text });
    return { events, record };
  }

  /** Whether the archive holds a move or a conclusion that it has not witnessed, and may soon. */
  private async hasNews({ session }: FoundedSession, { askedAtMs }: Timing): Promise<boolean> {
    const { witness } = this.target;
    if (!witness) return false;
    const last = (await heldReceipts(this.target, session.id)).find(({ key }) => key === witness.key);
    const until = Math.floor(askedAtMs / 1000) + MAX_WAIT_SECONDS;
    const filter = {
      kinds: PLAY_KINDS,
      authors: Object.values(session.players),
      '#e': [session.id],
      since: (last?.until ?? -1) + 1,
      until,
    };
    for await (const page of this.target.records(filter)) if (page.length > 0) return true;
    return false;
  }

  /** Says why not, if so. */
  private mayWitness(game: FoundedSession, timing: Timing): boolean {
    const why = whyNoTimer(game, timing);
    if (why)
      this.ledger.note(`the archive does not sign for games of ${this.reader.relay.url.relay}: ${why}`);
    return !why;
  }

  /**
   * A relay that signs receipts lists its outages there, so the archive says no more than those do, and passes the
   * outages on. Gives whether a conclusion is left that a later look may cover.
   */
  private async witness(
    game: FoundedSession,
    events: readonly Covered[],
    { receipts, by }: Vouching,
    { askedAtMs, windowSeconds = 0, signsReceipts, key: timerKey }: Timing,
  ): Promise<boolean> {
    const { witness } = this.target;
    const { id } = game.session;
    const now = Math.floor(askedAtMs / 1000);
    const past = now - windowSeconds - 1 - MARGIN_SECONDS;
    const closed = signsReceipts || game.timingKey !== undefined ? Math.min(past, by?.until ?? -1) : past;
    const gaps = receipts.filter(({ counts }) => counts).flatMap(gapsOfTimer);
    if (witness && closed >= 0 && (await witness.sign(id, { closed, timerKey, gaps })) !== 'unsigned')
      this.ledger.note(`the archive signs as witness with the key ${npubEncode(witness.key)}`);
    const ends = events.flatMap(({ kind, created_at }) =>
      kind === Kind.conclusion && created_at > closed ? created_at : [],
    );
    // The relay may be a little late with its receipt.
    if (ends.some((at) => past - MAX_WAIT_SECONDS <= at && at <= now + MAX_WAIT_SECONDS)) return true;
    if (ends.some((at) => at <= past))
      this.ledger.note(
        `the end of the game ${id} was not witnessed: its timing relay has signed no receipt for it`,
      );
    return false;
  }
}
