// Makes the versions of one event, each stamped for the moment when it should reach the relay, mined and signed.

import type { EventTemplate, NostrEvent } from '../../../shared/nostr/event.js';
import { Kind, PROOF_OF_WORK_KINDS } from '../../../shared/nostr/kinds.js';
import type { Drafting, Signer } from './api.js';
import type { Channel, Sending } from './channel.js';
import { signedBy, withWork } from './signing.js';

/** No relay demands work of a puzzle, but Sashité's app drops one that has no nonce. */
const MINED_KINDS: readonly number[] = [...PROOF_OF_WORK_KINDS, Kind.composition];

const SLOW_MS = 1_500;
const LOOK_MS = 250;

export class Stamper {
  private signingMs: number = 0;

  constructor(
    private readonly channel: Channel,
    private readonly drafting: Drafting,
    private readonly signer: Signer,
    private readonly sending: Sending,
  ) {}

  /** The seconds by which this signer's stamps are further ahead than usual. */
  get delay(): number {
    return this.channel.delays.get(this.signer) ?? 0;
  }

  /** The last version took so long from its signature to its answer. */
  noteTrip(tripMs: number): void {
    const tookMs = this.signingMs + tripMs;
    this.channel.delays.set(this.signer, tookMs < SLOW_MS ? 0 : Math.round(tookMs / 1000));
  }

  async make(pubkey: string, demandsWork: boolean): Promise<NostrEvent> {
    const { link, terms, isSigned } = this.channel;
    const { notBefore = 0, notAfter = Infinity, urgency } = this.sending;
    for (;;) {
      const { delay } = this;
      while (notBefore > terms.now() + delay + terms.maxFutureSeconds) await link.waitFor(LOOK_MS);
      const [now, startedAtMs] = [terms.now(), performance.now()];
      // A second ahead leaves time to mine and send. A signer or a network that has proved slow gets more.
      const ahead = now + Math.min(1, terms.maxFutureSeconds) + delay;
      const stamp = Math.max(notBefore, Math.min(ahead, notAfter));
      const draft = await this.draftAt(stamp);
      const unsigned = { ...draft, pubkey };
      const needsWork = demandsWork || MINED_KINDS.includes(draft.kind);
      const mined = needsWork ? await withWork(unsigned, terms.minPow, () => link.isClosed) : unsigned;
      const event = await signedBy(this.signer, mined, isSigned);
      this.signingMs = performance.now() - startedAtMs;
      // It may have been quicker this time. The wait is counted here, since the local clock may have jumped.
      const earlyMs = delay > 0 ? 1000 * (stamp - now + 1 - terms.maxFutureSeconds) - this.signingMs : 0;
      if (earlyMs > this.signingMs + SLOW_MS) {
        // To sign again is quicker than to wait, and costs the player less of their clock.
        this.noteTrip(0);
        continue;
      }
      if (earlyMs > 0) await link.waitFor(earlyMs);
      if (!urgency || performance.now() - startedAtMs < SLOW_MS) return event;
      // The game may have gone on meanwhile.
      if (JSON.stringify(await this.draftAt(stamp)) === JSON.stringify(draft)) return event;
    }
  }

  private async draftAt(created_at: number): Promise<EventTemplate> {
    const draft = typeof this.drafting === 'function' ? await this.drafting(created_at) : this.drafting;
    return { created_at, kind: draft.kind, tags: draft.tags ?? [], content: draft.content ?? '' };
  }
}
