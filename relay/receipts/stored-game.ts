// Reads a game from the store for its receipt: whole, or not at all.

import { Failure } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { filterOf, type WireFilter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { type Receipt, readReceipt, receiptFilter, type Stamped } from '../../shared/receipt/format.js';
import { isSelected } from '../../shared/receipt/selection.js';
import { type FoundedSession, gatherTerms, playFilter, rivalFilter } from '../../shared/session/events.js';
import type { Losses } from '../losses.js';
import type { EventHead, EventLog } from '../store/event-log.js';
import { readInPortions } from '../store/queries.js';
import { hasTrueId } from '../write/admission.js';

/** Sashité's largest session has 19,200 plies. */
export const MAX_COVERED_EVENTS = 50_000;

export interface GameStore {
  log: EventLog;
  losses?: Losses;
  isWithheld(id: string): boolean;
  checkSignature(event: NostrEvent, sender: { address: string }): boolean | Promise<boolean>;
}

export interface Covered extends Stamped {
  kind: number;
}

export function unfit(reason: string): Failure {
  return new Failure('failed', `no receipt is signed over ${reason}`);
}

/** Where the game is withheld, damaged or lacks an event, its methods throw a `Failure` of the kind `failed`. */
export class StoredGame {
  /** The number in the log of the first of the game's events that has been read, and the stamp of its founding. */
  readonly began: { seq: number; at: number } = {
    seq: Number.POSITIVE_INFINITY,
    at: Number.POSITIVE_INFINITY,
  };

  /** `address` is whose turn the reads take. */
  constructor(
    private readonly store: GameStore,
    private readonly address: string,
  ) {}

  /** Throws `NoGame` if the session does not conform to a stored founding. */
  async terms(id: string): Promise<FoundedSession | undefined> {
    const session = await this.find(id, [Kind.gameSession]);
    const terms = session && (await gatherTerms(session, (wanted) => this.find(wanted)));
    if (terms && this.store.isWithheld(terms.session.rules)) throw unfit('a game whose rules are withheld');
    return terms;
  }

  /**
   * The time for a receipt that is later than `after`, if one is due: the last second up to `closed` in which the game has
   * an event. The session counts as one. A flood ends the receipt early, and so cannot take it from what came before.
   */
  async dueUntil(terms: FoundedSession, after: number, closed: number): Promise<number | undefined> {
    const last = await this.lastStamp(terms, after, closed);
    if (last === undefined) return undefined;
    const reach = await this.reach(terms, last);
    return reach === last ? last : this.lastStamp(terms, after, reach);
  }

  /** Whether a player has sent an event that names the game and matches. */
  async hasPlay({ session }: FoundedSession, filter: WireFilter): Promise<boolean> {
    for await (const [head] of this.heads({ ...playFilter(session), ...filter, limit: 1 }))
      if (head) return true;
    return false;
  }

  /** The receipts of one key, latest first. */
  async receipts(session: string, key: string): Promise<Receipt[]> {
    const receipts: Receipt[] = [];
    const { log } = this.store;
    const filter = filterOf({ ...receiptFilter([session]), authors: [key] });
    for await (const heads of log.scan(filter, await log.head(), this.address)) {
      for await (const portion of readInPortions(log, heads, this.address)) {
        for (const { json } of portion) receipts.push(...[readReceipt(JSON.parse(json)) ?? []].flat());
      }
    }
    return receipts.filter((receipt) => receipt.session === session).sort((a, b) => b.until - a.until);
  }

  /** All that a receipt up to `until` covers, its play newest first. Signatures up to `checkedUntil` were checked for an earlier one. */
  async covered(terms: FoundedSession, until: number, checkedUntil: number): Promise<Covered[]> {
    const covered: Covered[] = [];
    for (const filter of [rivalFilter(terms), { ...playFilter(terms.session), until }]) {
      for await (const events of this.events(filter)) {
        const selected = events.filter((event) => isSelected(event, terms));
        for (const { id, created_at, kind } of selected) covered.push({ id, created_at, kind });

        if (covered.length > MAX_COVERED_EVENTS) throw unfit(`more than ${MAX_COVERED_EVENTS} events`);
        const unchecked = selected.filter(({ created_at }) => created_at > checkedUntil);
        const checks = unchecked.map((event) => this.store.checkSignature(event, { address: this.address }));
        if ((await Promise.all(checks)).includes(false)) throw unfit('a damaged game');
      }
    }
    return covered;
  }

  private async lastStamp(terms: FoundedSession, after: number, until: number): Promise<number | undefined> {
    const { session } = terms;
    const since = Math.max(after + 1, session.createdAt);
    if (since > until) return undefined;
    for await (const events of this.events({ ...playFilter(session), since, until })) {
      const last = events.find((event) => isSelected(event, terms));
      if (last) return last.created_at;
    }
    return after < session.createdAt ? session.createdAt : undefined;
  }

  /** The last second, up to `until`, by which the game has no more events than a receipt covers. It reads only the index. */
  private async reach(terms: FoundedSession, until: number): Promise<number> {
    let room = MAX_COVERED_EVENTS;
    for await (const heads of this.heads(rivalFilter(terms))) room -= heads.length;
    if (room < 0) return -1;
    // The play comes newest first, so this ring ends with the oldest, and its next place holds the first that does not fit.
    const ring: number[] = [];
    let count = 0;
    for await (const heads of this.heads({ ...playFilter(terms.session), until })) {
      for (const { created_at } of heads) ring[count++ % (room + 1)] = created_at;
    }
    return count <= room ? until : (ring[count % (room + 1)] as number) - 1;
  }

  private async find(id: string, kinds?: number[]): Promise<NostrEvent | undefined> {
    for await (const [event] of this.events({ ids: [id], kinds })) return event;
    return undefined;
  }

  private async *heads(wire: WireFilter): AsyncGenerator<EventHead[]> {
    const { log, losses } = this.store;
    const filter = filterOf(wire);
    const pages = log.scan(filter, await log.head(), this.address);
    yield* losses?.screen(filter, pages) ?? pages;
  }

  private async *events(wire: WireFilter): AsyncGenerator<NostrEvent[]> {
    const { log, isWithheld } = this.store;
    for await (const heads of this.heads(wire)) {
      if (heads.some(({ id }) => isWithheld(id))) throw unfit('a withheld game');
      for await (const portion of readInPortions(log, heads, this.address)) {
        const events: NostrEvent[] = [];
        for (const { seq, json } of portion) {
          if (log.slices.isSpent()) await log.slices.next(this.address);
          const event: NostrEvent = JSON.parse(json);
          if (!hasTrueId(event)) throw unfit('a damaged game');
          this.began.seq = Math.min(this.began.seq, seq);
          if (wire.ids) this.began.at = Math.min(this.began.at, event.created_at);
          events.push(event);
        }
        yield events;
      }
    }
  }
}
