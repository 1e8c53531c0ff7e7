// One subscription, which catches up after each lost connection and reads past the relay's cap.

import { Failure } from '../../../shared/failure.js';
import { eventId, type NostrEvent, weightOf } from '../../../shared/nostr/event.js';
import { type Filter, parseFilter, type WireFilter } from '../../../shared/nostr/filter.js';
import { Refusal } from '../../../shared/nostr/refusal.js';
import { formatBytes } from '../../../shared/printable.js';
import { oldestFirst } from '../../../shared/session/earliest.js';
import { screenAnswer } from '../../network/discarded.js';
import { setBounded } from '../set-bounded.js';
import type { SubscriptionHandlers } from './api.js';
import type { IsSigned } from './signature-memory.js';
import type { ReconnectingSocket } from './socket.js';

const MAX_STORED_BYTES = 128 * 1024 * 1024;
/** An id that is forgotten may be delivered again after a reconnection. */
const MAX_REMEMBERED_IDS = 200_000;
/** A request that gets no answer is made again, and is then given longer. */
const FIRST_SILENCE_MS = 5_000;
const LATER_SILENCE_MS = 20_000;
const RETRY_MS = 2_000;
const PASSING_REFUSAL = /^(rate-limited|error):/;

export interface ReadingHandlers extends SubscriptionHandlers {
  /** With this, a second that the relay cannot send whole is reported and passed over, and is not the end. */
  onGap?(failure: Failure): void;
}

function checked(wire: WireFilter): Filter {
  const filter = parseFilter(wire);
  if (filter instanceof Refusal) throw new Failure('usage', filter.reason);
  return filter;
}

export class Subscription {
  private readonly filter: Filter;
  /** The signature of each event that was delivered, by id. */
  private delivered: Map<string, string> = new Map();
  /** Present while catching up. */
  private stored?: Map<string, NostrEvent>;
  private storedBytes: number = 0;
  /** The REQ that stays open, and the one whose stored events are being read. */
  private liveId: string = '';
  private pageId: string = '';
  private until: number = Number.POSITIVE_INFINITY;
  private oldest: number = Number.POSITIVE_INFINITY;
  private timer?: ReturnType<typeof setTimeout>;
  private silenceMs: number = FIRST_SILENCE_MS;
  private isStopped: boolean = false;
  private readonly stopListening: () => void;

  constructor(
    private readonly socket: ReconnectingSocket,
    private readonly isSigned: IsSigned,
    private readonly newId: () => string,
    private readonly wire: WireFilter,
    private readonly handlers: ReadingHandlers,
  ) {
    this.filter = checked(wire);
    this.stopListening = socket.listen({
      onOnline: (isOnline) => (isOnline ? this.start() : clearTimeout(this.timer)),
      onClosed: () => this.stop(),
      onFrame: (frame) => {
        try {
          this.receive(frame);
        } catch (error) {
          this.stop();
          handlers.onError?.(error);
        }
      },
    });
    if (socket.isOnline) this.start();
  }

  stop(): void {
    this.isStopped = true;
    this.closeRequests();
    this.stopListening();
  }

  private closeRequests(): void {
    clearTimeout(this.timer);
    for (const id of new Set([this.liveId, this.pageId])) if (id) this.socket.send(['CLOSE', id]);
    this.liveId = this.pageId = '';
  }

  private start(): void {
    this.liveId = this.newId();
    this.stored = new Map();
    this.storedBytes = 0;
    this.until = this.oldest = Number.POSITIVE_INFINITY;
    this.ask(this.liveId, this.wire);
  }

  private ask(id: string, wire: WireFilter): void {
    this.pageId = id;
    this.socket.send(['REQ', id, wire]);
    this.restartAfter(this.silenceMs);
  }

  private restartAfter(ms: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      this.silenceMs = LATER_SILENCE_MS;
      this.socket.probe();
      this.closeRequests();
      this.start();
    }, ms);
  }

  private receive([type, id, payload]: unknown[]): void {
    if (!id || (id !== this.liveId && id !== this.pageId)) return;
    if (type === 'EVENT') this.take(payload, id === this.pageId);
    if (type === 'EOSE' && id === this.pageId) this.endPage(Array.isArray(payload) ? payload : []);
    if (type !== 'CLOSED') return;
    if (!PASSING_REFUSAL.test(String(payload))) throw this.socket.failure(`it refused to answer: ${payload}`);
    this.closeRequests();
    this.restartAfter(RETRY_MS);
  }

  private take(payload: unknown, isOfPage: boolean): void {
    const event = screenAnswer(payload, [this.filter]);
    if (isOfPage) this.restartAfter(this.silenceMs);
    if ('reason' in event || eventId(event) !== event.id || this.stored?.has(event.id)) return;
    if (this.delivered.get(event.id) !== event.sig && !this.isSigned(event)) return;
    if (!this.stored) {
      this.deliver(event);
      return;
    }
    this.stored.set(event.id, event);
    if (isOfPage) this.oldest = Math.min(this.oldest, event.created_at);
    this.storedBytes += weightOf(event);
    if (this.storedBytes <= MAX_STORED_BYTES) return;
    throw this.socket.failure(`one answer is over ${formatBytes(MAX_STORED_BYTES)}`);
  }

  /** A relay that gives no hint (NIP-67) may have cut its answer, so it is asked until nothing older comes. */
  private endPage(hints: unknown[]): void {
    if (this.pageId !== this.liveId) this.socket.send(['CLOSE', this.pageId]);
    const { limit, ids } = this.wire;
    const mayHoldMore = limit === undefined && !hints.includes('finish') && ids?.length !== this.stored?.size;
    if (mayHoldMore && this.oldest < this.until) this.askUntil(this.oldest);
    else if (mayHoldMore && hints.includes('more')) this.passOverSecond();
    else this.catchUp();
  }

  private askUntil(until: number): void {
    this.until = until;
    this.ask(this.newId(), { ...this.wire, until });
  }

  private passOverSecond(): void {
    const failure = this.socket.failure('one second holds more events than it sends in one answer');
    if (!this.handlers.onGap || !this.stored?.size || this.oldest !== this.until) throw failure;
    this.handlers.onGap(failure);
    if (this.until === 0) this.catchUp();
    else this.askUntil(this.until - 1);
  }

  private catchUp(): void {
    clearTimeout(this.timer);
    const stored = [...(this.stored?.values() ?? [])].sort(oldestFirst);
    this.stored = undefined;
    this.pageId = '';
    for (const event of stored) this.deliver(event);
    // What the relay has lost, as after a reset of `dev`, is news if it comes again.
    if (this.wire.limit === undefined) this.delivered = new Map(stored.map(({ id, sig }) => [id, sig]));
    if (!this.isStopped) this.handlers.onSync?.(stored);
  }

  private deliver(event: NostrEvent): void {
    if (this.isStopped || this.delivered.has(event.id)) return;
    setBounded(this.delivered, MAX_REMEMBERED_IDS, event.id, event.sig);
    this.handlers.onEvent?.(event);
  }
}
