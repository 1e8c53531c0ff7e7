import type { NostrEvent } from '../../shared/nostr/event.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { retentionOf } from '../../shared/nostr/retention.js';
import { WRONG_ID, WRONG_SIGNATURE } from '../../shared/nostr/signature.js';
import type { Peer, RelayContext } from '../context.js';
import type { AppendOutcome } from '../store/event-log.js';
import type { StoreFaults } from '../store/faults.js';
import {
  asksToVanish,
  checkKeepable,
  checkPolicy,
  checkProtection,
  checkWindow,
  hasTrueId,
  minPowFor,
} from './admission.js';
import { type EventWriter, eventWriter } from './event-writer.js';
import type { Housekeeping } from './housekeeping.js';
import { DailyAllowance, SignerRate } from './rate-limits.js';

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
  superseded: new Refusal('blocked', 'a newer version of this replaceable event is stored'),
  deleted: new Refusal('blocked', 'its author has deleted this event'),
  full: new Refusal('blocked', "this relay's event store has reached its quota"),
};

/** Takes direct writes from arrival to disk: screens them concurrently, and commits them in order. */
export class WritePipeline {
  private readonly writer: EventWriter;
  private readonly rate: SignerRate | undefined;
  private readonly allowance: DailyAllowance | undefined;
  private readonly underWay: Map<string, Promise<Answer>> = new Map();
  private pendingEvents: number = 0;
  private pendingBytes: number = 0;

  constructor(
    private readonly context: RelayContext,
    private readonly faults: StoreFaults,
    private readonly housekeeping: Housekeeping,
  ) {
    const { rateLimit, dailyPermanentBytes, eventQuotaBytes, eventReserveBytes } = context.limits;
    this.writer = eventWriter(context.log, { bytes: eventQuotaBytes, reserveBytes: eventReserveBytes });
    this.rate = rateLimit > 0 ? new SignerRate(rateLimit) : undefined;
    this.allowance = rateLimit > 0 ? new DailyAllowance(dailyPermanentBytes) : undefined;
  }

  /** `previous` is the connection's last submission, if that is still unanswered. */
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

  /** Gives an answer, or nothing for an event that may be committed. The order of checks is a contract. */
  private async screen(
    arrival: Arrival,
    earlierCopy: Promise<Answer> | undefined,
  ): Promise<Answer | undefined> {
    const { event, peer } = arrival;
    const { limits, log, signatures } = this.context;
    const now = Math.floor(arrival.atMs / 1000);
    try {
      // A resend can overtake the commit of its original. A forged copy only makes this one wait.
      if (earlierCopy) await earlierCopy;
      if (await log.has(event.id)) return 'duplicate';
      const refusal =
        checkPolicy(event, this.context) ??
        checkWindow(event, now, this.context) ??
        this.rate?.check(event.pubkey, arrival.atMs) ??
        checkKeepable(event, minPowFor(event.kind, limits), log.sessionKinds, now) ??
        checkProtection(event, peer);
      return refusal ?? ((await signatures.check(event, peer)) ? undefined : WRONG_SIGNATURE);
    } catch (error) {
      return this.faults.refusalFor(error);
    }
  }

  /** Only a verified event is charged, and only an accepted one stays so: a forger must cost a player nothing. */
  private async commit({ event, peer, atMs }: Arrival): Promise<Answer> {
    const { log, publishers } = this.context;
    const json = JSON.stringify(event);
    const retention = retentionOf(event.kind, log.sessionKinds);
    const isPublisher = publishers.has(event.pubkey);
    const allowance = retention === 'permanent' && !isPublisher ? this.allowance : undefined;
    const refusal =
      this.rate?.check(event.pubkey, atMs) ?? allowance?.check(peer.address, Buffer.byteLength(json), atMs);
    if (refusal) return refusal;
    const refundRate = this.rate?.charge(event.pubkey, atMs);
    const refundBytes = allowance?.charge(peer.address, Buffer.byteLength(json), atMs);

    let answer: Answer = 'accepted';
    try {
      const vanishes = asksToVanish(event, this.context.isOwnUrl);
      if (retention === 'ephemeral') await log.broadcast(json);
      else answer = ANSWERS[await this.writer.add({ event, json, isPublisher, vanishes })];
      if (vanishes && answer === 'accepted') await this.housekeeping.run();
    } catch (error) {
      answer = this.faults.refusalFor(error);
    }
    if (answer !== 'accepted') {
      refundRate?.();
      refundBytes?.();
    }
    return answer;
  }
}
