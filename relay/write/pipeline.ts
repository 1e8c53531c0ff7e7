// The write path, from top to bottom: what happens to a client's event between its frame and its OK.
// `Connection` has parsed it, and `WriteRequests` sends the answer. Copies take the shorter way in copies.ts.

import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { checkProofOfWork } from '../../shared/nostr/proof-of-work.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { type Retention, retentionOf } from '../../shared/nostr/retention.js';
import { WRONG_ID, WRONG_SIGNATURE } from '../../shared/nostr/signature.js';
import { parentOf } from '../../shared/receipt/selection.js';
import type { Peer, RelayContext } from '../context.js';
import type { LiveFeed } from '../read/live-feed.js';
import type { AppendOutcome, MoveFacts, NewEvent } from '../store/event-log.js';
import type { StoreFaults } from '../store/faults.js';
import { FLOODED, fullCost, MAX_PLIES_PER_STEP } from '../store/room.js';
import { storageCost } from '../store/write-view.js';
import type { Attendance } from '../timer/attendance.js';
import {
  asksToVanish,
  checkExpiry,
  checkPermanent,
  checkPolicy,
  checkProtection,
  checkTimingRelay,
  checkWindow,
  jsonIfTrueId,
  minPowFor,
} from './admission.js';
import { FairWriter, type Outcome } from './fair-writer.js';
import { freeRoomFor } from './freed-room.js';
import { Games } from './games.js';
import { Housekeeping } from './housekeeping.js';
import { type Charge, RateLimits, type Sending } from './rate-limits.js';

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
/** An address with less than this waiting has not caused an overload. It may be a bot that plays many games. */
const ASSURED_PENDING_BYTES = 32 * 1024;
const OVERLOADED: Refusal = new Refusal('rate-limited', 'the relay is overloaded; try again shortly');

export const ANSWERS: Readonly<Record<AppendOutcome, Answer>> = {
  stored: 'accepted',
  duplicate: 'duplicate',
  superseded: new Refusal('blocked', 'a newer version of this replaceable event is stored', 'superseded'),
  deleted: new Refusal('blocked', 'its author has deleted this event', 'deleted'),
  full: new Refusal('blocked', "this relay's event store has reached its quota"),
  // Sashité's clients take this for a stale stamp, and sign again.
  sealed: new Refusal(
    'invalid',
    'created_at is in the past: a receipt has made this game final up to that time',
    'sealed',
  ),
  crowded: new Refusal('blocked', `a player may send at most ${MAX_PLIES_PER_STEP} plies for one step`),
  flooded: FLOODED,
};

const ALLOWANCES: Readonly<Record<Retention, Charge['allowance']>> = {
  permanent: 'permanent events',
  regular: 'ordinary events',
  replaceable: 'ordinary events',
  ephemeral: undefined,
};

export interface PipelineParts {
  faults: StoreFaults;
  feed: LiveFeed;
  attendance: Attendance;
  /** The key that signs receipts. */
  key(): string | undefined;
}

/** An arrival with a true id, and what has been found out about it so far. */
interface Candidate extends Arrival {
  entry: NewEvent & MoveFacts;
  /** The first of the checks that fails, among those of the policy and those that follow the signer's rate. */
  refusals: [ofPolicy: Refusal | undefined, afterRate: Refusal | undefined];
}

/** Events are screened concurrently, and those of one connection are committed in the order sent. */
export class WritePipeline {
  readonly housekeeping: Housekeeping;
  /** Where time may go back: the removal of the seals, after which a move that they have refused is tried again. */
  unsealing: Promise<void> | undefined;
  private readonly writer: FairWriter;
  private readonly rateLimits: RateLimits;
  private readonly games: Games;
  /** By id and signature. A move's id can be guessed, and a forged copy must not make the true one wait. */
  private readonly underWay: Map<string, Promise<Answer>> = new Map();
  /** The game events among those, with their `parentOf`. */
  private readonly parents: Map<Promise<Answer>, string> = new Map();
  /** By address, the last request to delete that the store was too full for. */
  private readonly freeing: Map<string, Promise<unknown>> = new Map();
  private pendingEvents: number = 0;
  private pendingBytes: number = 0;
  private readonly pendingBytesByAddress: Map<string, number> = new Map();

  constructor(
    private readonly context: RelayContext,
    private readonly parts: PipelineParts,
  ) {
    const { log, limits } = context;
    const { eventQuotaBytes: bytes, eventReserveBytes: reserveBytes, ordinaryQuotaPercent } = limits;
    const quota = { bytes, reserveBytes, ordinaryBytes: (bytes * ordinaryQuotaPercent) / 100 };
    this.rateLimits = new RateLimits(limits);
    this.writer = new FairWriter(log, quota, this.rateLimits);
    this.housekeeping = new Housekeeping(context, this.writer);
    this.games = new Games(context);
  }

  /** Step 1: examine the event, and take a place in line. `previous` is the connection's last unanswered event. */
  submit(arrival: Arrival, previous: Submission | undefined): Submission {
    const { event, peer } = arrival;
    // A connection with nothing waiting always gets one place, so that floods cannot shut a player out.
    const candidate = previous && this.isOverloadedBy(peer) ? OVERLOADED : this.examine(arrival);
    if (candidate instanceof Refusal) {
      return { queued: previous?.queued ?? Promise.resolve(), answer: Promise.resolve(candidate) };
    }

    this.countPending(1, arrival);
    const key = event.id + event.sig;
    const parent = parentOf(event);
    const screened = this.screen(candidate, this.underWay.get(key));
    const turn = previous ? previous.queued.then(() => screened) : screened;
    const answer = turn.then(async (verdict) => {
      const result = verdict ?? (await this.commit(candidate));
      this.countPending(-1, arrival);
      if (parent) this.parents.delete(answer);
      if (this.underWay.get(key) === answer) this.underWay.delete(key);
      return result;
    });
    this.underWay.set(key, answer);
    if (parent) this.parents.set(answer, parent);
    if (parent) this.parts.attendance.awaitAnswer(arrival, answer);
    // `commit` hangs on `turn` first and queues its write at once, so whatever follows `turn` commits later.
    return { queued: turn, answer };
  }

  /** Resolves once the events that have arrived so far for these sessions or foundings are answered. */
  async answersFor(parents: readonly string[]): Promise<void> {
    await Promise.all(
      [...this.parents].flatMap(([answer, parent]) => (parents.includes(parent) ? answer : [])),
    );
  }

  private isOverloadedBy({ address }: Peer): boolean {
    const isFull = this.pendingEvents >= MAX_PENDING_EVENTS || this.pendingBytes >= MAX_PENDING_BYTES;
    return isFull && (this.pendingBytesByAddress.get(address) ?? 0) >= ASSURED_PENDING_BYTES;
  }

  private countPending(sign: 1 | -1, { peer: { address }, frameBytes }: Arrival): void {
    this.pendingEvents += sign;
    this.pendingBytes += sign * frameBytes;
    const bytes = (this.pendingBytesByAddress.get(address) ?? 0) + sign * frameBytes;
    if (bytes > 0) this.pendingBytesByAddress.set(address, bytes);
    else this.pendingBytesByAddress.delete(address);
  }

  /** All that takes longer for a large event is done here, in its sender's turn. Later steps come many at a time. */
  private examine(arrival: Arrival): Candidate | Refusal {
    const { limits, log, publishers, isOwnUrl } = this.context;
    const { event, peer, atMs, frameBytes } = arrival;
    const json = jsonIfTrueId(event);
    if (json === undefined) return WRONG_ID;
    const now = Math.floor(atMs / 1000);
    const entry = {
      event,
      json,
      isPublisher: publishers.has(event.pubkey),
      vanishes: asksToVanish(event, isOwnUrl),
      slot: undefined,
      seat: undefined,
    };
    const ofPolicy =
      checkPolicy(entry, this.context) ?? checkTimingRelay(event, peer, this.context, this.parts.key);
    const afterRate =
      ofPolicy ??
      checkProofOfWork(event, minPowFor(event.kind, limits)) ??
      checkPermanent(entry, log.sessionKinds) ??
      checkExpiry(event, log.sessionKinds, now) ??
      checkProtection(event, peer);
    return { event, peer, atMs, frameBytes, entry, refusals: [ofPolicy, afterRate] };
  }

  /** Step 2: the cheap checks, then the signature. Clients rely on this order. No answer means "go on". */
  private async screen(
    { event, peer, atMs, entry, refusals }: Candidate,
    earlierCopy: Promise<Answer> | undefined,
  ): Promise<Answer | undefined> {
    const { log, losses, signatures } = this.context;
    try {
      // A resend can overtake the commit of its original.
      if (earlierCopy) await earlierCopy;
      if (losses?.lists(event.id) && (await this.takeBack(event, peer))) return 'accepted';
      if (await log.has(event.id)) return 'duplicate';
      // The window comes after `has`, in which the store learns of kinds that another server has declared.
      const refusal =
        refusals[0] ??
        checkWindow(event, Math.floor(atMs / 1000), this.context, this.parts.attendance.time) ??
        this.rateLimits.checkSigner(this.sendingOf(event, peer), atMs) ??
        refusals[1];
      // Damage that nobody has noticed yet is not on record, and an old move is out of its window.
      if (refusal?.code === 'out-of-window' && (await this.takeBack(event, peer))) return 'accepted';
      if (refusal) return refusal;
      if (!(await signatures.check(event, peer))) return WRONG_SIGNATURE;
      if (event.kind === Kind.ply || event.kind === Kind.conclusion) {
        Object.assign(entry, await this.games.factsOf(event, storageCost(entry), peer.address));
      }
      return undefined;
    } catch (error) {
      return this.parts.faults.refusalFor(error);
    }
  }

  private sendingOf({ pubkey, kind }: NostrEvent, { address }: Peer): Sending {
    return { pubkey, address, isTimed: this.context.log.sessionKinds.has(kind) };
  }

  private takeBack(event: NostrEvent, peer: Peer): Promise<boolean> | undefined {
    const { losses, signatures } = this.context;
    return losses?.takeBack(event, (sent) => signatures.check(sent, peer), peer.address);
  }

  /** Step 3: charge the sender. Only a verified event is charged, so a forger costs a player nothing. */
  private async commit({ event, peer, atMs, entry }: Candidate): Promise<Answer> {
    const retention = retentionOf(event.kind, this.context.log.sessionKinds);
    const allowance = entry.isPublisher ? undefined : entry.seat ? 'moves' : ALLOWANCES[retention];
    const [bytes, sending] = [fullCost(entry), this.sendingOf(event, peer)];
    const settle = this.rateLimits.charge(sending, { allowance, bytes }, atMs);
    if (settle instanceof Refusal) return settle;
    if (sending.isTimed) this.parts.attendance.playedAt(event.created_at);
    try {
      const { outcome, addedBytes } = await (retention === 'ephemeral'
        ? this.pass(entry)
        : this.store(entry, bytes, peer));
      settle(addedBytes);
      return ANSWERS[outcome];
    } catch (error) {
      settle(undefined);
      if (sending.isTimed) void this.parts.attendance.failedToStore();
      return this.parts.faults.refusalFor(error);
    }
  }

  /** An ephemeral event is answered once it has been offered, so that senders cannot outrun the feed. */
  private async pass({ json }: NewEvent): Promise<Outcome> {
    await this.context.log.broadcast(json);
    await this.parts.feed.ephemeralsOffered;
    return { outcome: 'stored', addedBytes: 0 };
  }

  /**
   * Step 4: write it in its address's turn. Inside that transaction, write-rules.ts decides on deletion, replacement and
   * the quota. This resolves once the batch is synced; subscribers get the event from the log, through `LiveFeed`.
   */
  private async store(entry: Candidate['entry'], cost: number, peer: Peer): Promise<Outcome> {
    let written = await this.writer.add(entry, cost, peer);
    if (written.outcome === 'sealed' && this.unsealing)
      written = await this.unsealing.then(() => this.writer.add(entry, cost, peer));
    const mayFreeRoom = entry.event.kind === Kind.deletion || entry.vanishes;
    if (written.outcome === 'full' && mayFreeRoom) return this.storeIfItFreesRoom(entry, cost, peer);
    return this.finish(entry, written);
  }

  private async finish({ vanishes }: NewEvent, written: Outcome): Promise<Outcome> {
    if (vanishes && written.outcome === 'stored') await this.housekeeping.run();
    return written;
  }

  /** One at a time for each address, since each reads many events. */
  private storeIfItFreesRoom(entry: NewEvent, cost: number, peer: Peer): Promise<Outcome> {
    const { address } = peer;
    const attempt = async (): Promise<Outcome> => {
      const frees = await freeRoomFor(this.context.log, this.writer, entry.event, cost, address);
      return this.finish(entry, await this.writer.add({ ...entry, frees }, cost, peer));
    };
    const result = (this.freeing.get(address) ?? Promise.resolve()).then(attempt, attempt);
    this.freeing.set(address, result);
    return result.finally(() => {
      if (this.freeing.get(address) === result) this.freeing.delete(address);
    });
  }
}
