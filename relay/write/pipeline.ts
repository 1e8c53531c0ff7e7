// The write path, from top to bottom: what happens to a client's event between its frame and its OK.
// `Connection` has parsed it, and `WriteRequests` sends the answer. Copies take the shorter way in copies.ts.

import type { NostrEvent } from '../../shared/nostr/event.js';
import { isEphemeral } from '../../shared/nostr/kinds.js';
import { checkProofOfWork } from '../../shared/nostr/proof-of-work.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { retentionOf } from '../../shared/nostr/retention.js';
import { WRONG_ID, WRONG_SIGNATURE } from '../../shared/nostr/signature.js';
import type { Peer, RelayContext } from '../context.js';
import type { AppendOutcome, NewEvent } from '../store/event-log.js';
import type { StoreFaults } from '../store/faults.js';
import {
  asksToVanish,
  checkExpiry,
  checkPermanent,
  checkPolicy,
  checkProtection,
  checkWindow,
  hasTrueId,
  minPowFor,
} from './admission.js';
import { type EventWriter, eventWriter } from './event-writer.js';
import type { Housekeeping } from './housekeeping.js';
import { RateLimits } from './rate-limits.js';

/** The answer to an EVENT. The two words mean `OK true`. */
export type Answer = 'accepted' | 'duplicate' | Refusal;

export interface Arrival {
  event: NostrEvent;
  peer: Peer;
  /** The clock is read once, when the frame arrives. */
  atMs: number;
  frameBytes: number;
}

/** An event on its way. The next from the same connection commits after `queued`. */
export interface Submission {
  queued: Promise<unknown>;
  /** Never rejects. */
  answer: Promise<Answer>;
}

const MAX_PENDING_EVENTS = 16_384;
const MAX_PENDING_BYTES = 64 * 1024 * 1024;
const OVERLOADED: Refusal = new Refusal('rate-limited', 'the relay is overloaded; try again shortly');

export const ANSWERS: Readonly<Record<AppendOutcome, Answer>> = {
  stored: 'accepted',
  duplicate: 'duplicate',
  superseded: new Refusal('blocked', 'a newer version of this replaceable event is stored', 'superseded'),
  deleted: new Refusal('blocked', 'its author has deleted this event', 'deleted'),
  full: new Refusal('blocked', "this relay's event store has reached its quota"),
};

/** Events are screened concurrently, and those of one connection are committed in the order sent. */
export class WritePipeline {
  private readonly writer: EventWriter;
  private readonly rateLimits: RateLimits;
  private readonly underWay: Map<string, Promise<Answer>> = new Map();
  private pendingEvents: number = 0;
  private pendingBytes: number = 0;

  constructor(
    private readonly context: RelayContext,
    private readonly faults: StoreFaults,
    private readonly housekeeping: Housekeeping,
  ) {
    const { log, limits } = context;
    this.writer = eventWriter(log, { bytes: limits.eventQuotaBytes, reserveBytes: limits.eventReserveBytes });
    this.rateLimits = new RateLimits(limits);
  }

  /** Step 1: check the id, and take a place in line. `previous` is the connection's last unanswered event. */
  submit(arrival: Arrival, previous: Submission | undefined): Submission {
    const { event, frameBytes } = arrival;
    const isOverloaded = this.pendingEvents >= MAX_PENDING_EVENTS || this.pendingBytes >= MAX_PENDING_BYTES;
    // A connection with nothing waiting always gets one place, so that floods cannot shut a player out.
    const early = hasTrueId(event) ? (isOverloaded && previous ? OVERLOADED : undefined) : WRONG_ID;
    if (early) return { queued: previous?.queued ?? Promise.resolve(), answer: Promise.resolve(early) };

    this.pendingEvents++;
    this.pendingBytes += frameBytes;
    const screened = this.screen(arrival, this.underWay.get(event.id));
    const turn = previous ? previous.queued.then(() => screened) : screened;
    const answer = turn.then(async (verdict) => {
      const result = verdict ?? (await this.commit(arrival));
      this.pendingEvents--;
      this.pendingBytes -= frameBytes;
      if (this.underWay.get(event.id) === answer) this.underWay.delete(event.id);
      return result;
    });
    this.underWay.set(event.id, answer);
    // `commit` hangs on `turn` first and queues its write at once, so whatever follows `turn` commits later.
    return { queued: turn, answer };
  }

  /** Step 2: the cheap checks, then the signature. Clients rely on this order. No answer means "go on". */
  private async screen(
    { event, peer, atMs }: Arrival,
    earlierCopy: Promise<Answer> | undefined,
  ): Promise<Answer | undefined> {
    const { limits, log, signatures } = this.context;
    const now = Math.floor(atMs / 1000);
    try {
      // A resend can overtake the commit of its original. A forged copy only makes this one wait.
      if (earlierCopy) await earlierCopy;
      if (await log.has(event.id)) return 'duplicate';
      const refusal =
        checkPolicy(event, this.context) ??
        checkWindow(event, now, this.context) ??
        this.rateLimits.checkSigner(event.pubkey, atMs) ??
        checkProofOfWork(event, minPowFor(event.kind, limits)) ??
        checkPermanent(event, log.sessionKinds) ??
        checkExpiry(event, log.sessionKinds, now) ??
        checkProtection(event, peer);
      return refusal ?? ((await signatures.check(event, peer)) ? undefined : WRONG_SIGNATURE);
    } catch (error) {
      return this.faults.refusalFor(error);
    }
  }

  /** Step 3: charge the sender. Only a verified event is charged, so a forger costs a player nothing. */
  private async commit({ event, peer, atMs }: Arrival): Promise<Answer> {
    const { log, publishers, isOwnUrl } = this.context;
    const json = JSON.stringify(event);
    const isPublisher = publishers.has(event.pubkey);
    const usesAllowance = !isPublisher && retentionOf(event.kind, log.sessionKinds) === 'permanent';
    const refund = this.rateLimits.charge(
      event.pubkey,
      peer.address,
      usesAllowance ? Buffer.byteLength(json) : 0,
      atMs,
    );
    if (refund instanceof Refusal) return refund;
    const answer = await this.store({ event, json, isPublisher, vanishes: asksToVanish(event, isOwnUrl) });
    if (answer !== 'accepted') refund();
    return answer;
  }

  /**
   * Step 4: write it with the next batch. Inside that transaction, `applyWrite` decides on deletion, replacement and
   * the quota. This resolves once the batch is synced; subscribers get the event from the log, through `LiveFeed`.
   */
  private async store(entry: NewEvent): Promise<Answer> {
    try {
      if (isEphemeral(entry.event.kind))
        return await this.context.log.broadcast(entry.json).then(() => 'accepted');
      const answer = ANSWERS[await this.writer.add(entry)];
      if (entry.vanishes && answer === 'accepted') await this.housekeeping.run();
      return answer;
    } catch (error) {
      return this.faults.refusalFor(error);
    }
  }
}
