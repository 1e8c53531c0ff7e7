// The REQs and COUNTs of one connection: which are let in, and when each may begin. open-request.ts answers them.

import { isRecord } from '../../shared/nostr/event.js';
import { type Filter, parseClientFilter } from '../../shared/nostr/filter.js';
import { invalid, Refusal } from '../../shared/nostr/refusal.js';
import type { Peer } from '../context.js';
import type { ConnectionServices } from '../services.js';
import type { SocketOutput } from '../socket/output.js';
import { OpenRequest } from './open-request.js';
import { type ReadContext, refuseFilter } from './visibility.js';

export const MAX_SUBSCRIPTION_ID_LENGTH = 64;
/** Further requests of a connection wait their turn, so that it cannot crowd out the others. */
const MAX_RUNNING_SCANS = 4;
const FILTER_OVERHEAD_BYTES = 1024;
/** A value stands in its filter's set, and may have a set of its own in the index of listeners. */
const VALUE_OVERHEAD_BYTES = 256;
const NO_ROOM: Refusal = new Refusal(
  'rate-limited',
  'the relay has no room for more filters; close some, or try again shortly',
);

type Verb = 'REQ' | 'COUNT';

/** A frame that asks to read, by NIP-01, NIP-45 or NIP-77. */
export interface ReadFrame {
  id: string;
  /** What follows the id. */
  rest: readonly unknown[];
  frameBytes: number;
  /** Resolves when the connection's earlier events are answered, so that the request sees them. */
  earlierWrites: Promise<unknown> | undefined;
}

function memoryOf({ rest: filters, frameBytes }: ReadFrame): number {
  let values = 0;
  for (const filter of filters.filter(isRecord)) {
    for (const name in filter) if (Array.isArray(filter[name])) values += filter[name].length;
  }
  return frameBytes + filters.length * FILTER_OVERHEAD_BYTES + values * VALUE_OVERHEAD_BYTES;
}

/** The filters of a request, unless it is malformed or asks for what this peer may not have. */
export function parseRequest(
  id: string,
  given: readonly unknown[],
  peer: Peer,
  context: ReadContext,
): Filter[] | Refusal {
  if (id.length === 0 || [...id].length > MAX_SUBSCRIPTION_ID_LENGTH)
    return invalid(`a subscription id has 1 to ${MAX_SUBSCRIPTION_ID_LENGTH} characters`);
  const filters: Filter[] = [];
  for (const value of given) {
    const filter = parseClientFilter(value);
    if (filter instanceof Refusal) return filter;
    const refusal = refuseFilter(filter, peer.keys, context);
    if (refusal) return refusal;
    filters.push(filter);
  }
  return filters;
}

export class ReadRequests {
  /** By verb and id. */
  private readonly open: Map<string, { request: OpenRequest; bytes: number }> = new Map();
  /** No `Semaphore`, since a request that is closed must leave the line at once. */
  private readonly waiting: Map<OpenRequest, () => Promise<void>> = new Map();
  private readonly running: Set<Promise<void>> = new Set();
  private filterBytes: number = 0;

  constructor(
    private readonly services: ConnectionServices,
    private readonly peer: Peer,
    private readonly output: SocketOutput,
  ) {}

  begin(verb: Verb, frame: ReadFrame): void {
    const { services, peer, output } = this;
    const { id, rest, earlierWrites } = frame;
    const bytes = memoryOf(frame);
    this.end(verb, id);
    const filters = this.checkRoom(rest.length, bytes) ?? parseRequest(id, rest, peer, services);
    if (filters instanceof Refusal) {
      this.end(verb, id, filters);
      return;
    }
    const request = new OpenRequest(services, peer, output, id, filters, (refusal) =>
      this.end(verb, id, refusal),
    );
    this.open.set(verb + id, { request, bytes });
    this.waiting.set(request, () => request.answer(verb, earlierWrites));
    this.account(1, bytes);
    services.stats.queries++;
    this.runWaiting();
  }

  /** Ends whatever is open under this id. A refusal goes out as CLOSED. */
  end(verb: Verb, id: string, refusal?: Refusal): void {
    this.forget(verb + id);
    if (refusal) this.output.sendRefusal(['CLOSED', id], refusal);
  }

  reconsider(): void {
    for (const { request } of this.open.values()) request.reconsider();
  }

  /** Resolves when no scan touches the store any more. */
  async endAll(): Promise<void> {
    for (const key of this.open.keys()) this.forget(key);
    await Promise.all(this.running);
  }

  private forget(key: string): void {
    const opened = this.open.get(key);
    if (!opened) return;
    opened.request.cancel();
    this.open.delete(key);
    this.waiting.delete(opened.request);
    this.account(-1, opened.bytes);
  }

  private account(sign: 1 | -1, bytes: number): void {
    this.filterBytes += sign * bytes;
    this.services.memory.requests.add(this.peer.address, sign * bytes);
    this.services.stats.subscriptions += sign;
  }

  private checkRoom(filterCount: number, bytes: number): Refusal | undefined {
    const { maxFilters, maxSubscriptions } = this.services.limits;
    if (filterCount === 0 || filterCount > maxFilters)
      return invalid(`a request takes 1 to ${maxFilters} filters, not ${filterCount}`, 'malformed-filter');
    if (this.open.size >= maxSubscriptions) {
      const reason = `over ${maxSubscriptions} open subscriptions; close one first`;
      return new Refusal('rate-limited', reason, 'too-many-subscriptions');
    }
    return this.services.memory.requests.hasRoom(this.peer.address, bytes, this.filterBytes)
      ? undefined
      : NO_ROOM;
  }

  private runWaiting(): void {
    for (const [request, answer] of this.waiting) {
      if (this.running.size >= MAX_RUNNING_SCANS) return;
      this.waiting.delete(request);
      const scan: Promise<void> = answer().then(() => {
        this.running.delete(scan);
        this.runWaiting();
      });
      this.running.add(scan);
    }
  }
}
