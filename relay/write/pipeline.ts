// The way of a client's event, from top to bottom: what happens to it between its frame and its OK.
// `ClientSocket` has parsed it, and `WriteRequests` sends the answer. Copies take the shorter way in copies.ts.

import type { NostrEvent } from '../../shared/nostr/event.js';
import { isEphemeral, Kind } from '../../shared/nostr/kinds.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { type SignatureCheck, WRONG_ID } from '../../shared/nostr/signature.js';
import type { Peer, RelayContext } from '../context.js';
import { Turns } from '../fairness/turns.js';
import type { LiveFeed } from '../read/live-feed.js';
import type { Receipts } from '../receipts/receipts.js';
import { FaultInGame } from '../sashite.js';
import type { StoreFaults } from '../store/faults.js';
import { fullCost } from '../store/room.js';
import type { Attendance } from '../timer/attendance.js';
import { jsonIfTrueId } from '../true-id.js';
import {
  asksToVanish,
  checkContent,
  checkPolicy,
  checkTimingRelay,
  checkWindow,
  NAMING_KINDS,
  type SentEvent,
} from './admission.js';
import { ANSWERS, type Answer, answerWithoutWriting } from './answers.js';
import { FairWriter, type WriteOutcome } from './fair-writer.js';
import { freeRoomFor } from './freed-room.js';
import { Housekeeping } from './housekeeping.js';
import { MoveFacts } from './move-facts.js';
import { RateLimits } from './rate-limits.js';

/** Neither promise rejects. */
export interface Submission {
  /** Resolves once the event has its place at the writer, or needs none. */
  queued: Promise<unknown>;
  answer: Promise<Answer>;
}

interface PipelineParts {
  faults: StoreFaults;
  feed: LiveFeed;
  attendance: Attendance;
  receipts: Receipts;
}

/** Events are screened concurrently, and those of one sender are committed in the order sent. */
export class WritePipeline {
  readonly housekeeping: Housekeeping;
  private readonly writer: FairWriter;
  private readonly rateLimits: RateLimits;
  private readonly moveFacts: MoveFacts;
  /** By id and signature. A move's id can be guessed, and a forged copy must not make the true one wait. */
  private readonly underWay: Map<string, Promise<Answer>> = new Map();
  /** One request at a time for each address, since each reads many events. */
  private readonly freeingRoom: Turns = new Turns({ perAddress: 1 });

  constructor(
    private readonly context: RelayContext,
    private readonly parts: PipelineParts,
  ) {
    this.rateLimits = new RateLimits(context.limits, context.log.sessionKinds);
    this.writer = new FairWriter(context.log, context.limits);
    this.housekeeping = new Housekeeping(context, this.writer);
    this.moveFacts = new MoveFacts({ ...context, isOwnUrl: parts.attendance.addresses.has });
  }

  /** Step 1: check the id, and take a place in line. `after` is the `queued` of the sender's last unanswered event. */
  submit(event: NostrEvent, sender: Peer, atMs: number, after?: Promise<unknown>): Submission | Refusal {
    const json = jsonIfTrueId(event);
    if (json === undefined) return WRONG_ID;
    const isPublisher = this.context.publishers.has(event.pubkey);
    const vanishes = asksToVanish(event, this.context.isOwnUrl);
    const sent: SentEvent = { event, json, sender, atMs, isPublisher, vanishes };

    const key = event.id + event.sig;
    const screened = this.screen(sent, this.underWay.get(key));
    const queued = after ? after.then(() => screened) : screened;
    // This hangs on `queued` first, and `commit` queues its write at once. So whatever follows `queued` commits later.
    const answer = queued.then(async (early) => {
      const result = early ?? (await this.commit(sent));
      if (this.underWay.get(key) === answer) this.underWay.delete(key);
      const isFault = result instanceof Refusal && result.prefix === 'error';
      return isFault && this.context.log.sessionKinds.has(event.kind) ? new FaultInGame(result) : result;
    });
    this.underWay.set(key, answer);
    this.parts.attendance.awaitAnswer(event, atMs, answer);
    return { queued, answer };
  }

  /** Step 2: the cheap checks, then the signature. Clients rely on this order. No answer means "go on". */
  private async screen(sent: SentEvent, original: Promise<Answer> | undefined): Promise<Answer | undefined> {
    const { context } = this;
    const { attendance, faults, receipts } = this.parts;
    const { event, sender } = sent;
    try {
      // These take longer for a large event, so they come before the first wait, in the sender's turn.
      const policyRefusal =
        checkPolicy(sent, context) ?? checkTimingRelay(sent, context, receipts, attendance.addresses);
      const contentRefusal = policyRefusal ? undefined : checkContent(sent, context);
      const firstRefusal = (): Refusal | undefined =>
        policyRefusal ??
        checkWindow(sent, context, attendance.time) ??
        this.rateLimits.checkSigner(sent) ??
        contentRefusal;
      const checkSignature: SignatureCheck = () => context.signatures.check(event, sender);

      // A resend must not overtake the commit of its original.
      if (original) await original;
      const answer = await answerWithoutWriting(sent, context, firstRefusal, checkSignature);
      const mayBeMove = event.kind === Kind.ply || event.kind === Kind.conclusion;
      if (!answer && mayBeMove) Object.assign(sent, await this.moveFacts.of(sent));
      if (!answer && NAMING_KINDS.includes(event.kind)) await attendance.addresses.remember(event);
      return answer;
    } catch (error) {
      return faults.refusalFor(error);
    }
  }

  /** Step 3: charge the sender. Only a verified event is charged, so a forger costs a player nothing. */
  private async commit(sent: SentEvent): Promise<Answer> {
    const { attendance, faults } = this.parts;
    const { kind, created_at } = sent.event;
    const cost = fullCost(sent);
    const settle = this.rateLimits.charge(sent, cost);
    if (settle instanceof Refusal) return settle;
    const isTimed = this.context.log.sessionKinds.has(kind);
    if (isTimed) attendance.playedAt(created_at);
    try {
      const { outcome, addedBytes } = await (isEphemeral(kind) ? this.pass(sent) : this.store(sent, cost));
      settle(addedBytes);
      return ANSWERS[outcome];
    } catch (error) {
      settle(undefined);
      if (isTimed) void attendance.failedToStore();
      return faults.refusalFor(error);
    }
  }

  /**
   * Step 4: write it in its address's turn. Inside that transaction, write-rules.ts decides on deletion, replacement and
   * the quota. This resolves once the batch is synced; subscribers get the event from the log, through `LiveFeed`.
   */
  private async store(sent: SentEvent, cost: number): Promise<WriteOutcome> {
    const { context, writer } = this;
    let written = await writer.add(sent, cost);
    const { unsealing } = this.parts.receipts;
    if (written.outcome === 'sealed' && unsealing)
      written = await unsealing.then(() => writer.add(sent, cost));
    if (written.outcome === 'full' && (sent.event.kind === Kind.deletion || sent.vanishes)) {
      written = await this.freeingRoom.run(sent.sender.address, async () => {
        sent.frees = await freeRoomFor(sent, cost, context.log, writer);
        return writer.add(sent, cost);
      });
    }
    if (written.outcome === 'stored' && sent.vanishes) await this.housekeeping.run();
    return written;
  }

  /** Step 4 of an ephemeral event. It is answered once it has been offered, so that senders cannot outrun the feed. */
  private async pass({ json }: SentEvent): Promise<WriteOutcome> {
    await this.context.log.broadcast(json);
    await this.parts.feed.ephemeralsOffered;
    return { outcome: 'stored', addedBytes: 0 };
  }
}
