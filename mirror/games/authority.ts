// Which games a source may speak for. An address can change hands, and a relay has several, so its key decides too.

import { isIP } from 'node:net';
import { hostnameOf, isLoopbackHost, reachOf } from '../../client/network/address-guard.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import type { Receipt } from '../../shared/receipt/format.js';
import { parentOf, timingRelayOf } from '../../shared/receipt/selection.js';
import { namesRelay, type ServerUrl, tryServerUrl } from '../../shared/server-url.js';
import { type FoundedSession, gatherTerms, NoGame } from '../../shared/session/events.js';
import { marked, timingKeyOf } from '../../shared/session/tags.js';
import type { Ledger } from '../ledger.js';
import { fetchOptionsOf, type MirrorSettings } from '../settings.js';
import { findHeld, heldReceipts } from '../store/held-game.js';
import { readTiming, type Timing } from '../source/timing.js';

/** A reading that speaks against a game is repeated after this, since the key may have changed or the fault passed. */
const RECHECK_MS = 5000;

/** Such an address means nothing outside one network, so no relay can be asked whether it is its own. */
function isLocalName(address: string): boolean {
  const http = tryServerUrl(address)?.http;
  if (http === undefined) return false;
  const url = new URL(http);
  return isLoopbackHost(url) || (isIP(hostnameOf(url)) !== 0 && reachOf(hostnameOf(url)) !== 'public');
}

export class SourceTimer {
  private last?: { timing: Promise<Timing>; atMs: number };

  constructor(
    private readonly url: ServerUrl,
    private readonly settings: MirrorSettings,
    private readonly ledger: Ledger,
  ) {}

  /** What the source announces, from a reading that is younger than `maxAgeMs`. */
  timing(maxAgeMs: number = Number.POSITIVE_INFINITY): Promise<Timing> {
    const atMs = performance.now();
    if (!this.last || atMs - this.last.atMs >= maxAgeMs)
      this.last = { timing: readTiming(this.url, fetchOptionsOf(this.settings), this.settings.clock), atMs };
    return this.last.timing;
  }

  /** The key with which the source says that it signs as a timer. */
  async signingKey(): Promise<string | undefined> {
    const { key, signsReceipts, windowSeconds } = await this.timing();
    return signsReceipts && windowSeconds !== undefined ? key : undefined;
  }

  /**
   * Gives a test, for one batch, of whether the source may add to what the archive holds of a session's founding. If the
   * players of a held game have named a key, only a relay with that key may. A rival session would change that game too.
   */
  guard(): (session: NostrEvent) => Promise<boolean> {
    const closed = new Map<string, boolean>();
    return async (session) => {
      const founding = parentOf(session) ?? '';
      const [key] = await this.keysInOffers(founding);
      if (!key || key === (await this.timing()).key) return true;
      if (!closed.has(founding)) closed.set(founding, await this.holdsGameOf(founding, key));
      if (!closed.get(founding)) return true;
      const { key: announced, fault } = await this.timing(RECHECK_MS);
      if (key === announced) return true;
      if (fault)
        this.ledger.doubt(this.url.relay, `its key, which held games name, could not be read: ${fault}`);
      else
        this.ledger.stray(
          session.id,
          `its players named the timing key ${key}, which the source does not have`,
        );
      return false;
    };
  }

  /**
   * Whether the source's own receipts count for a game that names another address. Any relay can sign as the timer of
   * any game, so its word alone must not let it speak for another's.
   */
  async hasTimed({ session, timingKey }: FoundedSession, key: string): Promise<boolean> {
    if (timingKey !== undefined) return timingKey === key;
    const { sources, target } = this.settings;
    const address = timingRelayOf(session);
    if (!isLocalName(address) || namesRelay(...sources)(address)) return false;
    const isOwn = (receipt: Receipt): boolean => receipt.key === key;
    return !(await target.has(session.id)) || (await heldReceipts(target, session.id)).some(isOwn);
  }

  /** For each held challenge behind a founding, the key that it names, if any. */
  private async keysInOffers(id: string): Promise<(string | undefined)[]> {
    const { target } = this.settings;
    const founding = await findHeld(target, id);
    if (founding?.kind !== Kind.pairing) return founding ? [timingKeyOf(founding)] : [];
    const ids = marked(founding, 'e', 'open_challenge').slice(0, 2);
    const offers = await Promise.all(ids.map((one) => findHeld(target, one)));
    return offers.flatMap((offer) => (offer ? [timingKeyOf(offer)] : []));
  }

  private async holdsGameOf(founding: string, key: string): Promise<boolean> {
    const { target } = this.settings;
    for await (const session of target.events({ kinds: [Kind.gameSession], '#e': [founding] })) {
      try {
        const game = await gatherTerms(session, (id) => findHeld(target, id));
        if (game.founding.id === founding && game.timingKey === key) return true;
      } catch (error) {
        if (!(error instanceof NoGame)) throw error;
      }
    }
    return false;
  }
}
