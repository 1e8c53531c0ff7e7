// An archive's receipts: its own, as a witness of what a timing relay held, and those that it keeps for others.

import { Batcher } from '../../relay/batcher.js';
import {
  type Circumstances,
  Notary,
  type NotaryContext,
  type ServerKey,
  type Signed,
  serverKeyOf,
} from '../../relay/receipts/notary.js';
import { type GameToSign, StoredGame, unfit } from '../../relay/receipts/stored-game.js';
import type { EventLog } from '../../relay/store/event-log.js';
import { Note, notesUnder } from '../../relay/store/notes.js';
import { applySeals, type Seal } from '../../relay/store/seals.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { filterOf } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import { type Claim, type Receipt, readReceipt } from '../../shared/receipt/format.js';
import type { FoundedSession } from '../../shared/session/events.js';
import { ensureKey } from '../../storage/server-key.js';
import type { Stores } from '../../storage/stores.js';
import { filterOfGames, type HeldGame } from './held-game.js';

const OWN_ADDRESS = 'mirror';

export interface WitnessTerms extends Pick<NotaryContext, 'signatures'> {
  checkSignature: SignatureCheck;
  eventQuotaBytes: number;
  /** By default, what the store's lists withhold when it is opened. */
  isWithheld?(id: string): boolean;
}

function contextOf({ log, account }: Stores, terms: WitnessTerms): NotaryContext {
  return {
    log,
    losses: account.losses,
    isWithheld: terms.isWithheld,
    signatures: terms.signatures,
    checkSignature: (event) => terms.checkSignature(event),
    roomBytes: { underWay: terms.eventQuotaBytes, concluded: terms.eventQuotaBytes },
  };
}

export function notaryOf(stores: Stores, terms: WitnessTerms): Notary {
  return new Notary(contextOf(stores, terms));
}

function sealsOf({ session, founding }: FoundedSession, until: number): Seal[] {
  return [
    { parent: founding.id, until: session.createdAt },
    { parent: session.id, until },
  ];
}

/** From then on the store takes no move of the game up to that second, and no earlier session of its founding. */
export async function sealGame(log: EventLog, game: FoundedSession, until: number): Promise<void> {
  await log.changeNotes((view) => applySeals(view, sealsOf(game, until)));
}

/** Games that are worked on at once share their transactions and their scans. */
export class Witness {
  private readonly notary: Notary;
  private readonly seals: Batcher<Seal[]>;
  /** False if one of a batch's games may have gained an event since it was read. */
  private readonly isAsRead: Batcher<HeldGame, boolean>;

  private constructor(
    private readonly store: NotaryContext,
    readonly key: ServerKey,
  ) {
    const { log } = store;
    this.notary = new Notary(store);
    this.seals = new Batcher((seals) => log.changeNotes((view) => applySeals(view, seals.flat())));
    this.isAsRead = new Batcher(async (games) => {
      const readAt = Math.min(...games.map(({ trustedAt = 0 }) => trustedAt));
      const filter = filterOf(filterOfGames(games.map(({ terms }) => terms)));
      let isSame = true;
      for await (const page of log.matches(filter, await log.head(), OWN_ADDRESS))
        isSame &&= page.every(({ seq }) => seq <= readAt);
      return games.map(() => isSame);
    });
  }

  static async open(stores: Stores, terms: WitnessTerms): Promise<Witness> {
    const withheld = new Set<string>();
    for await (const [id] of terms.isWithheld ? [] : notesUnder(stores.log, `${Note.moderationList}event/`))
      withheld.add(id);
    const context = contextOf(stores, {
      ...terms,
      isWithheld: terms.isWithheld ?? ((id) => withheld.has(id)),
    });
    return new Witness(context, serverKeyOf(await ensureKey(stores.key)));
  }

  /**
   * For a game that was copied directly from its timing relay, and is known to be whole up to the second `closed`. Signs
   * and seals it up to then. `timer` is that relay's announced key, and the gaps that its own receipts list.
   */
  sign(
    id: string,
    closed: number,
    timer: Pick<Claim, 'timerKey' | 'gaps'>,
    held?: HeldGame,
  ): Promise<Signed> {
    const read = held && this.fromMemory(held);
    // It is asked once the game is sealed, and until then another process could add a move.
    const covered: GameToSign['covered'] = async (...times) => {
      const sealed =
        held && (await this.isAsRead.add(held)) ? read : await StoredGame.open(this.store, id, OWN_ADDRESS);
      if (!sealed) throw unfit('a game that is gone');
      return sealed.covered(...times);
    };
    const circumstances: Circumstances = {
      key: this.key,
      closed,
      address: OWN_ADDRESS,
      maySign: () => this.store.log.role === 'archive',
      roleIn: async () => ({ role: 'witness', ...timer }),
    };
    return this.notary.sign(id, circumstances, read && { ...read, covered });
  }

  /**
   * Stores another server's receipt, if it is authentic and true of the game as the archive holds it. One by the key that
   * the players of `game` named also seals it, since anyone who gets that relay's address can announce its key.
   */
  async keep(event: NostrEvent, game?: FoundedSession, held?: HeldGame): Promise<boolean> {
    if (!(await this.notary.keep(event, OWN_ADDRESS, held && this.fromMemory(held)))) return false;
    const receipt = readReceipt(event) as Receipt;
    held?.receipts.push(receipt);
    held?.receipts.sort((a, b) => b.until - a.until);
    if (game?.timingKey === event.pubkey) await this.seals.add(sealsOf(game, receipt.until));
    return true;
  }

  /** Nothing if the notary could find fault with the game. It then reads the game for itself. */
  private fromMemory({ terms, events, receipts, trustedAt }: HeldGame): GameToSign | undefined {
    const { losses, isWithheld } = this.store;
    const ids = [terms.session.rules, terms.founding.id, ...events.map(({ id }) => id)];
    if (trustedAt === undefined || losses?.mayLackEventsFrom(0) || ids.some((id) => isWithheld?.(id)))
      return undefined;
    const newestFirst = events.toReversed();
    return {
      terms,
      beganAt: 0,
      play: async () => newestFirst.filter(({ kind }) => kind !== Kind.gameSession),
      receipts: async (key) => receipts.filter((receipt) => receipt.key === key),
      covered: async (until) =>
        newestFirst.filter(({ kind, created_at }) => kind === Kind.gameSession || created_at <= until),
    };
  }
}
