import { isRecord } from '../../shared/nostr/event.js';
import { type Filter, parseClientFilter } from '../../shared/nostr/filter.js';
import { invalid, Refusal } from '../../shared/nostr/refusal.js';
import type { Peer } from '../context.js';
import { askedSessions } from '../receipts/receipts.js';
import type { ConnectionServices } from '../services.js';
import type { SocketOutput } from '../socket/output.js';
import { countStored, MAX_UNION_COUNT } from './stored-answer.js';
import { Subscription } from './subscription.js';
import { refuseFilter } from './visibility.js';

export const MAX_SUBSCRIPTION_ID_LENGTH = 64;
/** Further requests of a connection wait their turn, so that it cannot crowd out the others. */
const MAX_RUNNING_SCANS = 4;
/** Bounds on the memory of open filters, as `memoryOf` reckons it. */
const MAX_FILTER_BYTES_PER_CONNECTION = 24 * 1024 * 1024;
const MAX_FILTER_BYTES = 128 * 1024 * 1024;
/** A connection that holds this little is spared the relay-wide bound, so that hoarders cannot lock players out. */
const ASSURED_FILTER_BYTES = 16 * 1024;
const FILTER_OVERHEAD_BYTES = 1024;
/** A value stands in its filter's set, and may have a set of its own in the index of listeners. */
const VALUE_OVERHEAD_BYTES = 256;

function memoryOf({ filters, frameBytes }: ReadRequest): number {
  let values = 0;
  for (const filter of filters.filter(isRecord)) {
    for (const name in filter) if (Array.isArray(filter[name])) values += filter[name].length;
  }
  return frameBytes + filters.length * FILTER_OVERHEAD_BYTES + values * VALUE_OVERHEAD_BYTES;
}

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

interface OpenRequest extends Omit<ReadRequest, 'filters' | 'frameBytes'> {
  bytes: number;
  subscription: Subscription;
}

/** The open REQs and COUNTs of one connection. */
export class ReadRequests {
  private readonly open: Map<string, OpenRequest> = new Map();
  private readonly waiting: Set<OpenRequest> = new Set();
  private readonly running: Set<Promise<void>> = new Set();
  /** Subscriptions that have ended, and are still among the feed's listeners. */
  private readonly ended: Subscription[] = [];
  private unlisting: Promise<void> | undefined;
  private filterBytes: number = 0;

  constructor(
    private readonly services: ConnectionServices,
    private readonly peer: Peer,
    private readonly output: SocketOutput,
  ) {}

  begin(request: ReadRequest): void {
    const { verb, id, earlierWrites } = request;
    const bytes = memoryOf(request);
    this.end(verb, id);
    const filters =
      this.checkCount(request.filters) ?? this.checkRoom(id, bytes) ?? this.parseFilters(request.filters);
    if (filters instanceof Refusal) {
      this.refuse(verb, id, filters);
      return;
    }
    const subscription = new Subscription(this.services, id, filters, this.peer, this.output, (refusal) =>
      this.refuse(verb, id, refusal),
    );
    const opened = { verb, id, earlierWrites, bytes, subscription };
    this.open.set(verb + id, opened);
    this.waiting.add(opened);
    this.account(1, bytes);
    this.services.stats.queries++;
    this.runWaiting();
  }

  end(verb: ReadRequest['verb'], id: string): void {
    const request = this.open.get(verb + id);
    if (!request) return;
    request.subscription.cancel();
    if (request.subscription.isListening) this.unlist(request.subscription);
    this.open.delete(verb + id);
    this.waiting.delete(request);
    this.account(-1, request.bytes);
  }

  /** Resolves when no scan touches the store any more. */
  async endAll(): Promise<void> {
    for (const { verb, id } of this.open.values()) this.end(verb, id);
    await Promise.all([...this.running, this.unlisting]);
  }

  /** CLOSED also ends whatever was open under that id. */
  refuse(verb: ReadRequest['verb'], id: string, refusal: Refusal): void {
    this.end(verb, id);
    this.output.sendRefusal(['CLOSED', id], refusal);
  }

  /** In turns, since a few small frames can end subscriptions with very many values. */
  private unlist(subscription: Subscription): void {
    const { feed, log } = this.services;
    if (this.unlisting || log.slices.isSpent()) {
      this.ended.push(subscription);
      this.unlisting ??= this.unlistEnded();
    } else feed.listeners.delete(subscription);
  }

  private async unlistEnded(): Promise<void> {
    const { feed, log } = this.services;
    while (this.ended.length > 0) {
      await log.slices.next(this.peer.address);
      do feed.listeners.delete(this.ended.pop() as Subscription);
      while (this.ended.length > 0 && !log.slices.isSpent());
    }
    this.unlisting = undefined;
  }

  private account(sign: 1 | -1, bytes: number): void {
    this.filterBytes += sign * bytes;
    this.services.filterMemory.hold(this, this.peer.address, this.filterBytes);
    this.services.stats.subscriptions += sign;
  }

  private checkCount({ length }: readonly unknown[]): Refusal | undefined {
    const { maxFilters } = this.services.limits;
    return length > 0 && length <= maxFilters
      ? undefined
      : invalid(`a request takes 1 to ${maxFilters} filters, not ${length}`, 'malformed-filter');
  }

  private checkRoom(id: string, bytes: number): Refusal | undefined {
    const { maxSubscriptions } = this.services.limits;
    if (this.open.size >= maxSubscriptions) {
      return new Refusal(
        'rate-limited',
        `over ${maxSubscriptions} open subscriptions; close one first`,
        'too-many-subscriptions',
      );
    }
    if (this.filterBytes + bytes > MAX_FILTER_BYTES_PER_CONNECTION) {
      return new Refusal('rate-limited', 'the open filters of this connection list too many values');
    }
    // An address gets no more than it leaves for the others.
    const { filterMemory } = this.services;
    const left = MAX_FILTER_BYTES - filterMemory.total - bytes;
    if (
      this.filterBytes + bytes > ASSURED_FILTER_BYTES &&
      filterMemory.heldBy(this.peer.address) + bytes > left
    ) {
      return new Refusal(
        'rate-limited',
        'the relay has no room for more filters; close some, or try again shortly',
      );
    }
    return checkSubscriptionId(id);
  }

  private parseFilters(given: readonly unknown[]): Filter[] | Refusal {
    const filters: Filter[] = [];
    for (const value of given) {
      const filter = parseClientFilter(value);
      if (filter instanceof Refusal) return filter;
      const refusal = refuseFilter(filter, this.peer.keys, this.services);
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
    const { services } = this;
    let refusal: Refusal | undefined;
    try {
      if (earlierWrites) await earlierWrites;
      if (this.unlisting) await this.unlisting;
      const asked = verb === 'REQ' ? askedSessions(subscription.filters) : [];
      if (asked.length > 0)
        await services.receipts.ask(asked, this.peer.address, () => !subscription.isCancelled);
      // Many requests can start at once, after one commit.
      if (services.log.slices.isSpent()) await services.log.slices.next(this.peer.address);
      if (subscription.isCancelled) return;
      if (verb === 'REQ') return await subscription.start();
      const count = await countStored(
        services,
        subscription.filters,
        await services.log.head(),
        subscription,
      );
      if (subscription.isCancelled) return;
      if (count !== undefined) this.output.send(['COUNT', id, { count }]);
      else
        refusal = new Refusal('blocked', `over ${MAX_UNION_COUNT} events match; count one filter at a time`);
    } catch (error) {
      refusal = services.faults.refusalFor(error);
    }
    if (subscription.isCancelled) return;
    if (refusal) this.refuse(verb, id, refusal);
    else this.end(verb, id);
  }
}
