// Reads what a game's receipt covers. The roll says which events those are, so one that merely mentions the game is never read.

import { Failure } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { filterOf, type WireFilter } from '../../shared/nostr/filter.js';
import { type Receipt, readReceipt, receiptFilter, type Stamped } from '../../shared/receipt/format.js';
import { isCovered } from '../../shared/receipt/selection.js';
import { type FoundedSession, playFilter, rivalFilter } from '../../shared/session/events.js';
import { GameReader, type GameStore, Withheld } from '../read/game-reader.js';
import type { Match } from '../store/event-log.js';
import { headMatches } from '../store/index-plan.js';
import { readRoll } from '../store/rolls.js';
import { hasTrueId } from '../true-id.js';

export interface SigningStore extends GameStore {
  checkSignature(event: NostrEvent, sender: { address: string }): boolean | Promise<boolean>;
}

export type Covered = Stamped & Pick<NostrEvent, 'kind' | 'pubkey'>;

/** Signatures are checked this many at a time. */
const CHECKS_AT_ONCE = 64;

export function unfit(reason: string): Failure {
  return new Failure('failed', `no receipt is signed over ${reason}`);
}

function sound(event: NostrEvent): NostrEvent {
  if (!hasTrueId(event)) throw unfit('a damaged game');
  return event;
}

/** What signing needs of a game. A caller that has just read many games at once may give this from memory. */
export interface GameToSign extends Pick<StoredGame, 'terms' | 'beganAt' | 'receipts' | 'covered'> {
  play(): Promise<Pick<Match, 'created_at' | 'kind'>[]>;
}

/** Its methods throw where the game is withheld, damaged or lacks an event. */
export class StoredGame {
  private constructor(
    private readonly store: SigningStore,
    private readonly address: string,
    private readonly reader: GameReader,
    readonly terms: FoundedSession,
    /** The stamp of the first of the events that found it. */
    readonly beganAt: number,
  ) {}

  /** `address` is whose turn the reads take. Throws `NoGame` if the session does not conform to a stored founding. */
  static async open(store: SigningStore, id: string, address: string): Promise<StoredGame | undefined> {
    const reader = new GameReader(store, address);
    const terms = await reader.terms(id);
    if (!terms) return undefined;
    if (store.isWithheld?.(terms.session.rules)) throw new Withheld();
    const stamps = terms.foundingEvents.map((event) => sound(event).created_at);
    return new StoredGame(store, address, reader, terms, Math.min(...stamps));
  }

  /** The records of the players' plies and conclusions, newest first. */
  play(until?: number): Promise<Match[]> {
    const { session } = this.terms;
    return this.records(session.id, { ...playFilter(session), until });
  }

  /** The receipts of one key, latest first. */
  async receipts(key: string): Promise<Receipt[]> {
    const { id } = this.terms.session;
    const receipts: Receipt[] = [];
    // One that is withheld binds its signer all the same.
    const reader = new GameReader({ log: this.store.log }, this.address);
    for await (const event of reader.events({ ...receiptFilter([id]), authors: [key] })) {
      const receipt = readReceipt(sound(event));
      if (receipt?.session === id) receipts.push(receipt);
    }
    return receipts.sort((a, b) => b.until - a.until);
  }

  /** All that a receipt up to `until` covers, its play newest first. Signatures up to `checkedUntil` were checked for an earlier one. */
  async covered(until: number, checkedUntil: number): Promise<Covered[]> {
    const { terms, store, address } = this;
    const records = [
      ...(await this.records(terms.founding.id, rivalFilter(terms))),
      ...(await this.play(until)),
    ];
    const covered: Covered[] = [];
    const unchecked: NostrEvent[] = [];
    const check = async (): Promise<void> => {
      const checks = unchecked.splice(0).map((event) => store.checkSignature(event, { address }));
      if ((await Promise.all(checks)).includes(false)) throw unfit('a damaged game');
    };
    for await (const event of this.reader.read(records)) {
      if (!isCovered(sound(event), terms)) continue;
      const { id, created_at, kind, pubkey } = event;
      if (store.isWithheld?.(id)) throw new Withheld();
      covered.push({ id, created_at, kind, pubkey });
      if (created_at > checkedUntil && unchecked.push(event) === CHECKS_AT_ONCE) await check();
    }
    await check();
    return covered;
  }

  /** The index must have each match that the roll has. What else it has is read only where the roll may not be whole. */
  private async records(parent: string, wire: WireFilter): Promise<Match[]> {
    const { log, losses } = this.store;
    const filter = filterOf(wire);
    const { entries, wholeFrom } = await readRoll(log, parent, wire.authors ?? [], this.address);
    const owed = new Set(entries.filter((entry) => headMatches(filter, entry)).map(({ seq }) => seq));
    const records: Match[] = [];
    // Without the authors, the index answers alone.
    const pages = log.matches({ ...filter, authors: undefined }, await log.head(), this.address);
    for await (const page of losses?.screen(filter, pages, 'parts') ?? pages) {
      for (const match of page) {
        if (owed.delete(match.seq) || (match.seq < wholeFrom && (await this.selects(match))))
          records.push(match);
      }
    }
    if (owed.size > 0) throw unfit('a game that the index has in part');
    return records;
  }

  private async selects(match: Match): Promise<boolean> {
    for await (const event of this.reader.read([match])) return isCovered(sound(event), this.terms);
    return false;
  }
}
