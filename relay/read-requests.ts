import { type Filter, parseFilter } from '../shared/filter.js';
import { invalid, Refusal } from '../shared/refusal.js';
import type { Peer } from './context.js';
import type { Outbox } from './outbox.js';
import type { RelayParts } from './relay-parts.js';
import { countStored, MAX_UNION_COUNT } from './stored-answer.js';
import { Subscription } from './subscription.js';
import { refuseFilter } from './visibility.js';

export const MAX_SUBSCRIPTION_ID_LENGTH = 64;
/** Further requests of a connection wait their turn, so that it cannot crowd out the others. */
const MAX_RUNNING_SCANS = 4;
/** Bounds on the memory of open filters, measured by the size of the messages that brought them. */
const MAX_FILTER_BYTES_PER_CONNECTION = 4 * 1024 * 1024;
const MAX_FILTER_BYTES = 64 * 1024 * 1024;
/** A request this small is spared the relay-wide bound, so that large ones cannot lock players out. */
const SMALL_REQUEST_BYTES = 1024;

export function checkSubscriptionId(id: string): Refusal | undefined {
  if (id.length > 0 && [...id].length <= MAX_SUBSCRIPTION_ID_LENGTH) return undefined;
  return invalid(`a subscription id has 1 to ${MAX_SUBSCRIPTION_ID_LENGTH} characters`);
}

export interface ReadRequest {
  verb: 'REQ' | 'COUNT';
  id: string;
  filters: readonly unknown[];
  frameBytes: number;
  /** Resolves when the connection's earlier events are answered, so that the request sees them. */
  earlierWrites: Promise<unknown> | undefined;
}

interface OpenRequest extends Omit<ReadRequest, 'filters'> {
  subscription: Subscription;
}

/** The open REQs and COUNTs of one connection. */
export class ReadRequests {
  private readonly open: Map<string, OpenRequest> = new Map();
  private readonly waiting: Set<OpenRequest> = new Set();
  private readonly running: Set<Promise<void>> = new Set();
  private filterBytes: number = 0;

  constructor(
    private readonly parts: RelayParts,
    private readonly peer: Peer,
    private readonly outbox: Outbox,
  ) {}

  begin(request: ReadRequest): void {
    const { verb, id, frameBytes } = request;
    this.end(verb, id);
    const filters = this.checkRoom(request) ?? this.parseFilters(request.filters);
    if (filters instanceof Refusal) {
      this.refuse(verb, id, filters);
      return;
    }
    const opened = { ...request, subscription: new Subscription(id, filters, this.peer.keys, this.outbox) };
    this.open.set(verb + id, opened);
    this.waiting.add(opened);
    this.account(1, frameBytes);
    this.parts.stats.queries++;
    this.runWaiting();
  }

  end(verb: ReadRequest['verb'], id: string): void {
    const request = this.open.get(verb + id);
    if (!request) return;
    request.subscription.isCancelled = true;
    this.parts.feed.listeners.delete(request.subscription);
    this.open.delete(verb + id);
    this.waiting.delete(request);
    this.account(-1, request.frameBytes);
  }

  /** Resolves when no scan touches the store any more. */
  async endAll(): Promise<void> {
    for (const { verb, id } of this.open.values()) this.end(verb, id);
    await Promise.all(this.running);
  }

  /** CLOSED also ends whatever was open under that id. */
  refuse(verb: ReadRequest['verb'], id: string, refusal: Refusal): void {
    this.end(verb, id);
    this.parts.stats.countRefusal(refusal);
    this.outbox.send(['CLOSED', id, String(refusal)]);
  }

  private account(sign: 1 | -1, frameBytes: number): void {
    this.filterBytes += sign * frameBytes;
    this.parts.stats.filterBytes += sign * frameBytes;
    this.parts.stats.subscriptions += sign;
  }

  private checkRoom({ id, frameBytes }: ReadRequest): Refusal | undefined {
    const { maxSubscriptions } = this.parts.context.limits;
    if (this.open.size >= maxSubscriptions) {
      return new Refusal('rate-limited', `over ${maxSubscriptions} open subscriptions; close one first`);
    }
    if (this.filterBytes + frameBytes > MAX_FILTER_BYTES_PER_CONNECTION) {
      return new Refusal('rate-limited', `over ${MAX_FILTER_BYTES_PER_CONNECTION} bytes of open filters`);
    }
    if (frameBytes > SMALL_REQUEST_BYTES && this.parts.stats.filterBytes > MAX_FILTER_BYTES) {
      return new Refusal('rate-limited', 'the relay has no room for large filters; try again shortly');
    }
    return checkSubscriptionId(id);
  }

  private parseFilters(given: readonly unknown[]): Filter[] | Refusal {
    const { context } = this.parts;
    if (given.length === 0 || given.length > context.limits.maxFilters) {
      return invalid(`a request takes 1 to ${context.limits.maxFilters} filters, not ${given.length}`);
    }
    const filters: Filter[] = [];
    for (const value of given) {
      const filter = parseFilter(value);
      if (filter instanceof Refusal) return filter;
      const refusal = refuseFilter(filter, this.peer.keys, context);
      if (refusal) return refusal;
      filters.push(filter);
    }
    return filters;
  }

  private runWaiting(): void {
    for (const request of this.waiting) {
      if (this.running.size >= MAX_RUNNING_SCANS) return;
      this.waiting.delete(request);
      const scan: Promise<void> = this.run(request).then(() => {
        this.running.delete(scan);
        this.runWaiting();
      });
      this.running.add(scan);
    }
  }

  private async run({ verb, id, subscription, earlierWrites }: OpenRequest): Promise<void> {
    const { context, feed, faults } = this.parts;
    let refusal: Refusal | undefined;
    try {
      if (earlierWrites) await earlierWrites;
      if (subscription.isCancelled) return;
      if (verb === 'REQ') return await subscription.start(context, feed);
      const count = await countStored(context, subscription.filters, await context.log.head(), subscription);
      if (subscription.isCancelled) return;
      if (count !== undefined) this.outbox.send(['COUNT', id, { count }]);
      else
        refusal = new Refusal('blocked', `over ${MAX_UNION_COUNT} events match; count one filter at a time`);
    } catch (error) {
      refusal = faults.refusalFor(error);
    }
    if (subscription.isCancelled) return;
    if (refusal) this.refuse(verb, id, refusal);
    else this.end(verb, id);
  }
}
