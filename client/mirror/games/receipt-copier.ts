// For games that come straight from their timing relay: copies its receipts, and has the archive sign as witness.

import { npubEncode } from 'nostr-tools/nip19';
import { eventId } from '../../../shared/nostr/event.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { isTrueOf, type Receipt, receiptFilter } from '../../../shared/receipt/format.js';
import { isSelected, parentOf } from '../../../shared/receipt/selection.js';
import type { FoundedSession } from '../../../shared/session/events.js';
import { Damaged } from '../../../shared/session/source.js';
import type { Ledger } from '../ledger.js';
import type { SourceReader, Take } from '../source-reader.js';
import type { MirrorTarget } from '../target.js';
import { heldEvents, heldReceipts } from './held-game.js';
import { type Offered, OfferedReceipts, worthKeeping } from './offered-receipts.js';
import { PLAY_KINDS, type PlayCopier } from './play-copier.js';
import type { Timing } from './timing.js';

/** A conclusion that is stamped further ahead than this is not waited for. */
const MAX_WAIT_SECONDS = 60;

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
    const offered = new OfferedReceipts(timing.key ? [timing.key] : []);
    await this.reader.readIfAllowed(
      'receipts',
      receiptFilter(games.map(({ session }) => session.id)),
      async (events) => {
        for (const event of events) offered.add(event);
      },
    );
    const due: FoundedSession[] = [];
    for (const game of games) {
      if (
        (await this.newAmong(offered, game, timing)).length > 0 ||
        (await this.hasNews(game, timing, PLAY_KINDS))
      )
        due.push(game);
    }
    // Read again, now that the receipts are in hand and the time to be witnessed is past.
    const { whole, seen } = await this.readAgain(due);
    const tooRecent: string[] = [];
    for (const game of whole) {
      try {
        const isSound = await this.keep(game, await this.newAmong(offered, game, timing), timing);
        const isPartial = isSound && (await this.witness(game, seen, timing)) === 'partial';
        if (isPartial && (await this.hasNews(game, timing, [Kind.conclusion])))
          tooRecent.push(game.session.id);
      } catch (error) {
        if (!(error instanceof Damaged)) throw error;
        this.ledger.lacks({ item: 'receipts', state: 'refused', id: game.session.id, reason: error.message });
      }
    }
    return tooRecent;
  }

  /** Another key's receipt that looked ahead would close the game to second-hand moves. */
  private async newAmong(
    offered: OfferedReceipts,
    { session }: FoundedSession,
    { key, askedAtMs }: Timing,
  ): Promise<Offered[]> {
    const wanted = offered
      .of(session.id)
      .filter((receipt) => receipt.key === key || receipt.until * 1000 <= askedAtMs);
    return wanted.length === 0
      ? []
      : worthKeeping(wanted, await heldReceipts(this.target, session.id), key ? [key] : []);
  }

  private async readAgain(
    games: readonly FoundedSession[],
  ): Promise<{ whole: FoundedSession[]; seen: Set<string> }> {
    const seen = new Set<string>();
    if (games.length === 0) return { whole: [], seen };
    const byId = new Map(games.map(({ session }) => [session.id, session]));
    const incomplete = await this.play.copyAgain([...byId.keys()], async (id) => byId.get(id), seen);
    const takeRivals: Take = async (events) => {
      const rivals = events.filter((event) => games.some((game) => isSelected(event, game)));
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

  /** The relay's own is kept even if it does not match, since it then shows that the relay has lost an event or lied. */
  private async keep(game: FoundedSession, offered: readonly Offered[], { key }: Timing): Promise<boolean> {
    const { id } = game.session;
    const events = await heldEvents(this.target, game);
    const isBroken = (receipt: Receipt): boolean => receipt.key === key && !isTrueOf(receipt, events);
    let broken = (await heldReceipts(this.target, id)).find(isBroken);
    for (const receipt of offered) {
      if (!broken && isBroken(receipt)) {
        if ((await this.ledger.copy(this.target, 'receipts', [receipt.event])).length > 0) broken = receipt;
      } else if (await this.target.witness?.keep(receipt.event))
        this.ledger.got('receipts', receipt.id, 'copied');
      else if (receipt.key === key && !broken) {
        const reason = 'it is damaged, or there is no room for it';
        this.ledger.lacks({ item: 'receipts', state: 'refused', id: receipt.id, reason });
      }
    }
    if (!broken) return true;
    const reason = `the timing relay's events do not match its own receipt ${broken.id}`;
    this.ledger.lacks({ item: 'sessionEvents', state: 'absent', id, reason });
    return false;
  }

  /** Whether the archive holds an event of those kinds that it has not witnessed, and may soon. */
  private async hasNews(
    { session }: FoundedSession,
    { askedAtMs }: Timing,
    kinds: number[],
  ): Promise<boolean> {
    const { witness } = this.target;
    if (!witness) return false;
    const last = (await heldReceipts(this.target, session.id)).find(({ key }) => key === witness.key);
    const until = Math.floor(askedAtMs / 1000) + MAX_WAIT_SECONDS;
    const filter = {
      kinds,
      authors: Object.values(session.players),
      '#e': [session.id],
      since: (last?.until ?? -1) + 1,
      until,
    };
    for await (const page of this.target.records(filter)) if (page.length > 0) return true;
    return false;
  }

  private async witness(
    game: FoundedSession,
    seen: ReadonlySet<string>,
    timing: Timing,
  ): Promise<string | undefined> {
    const { askedAtMs: copyBeganMs, windowSeconds, key: timerKey } = timing;
    const { id } = game.session;
    if ((await heldEvents(this.target, game)).every((event) => seen.has(event.id))) {
      const { witness } = this.target;
      const signed = await witness?.sign(id, { copyBeganMs, windowSeconds, timerKey });
      if (witness && signed !== 'unsigned')
        this.ledger.note(`the archive signs as witness with the key ${npubEncode(witness.key)}`);
      return signed;
    }
    this.ledger.note(
      `the game ${id} was not witnessed: the archive holds an event that its timing relay lacks`,
    );
    return undefined;
  }
}
