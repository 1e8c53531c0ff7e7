// A timing store takes no game event by copy, unless its own receipt proves that it once held it.

import { withRelay } from '../../client/network/connect.js';
import { ClosedFailure } from '../../client/network/relay/client.js';
import { queryPages } from '../../client/network/relay/paged-query.js';
import { sourceOn } from '../../games/replay/sources.js';
import { readKeyRing } from '../../relay/receipts/key-ring.js';
import { serverKeyOf } from '../../relay/receipts/notary.js';
import { NO_QUOTA } from '../../relay/store/event-log.js';
import { findStoredEvent } from '../../relay/store/queries.js';
import { Failure } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import { readReceipt } from '../../shared/receipt/format.js';
import { parentOf } from '../../shared/receipt/selection.js';
import { Sifter } from '../../shared/session/sifter.js';
import { type EventSource, sourceOver } from '../../shared/session/source.js';
import { orDamage } from '../../storage/recovery/account/lookup.js';
import type { Stores } from '../../storage/stores.js';
import type { GamePile } from '../second-hand/game-pile.js';
import { examine, type NotTaken, notTaken } from '../second-hand/take.js';
import { type Offered, OfferedReceipts } from '../source/offered-receipts.js';
import { heldReceipts } from '../store/held-game.js';
import { keepRetirements, notRetired } from '../store/retirements.js';
import { keepEvents, type MirrorStore, openMirrorStore } from '../store/store.js';
import { sealGame } from '../store/witness.js';

/** `copied` is empty if nothing was lacking. */
type Outcome = { state: 'taken'; copied: NostrEvent[] } | NotTaken;
/** By session, for each game that a receipt of the store's covers. */
export type Outcomes = Map<string, Outcome>;

export class TakeBack {
  private constructor(
    private readonly store: MirrorStore,
    /** The present one, and those that it has replaced. */
    private readonly keys: string[],
  ) {}

  /** Nothing for a store that has no key, or times no games. */
  static async open(stores: Stores, checkSignature: SignatureCheck): Promise<TakeBack | undefined> {
    const secret = stores.log.role === 'timing' && (await orDamage(stores.key.read()));
    if (!(secret instanceof Uint8Array)) return undefined;
    const terms = { checkSignature, eventQuotaBytes: NO_QUOTA.bytes, takesSessionEvents: false };
    const present = serverKeyOf(secret);
    const { earlier } = await readKeyRing(stores.log, present).catch(() => ({ earlier: [] }));
    return new TakeBack(await openMirrorStore(stores, terms), [present.pubkey, ...earlier]);
  }

  /** The pile need have only what the store lacks. */
  async fromPile(pile: GamePile): Promise<Outcomes> {
    const sessionOf = (event: NostrEvent): string | undefined =>
      event.kind === Kind.gameSession ? event.id : (parentOf(event) ?? readReceipt(event)?.session);
    const outcomes: Outcomes = new Map();
    await keepRetirements(this.store, pile.events, this.keys);
    for (const id of new Set(pile.events.flatMap((event) => sessionOf(event) ?? []))) {
      const offered = new OfferedReceipts(() => this.keys, this.store.checkSignature);
      await offered.add(pile.about(id).filter((event) => this.isOwn(event)));
      await this.take(id, offered.of(id), pile.source, outcomes);
    }
    return outcomes;
  }

  /** Throws a `Failure` if the relay cannot be asked, or may not have given all of the store's receipts. */
  fromRelay(url: string, outcomes: Outcomes): Promise<void> {
    return withRelay(url, {}, async (relay) => {
      const offered = new OfferedReceipts(() => this.keys, this.store.checkSignature);
      const sessions = new Set<string>();
      const filter = { kinds: [Kind.receipt], authors: this.keys };
      const { gaps } = await queryPages(relay, filter, async (events) => {
        await keepRetirements(this.store, events, this.keys);
        for (const event of events) {
          const session = this.isOwn(event) && readReceipt(event)?.session;
          if (!session || (await this.store.log.has(event.id))) continue;
          await offered.add([event]);
          if (offered.of(session).length > 0) sessions.add(session);
        }
      });
      for (const id of sessions) await this.take(id, offered.of(id), sourceOn(relay), outcomes);
      if (gaps[0]) throw new Failure('unavailable', `${url} may not have given all receipts: ${gaps[0]}`);
    });
  }

  private isOwn(event: NostrEvent): boolean {
    return this.keys.includes(event.pubkey) && readReceipt(event)?.role === 'timer';
  }

  private async take(id: string, offered: Offered[], source: EventSource, outcomes: Outcomes): Promise<void> {
    try {
      const own = [...offered, ...(await heldReceipts(this.store, id))].filter(
        ({ key, role }) => this.keys.includes(key) && role === 'timer',
      );
      if (own.length === 0) return;
      // A thief's receipt must not seal the game's future.
      const sound = await notRetired(this.store.log, this.keys);
      const until = Math.max(...own.map((one) => (sound.includes(one.key) ? one.until : 0)));
      outcomes.set(id, await this.takeUpTo(until, id, offered, source));
    } catch (error) {
      const isRefused =
        error instanceof ClosedFailure || (error instanceof Failure && error.kind === 'failed');
      outcomes.set(id, isRefused ? { state: 'refused', reason: error.message } : notTaken(error));
    }
  }

  /**
   * A server may be running. Once the game is sealed no move can get into the receipt's time, so it is checked again
   * then. Events and receipts go in as one write, so that the server never signs over a part of them.
   */
  private async takeUpTo(
    until: number,
    id: string,
    offered: Offered[],
    source: EventSource,
  ): Promise<Outcome> {
    const { store } = this;
    const { log } = store;
    const sifter = new Sifter(source, store.checkSignature);
    const session = (await findStoredEvent(log, id)) ?? (await sifter.find(id));
    if (!session) return { state: 'no-game', reason: 'its session is missing' };
    const offer = { session, receipts: offered, keysFor: () => this.keys, isOwn: true };
    const { game, stages, receipts } = await examine({ ...offer, source }, store);
    if (stages.flat().length + receipts.length === 0) return { state: 'taken', copied: [] };

    const rules = (await log.has(game.session.rules)) ? undefined : await sifter.find(game.session.rules);
    await sealGame(log, game, until);
    const sealed = await examine({ ...offer, source: sourceOver(stages.flat()) }, store);
    const copied = [...sealed.stages.flat(), ...sealed.receipts];
    const writes = copied.map((event) => ({ event, json: JSON.stringify(event), mends: true }));
    await log.append(writes, NO_QUOTA);
    // No receipt covers the Rule System, so it is a copy like any other.
    const isCopied = rules?.kind === Kind.ruleSystem && (await keepEvents(store, [rules]))[0] === 'accepted';
    return { state: 'taken', copied: isCopied ? [rules, ...copied] : copied };
  }
}
