// One subscription over a link: it catches up on each new socket, past the relay's cap, and gives each authentic match once.

import { Failure } from '../../../shared/failure.js';
import { eventId, type NostrEvent, weightOf } from '../../../shared/nostr/event.js';
import { parseFilter, type WireFilter } from '../../../shared/nostr/filter.js';
import { Refusal } from '../../../shared/nostr/refusal.js';
import { formatBytes } from '../../../shared/printable.js';
import { oldestFirst } from '../../../shared/session/earliest.js';
import { setBounded } from '../set-bounded.js';
import type { RelayClient } from './client.js';
import type { RelayLink } from './link.js';
import { queryPages } from './paged-query.js';
import { ClosedFailure, causeOf } from './refusals.js';
import { type EoseHint, MAX_QUERY_BYTES } from './request.js';

/** An id that is forgotten may be delivered again after a reconnection. */
const MAX_REMEMBERED_IDS = 200_000;
/** A request that gets no answer on a socket that lives is made again, and is then given longer. */
const FIRST_SILENCE_MS = 5_000;
const LATER_SILENCE_MS = 20_000;
const CHECK_MS = 1_000;
const RETRY_MS = 2_000;
/** Sashité's clients read in pages of this size, so a relay for their games gives at least as many. */
const ASSUMED_CAP = 200;

/** Whether `sig` signs `id`. The caller has recomputed the id. */
export type IsSigned = (event: NostrEvent) => boolean;

export interface SubscriptionHandlers {
  /** Each authentic match once: the stored ones oldest first, then new ones as they come. */
  onEvent?(event: NostrEvent): void;
  /** All stored matches, each time that the subscription has caught up: at first, and after a reconnection. */
  onSync?(stored: NostrEvent[]): void;
  /** The relay has refused the subscription for good, or a handler has thrown. Nothing follows it. */
  onError?(error: unknown): void;
}

export interface FollowHandlers extends SubscriptionHandlers {
  /** Events may be missed from now until the next `onSync`. */
  onPause?(why: unknown): void;
  /** With this, no refusal is for good: each is told here, and the relay is asked again. */
  onRefusal?(failure: Failure): void;
  /** With this, a second that the relay cannot send whole is reported and passed over, and is not the end. */
  onGap?(failure: Failure): void;
}

/** The relay cannot give this answer, however often it is asked. */
class Unreadable extends Failure {}

export class Subscriber {
  /** The signature of each event that was delivered, by id. */
  private delivered: Map<string, string> = new Map();
  /** Ends the request that stands on the present socket. */
  private request?: { client: RelayClient; end(): void };
  private retry?: ReturnType<typeof setTimeout>;
  private silenceMs: number = FIRST_SILENCE_MS;
  private isStopped: boolean = false;
  private readonly stopListening: () => void;

  constructor(
    private readonly link: RelayLink,
    private readonly isSigned: IsSigned,
    private readonly filter: WireFilter,
    private readonly handlers: FollowHandlers,
  ) {
    const parsed = parseFilter(filter);
    if (parsed instanceof Refusal) throw new Failure('usage', parsed.reason);
    this.stopListening = link.listen({
      onChange: () => link.client !== this.request?.client && this.start(),
      onClosed: () => this.stop(),
    });
    this.start();
  }

  stop(): void {
    this.isStopped = true;
    this.endRequest();
    this.stopListening();
  }

  private endRequest(): void {
    clearTimeout(this.retry);
    this.request?.end();
    this.request = undefined;
  }

  private start(): void {
    const { link, filter } = this;
    const { client } = link;
    if (this.request) this.handlers.onPause?.(undefined);
    this.endRequest();
    if (!client || this.isStopped) return;
    /** Present while catching up. */
    let stored: Map<string, NostrEvent> | undefined = new Map();
    let [bytes, answers, isPaging] = [0, 0, false];
    let progressAtMs = performance.now();
    const isCurrent = (): boolean => this.request === request;
    const fail = (error: unknown): void => void (isCurrent() && this.recoverFrom(error));
    const take = (event: NostrEvent): void => {
      progressAtMs = performance.now();
      answers++;
      if (!isCurrent() || eventId(event) !== event.id || stored?.has(event.id)) return;
      if (this.delivered.get(event.id) !== event.sig && !this.isSigned(event)) return;
      if (!stored) return void this.tell(() => this.deliver(event));
      stored.set(event.id, event);
      bytes += weightOf(event);
      if (bytes > MAX_QUERY_BYTES)
        fail(this.unreadable(`one answer is over ${formatBytes(MAX_QUERY_BYTES)}`));
    };
    const onEose = async (hint: EoseHint): Promise<void> => {
      const found = stored;
      if (!found || isPaging) return;
      isPaging = true;
      const isWhole = hint === 'finish' || (!hint && answers === 0) || filter.ids?.length === found.size;
      if (filter.limit === undefined && !isWhole) await this.readOlder(client, found, take, isCurrent);
      stored = undefined;
      clearInterval(watch);
      if (isCurrent()) this.tell(() => this.catchUp([...found.values()].sort(oldestFirst)));
    };
    const watch = setInterval(() => {
      void link.check(CHECK_MS);
      if (isPaging || performance.now() - progressAtMs < this.silenceMs) return;
      this.silenceMs = LATER_SILENCE_MS;
      this.start();
    }, CHECK_MS);
    const close = client.subscribe([filter], {
      onEvent: take,
      onEose: (hint) => void onEose(hint).catch(fail),
      onError: fail,
    });
    const request = {
      client,
      end: (): void => {
        clearInterval(watch);
        close();
      },
    };
    this.request = request;
  }

  /** A relay that does not say that it has finished (NIP-67) may have cut its answer. */
  private async readOlder(
    client: RelayClient,
    found: ReadonlyMap<string, NostrEvent>,
    take: (event: NostrEvent) => void,
    isCurrent: () => boolean,
  ): Promise<void> {
    let { until } = this.filter;
    for (const { created_at } of found.values()) until = Math.min(until ?? created_at, created_at);
    const takeAll = (events: NostrEvent[]): void => {
      if (!isCurrent()) throw this.link.failure('the request has ended');
      for (const event of events) take(event);
    };
    const { gaps } = await queryPages(client, { ...this.filter, until }, takeAll, { leastCap: ASSUMED_CAP });
    for (const failure of gaps.map((gap) => this.unreadable(gap))) {
      if (!this.handlers.onGap) throw failure;
      this.handlers.onGap(failure);
    }
  }

  private unreadable(reason: string): Unreadable {
    return new Unreadable('unavailable', this.link.failure(reason).message);
  }

  private recoverFrom(error: unknown): void {
    const { onRefusal, onPause } = this.handlers;
    const cause = error instanceof ClosedFailure ? causeOf(error.reason) : 'fault';
    const isPassing = cause === 'rate' || cause === 'fault';
    if (error instanceof Unreadable || !(isPassing || onRefusal)) return void this.giveUp(error);
    this.endRequest();
    this.retry = setTimeout(() => this.start(), RETRY_MS);
    onPause?.(error);
    if (!isPassing) onRefusal?.(error as ClosedFailure);
  }

  private giveUp(error: unknown): void {
    this.stop();
    this.handlers.onError?.(error);
  }

  private tell(callHandlers: () => void): void {
    try {
      callHandlers();
    } catch (error) {
      this.giveUp(error);
    }
  }

  private catchUp(stored: NostrEvent[]): void {
    for (const event of stored) this.deliver(event);
    // What the relay has lost, as after a reset of `dev`, is news if it comes again.
    if (this.filter.limit === undefined) this.delivered = new Map(stored.map(({ id, sig }) => [id, sig]));
    if (!this.isStopped) this.handlers.onSync?.(stored);
  }

  private deliver(event: NostrEvent): void {
    if (this.isStopped || this.delivered.has(event.id)) return;
    setBounded(this.delivered, MAX_REMEMBERED_IDS, event.id, event.sig);
    this.handlers.onEvent?.(event);
  }
}
