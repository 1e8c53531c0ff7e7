// A timing store takes no game event by copy, unless its own receipt proves that it once held it.

import { queryPages } from '../../client/network/paged-query.js';
import { ClosedFailure, withRelay } from '../../client/network/relay-client.js';
import { sourceOn } from '../../games/replay/sources.js';
import { NO_QUOTA } from '../../relay/store/event-log.js';
import { applySeals } from '../../relay/store/seals.js';
import { Failure } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { publicKeyOf, type SignatureCheck } from '../../shared/nostr/signature.js';
import { readReceipt } from '../../shared/receipt/format.js';
import { parentOf } from '../../shared/receipt/selection.js';
import { Sifter } from '../../shared/session/sifter.js';
import { Damaged, type EventSource, sourceOver } from '../../shared/session/source.js';
import { orDamage } from '../../storage/recovery/account/lookup.js';
import type { Stores } from '../../storage/stores.js';
import type { GamePile } from '../second-hand/game-pile.js';
import { findHeld, heldReceipts } from '../store/held-game.js';
import { type Offered, OfferedReceipts } from '../source/offered-receipts.js';
import { type NotTaken, takeSecondHand } from '../second-hand/take.js';
import { storeTarget } from '../store/store.js';
import type { MirrorTarget } from '../target.js';

/** By session, for each game that a receipt of the store's covers. `copied` is empty if nothing was lacking. */
export type Outcomes = Map<string, { state: 'taken'; copied: NostrEvent[] } | NotTaken>;

export class TakeBack {
  /** The checks of a second-hand copy run against this. It stores nothing, and so only says what is lacking. */
  private readonly trial: MirrorTarget;

  private constructor(
    private readonly stores: Stores,
    private readonly key: string,
    private readonly checkSignature: SignatureCheck,
  ) {
    const options = { checkSignature, eventQuotaBytes: NO_QUOTA.bytes, takesSessionEvents: false };
    this.trial = {
      ...storeTarget(stores, options),
      copyGame: async () => undefined,
      witness: { key, sign: async () => 'unsigned', keep: async () => true },
    };
  }

  /** Nothing for a store that has never timed a game with its present key. */
  static async open(stores: Stores, checkSignature: SignatureCheck): Promise<TakeBack | undefined> {
    const secret = stores.log.role === 'timing' && (await orDamage(stores.key.read()));
    return secret instanceof Uint8Array
      ? new TakeBack(stores, publicKeyOf(secret), checkSignature)
      : undefined;
  }

  /** The pile need have only what the store lacks. */
  async fromPile(pile: GamePile): Promise<Outcomes> {
    const sessionOf = (event: NostrEvent): string | undefined =>
      event.kind === Kind.gameSession ? event.id : (parentOf(event) ?? readReceipt(event)?.session);
    const outcomes: Outcomes = new Map();
    for (const id of new Set(pile.events.flatMap((event) => sessionOf(event) ?? []))) {
      const offered = new OfferedReceipts(() => [this.key], this.checkSignature);
      await offered.add(pile.about(id).filter((event) => this.isOwn(event)));
      await this.take(id, offered.of(id), pile.source, outcomes);
    }
    return outcomes;
  }

  /** Throws a `Failure` if the relay cannot be asked, or may not have given all of the store's receipts. */
  fromRelay(url: string, outcomes: Outcomes): Promise<void> {
    return withRelay(url, {}, async (relay) => {
      const offered = new OfferedReceipts(() => [this.key], this.checkSignature);
      const sessions = new Set<string>();
      const { gaps } = await queryPages(
        relay,
        { kinds: [Kind.receipt], authors: [this.key] },
        async (events) => {
          for (const event of events) {
            const session = this.isOwn(event) && readReceipt(event)?.session;
            if (!session || (await this.stores.log.has(event.id))) continue;
            await offered.add([event]);
            if (offered.of(session).length > 0) sessions.add(session);
          }
        },
      );
      for (const id of sessions) await this.take(id, offered.of(id), sourceOn(relay), outcomes);
      if (gaps[0]) throw new Failure('unavailable', `${url} may not have given all receipts: ${gaps[0]}`);
    });
  }

  private isOwn(event: NostrEvent): boolean {
    return event.pubkey === this.key && readReceipt(event)?.role === 'timer';
  }

  private async take(id: string, offered: Offered[], source: EventSource, outcomes: Outcomes): Promise<void> {
    try {
      const held = (await heldReceipts(this.trial, id)).filter(({ key }) => key === this.key);
      const until = Math.max(
        ...[...offered, ...held].flatMap((one) => (one.role === 'timer' ? one.until : [])),
      );
      if (until >= 0) outcomes.set(id, await this.takeUpTo(until, id, offered, source));
    } catch (error) {
      const isAboutGame = error instanceof Damaged || error instanceof ClosedFailure;
      if (!isAboutGame && !(error instanceof Failure && error.kind === 'failed')) throw error;
      outcomes.set(id, { state: 'refused', reason: error.message });
    }
  }

  /**
   * A server may be running. Once the game is sealed no move can get into the receipt's time, so it is checked again
   * then. Events and receipts go in as one write, so that the server never signs over a part of them.
   */
  private async takeUpTo(
    until: number,
    id: string,
    receipts: Offered[],
    source: EventSource,
  ): Promise<{ state: 'taken'; copied: NostrEvent[] } | NotTaken> {
    const { log } = this.stores;
    const sifter = new Sifter(source, this.checkSignature);
    const session = (await findHeld(this.trial, id)) ?? (await sifter.find(id));
    if (!session) return { state: 'no-game', reason: 'its session is missing' };
    const offer = { session, receipts, isOwn: true, origin: async () => [] };
    const first = await takeSecondHand({ ...offer, source }, this.trial, [this.key]);
    if (first.state !== 'taken' || first.copied.length === 0) return first;

    const { founding, session: terms } = first.game;
    const rules = (await log.has(terms.rules)) ? undefined : await sifter.find(terms.rules);
    const seals = [
      { parent: founding.id, until: terms.createdAt },
      { parent: id, until },
    ];
    await log.changeNotes((view) => applySeals(view, seals));
    const sealed = await takeSecondHand({ ...offer, source: sourceOver(first.copied) }, this.trial, [
      this.key,
    ]);
    if (sealed.state !== 'taken') return sealed;
    const writes = sealed.copied.map((event) => ({ event, json: JSON.stringify(event), mends: true }));
    await log.append(writes, NO_QUOTA);
    // No receipt covers the Rule System, so it is a copy like any other.
    const isCopied = rules?.kind === Kind.ruleSystem && (await this.trial.copy([rules]))[0] === 'accepted';
    return { state: 'taken', copied: isCopied ? [rules, ...sealed.copied] : sealed.copied };
  }
}
