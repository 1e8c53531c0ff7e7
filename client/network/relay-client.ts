import { unixSeconds } from '../../shared/clock.js';
import { Failure } from '../../shared/failure.js';
import { isRecord, type NostrEvent } from '../../shared/nostr/event.js';
import { filterOf, type WireFilter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { signEvent } from '../../shared/nostr/signature.js';
import { formatBytes, printable } from '../../shared/printable.js';
import { parseServerUrl, type ServerUrl } from '../../shared/server-url.js';
import { type Discarded, screenAnswer } from './discarded.js';
import { type Frame, RELAY_TIMEOUT_MS, RelaySocket, type SocketOptions } from './relay-socket.js';

export interface RelayOptions extends SocketOptions {
  /** Logs in with this key (NIP-42), but only when the relay demands it. */
  secretKey?: Uint8Array;
  /** A query that brings more events fails. */
  maxEvents?: number;
}

export interface OkAnswer {
  /** Also true for `duplicate:`, whichever flag came with it. */
  accepted: boolean;
  message: string;
}

/** NIP-67: whether the relay has sent all that it holds. */
export type EoseHint = 'finish' | 'more' | undefined;

export interface QueryAnswer {
  /** Well formed and matching the filter. Ids and signatures are not checked. */
  events: NostrEvent[];
  /** What the relay sent that is malformed or was not asked for. */
  discarded: Discarded[];
  hint: EoseHint;
}

export interface SubscriptionHandlers {
  /** Well formed and matching a filter. The id and the signature are not checked. */
  onEvent(event: NostrEvent): void;
  onDiscard?(discarded: Discarded): void;
  onEose?(hint: EoseHint): void;
  /** CLOSED, or the end of the connection. Nothing follows it. */
  onError(failure: Failure): void;
}

/** The relay answered a REQ with CLOSED. */
export class ClosedFailure extends Failure {
  constructor(
    relay: string,
    readonly reason: string,
  ) {
    super('unavailable', `${printable(relay)} refused the query: ${printable(reason) || 'no reason given'}`);
  }
}

const MAX_EVENTS = 100_000;
const MAX_QUERY_BYTES = 128 * 1024 * 1024;
const PORTION_BYTES = 512 * 1024;
/** A query may take this many timeouts in all, so that a trickle of events cannot hold it for ever. */
const TIMEOUTS_PER_QUERY = 8;
/** A relay without NIP-45 may not answer at all. */
const COUNT_TIMEOUT_MS = 3_000;

const textOf = (value: unknown): string => (typeof value === 'string' ? value : '');

function hintOf(hints: unknown): EoseHint {
  return Array.isArray(hints)
    ? (['more', 'finish'] as const).find((hint) => hints.includes(hint))
    : undefined;
}

/** A small Nostr client. Whatever goes wrong is a `Failure` that names the relay, never an empty answer. */
export class RelayClient {
  /** Resolves with the reason once the connection has ended, by either side. */
  readonly closed: Promise<Failure>;
  private readonly socket: RelaySocket;
  private readonly timeoutMs: number;
  private subscriptions = 0;
  private challenge: string | undefined;
  private login: Promise<boolean> | undefined;
  private notice: string | undefined;

  static async connect(url: string, options: RelayOptions = {}): Promise<RelayClient> {
    const client = new RelayClient(parseServerUrl(url), options);
    await client.socket.opened;
    return client;
  }

  private constructor(
    readonly url: ServerUrl,
    private readonly options: RelayOptions,
  ) {
    this.timeoutMs = options.timeoutMs ?? RELAY_TIMEOUT_MS;
    this.socket = new RelaySocket(url, options);
    this.closed = this.socket.closed;
    this.listen(([type, text]) => {
      if (type === 'AUTH') this.challenge = textOf(text);
      if (type === 'NOTICE') this.notice = textOf(text);
    });
  }

  close(): void {
    this.socket.close();
  }

  send(frame: Frame): void {
    this.socket.send(frame);
  }

  /** Sees every frame from the relay, until the returned function is called. */
  listen(onFrame: (frame: Frame) => void): () => void {
    return this.socket.listen({ onFrame, onEnd: () => {} });
  }

  /** Sends a frame, and gives the first frame that `isAnswer` takes. For COUNT, NIP-77 and the like. */
  exchange(frame: Frame, isAnswer: (frame: Frame) => boolean, timeoutMs = this.timeoutMs): Promise<Frame> {
    return new Promise((resolve, reject) => {
      const settle = (outcome: Frame | Failure): void => {
        clearTimeout(timer);
        stop();
        if (outcome instanceof Failure) reject(outcome);
        else resolve(outcome);
      };
      const timer = setTimeout(() => settle(this.silence(textOf(frame[0]), timeoutMs)), timeoutMs);
      const stop = this.socket.listen({
        onFrame: (answer) => isAnswer(answer) && settle(answer),
        onEnd: settle,
      });
      this.send(frame);
    });
  }

  /** A refusal is returned. After a `Failure`, the relay may or may not hold the event. */
  async publish(event: NostrEvent): Promise<OkAnswer> {
    const answer = await this.sendEvent('EVENT', event);
    return (await this.loggedInAfter(answer.message)) ? this.sendEvent('EVENT', event) : answer;
  }

  /**
   * One REQ up to its EOSE. The relay may have cut the answer: see `queryPages`.
   * With `takePortion`, the answer may have any size: all but its last events go there. Nothing is read from the
   * relay while that runs, so it must not ask the relay anything.
   */
  async query(filter: WireFilter, takePortion?: (events: NostrEvent[]) => unknown): Promise<QueryAnswer> {
    const { maxEvents = MAX_EVENTS } = this.options;
    const answer: QueryAnswer = { events: [], discarded: [], hint: undefined };
    const totalMs = this.timeoutMs * TIMEOUTS_PER_QUERY;
    let bytes = 0;
    let taking: Promise<void> | undefined;
    await new Promise<void>((resolve, reject) => {
      const settle = (failure?: unknown): void => {
        clearTimeout(idle);
        clearTimeout(total);
        stop();
        if (failure) reject(failure);
        else resolve();
      };
      const giveUp = (reason: string): void => settle(this.socket.failure(reason));
      const handOver = async (): Promise<void> => {
        bytes = 0;
        await this.socket.pauseFor(() => takePortion?.(answer.events.splice(0)));
        // The time that we took is not the relay's.
        idle.refresh();
        total.refresh();
        taking = undefined;
      };
      const handlers: SubscriptionHandlers = {
        onEvent: (event) => answer.events.push(event),
        onDiscard: (discarded) => answer.discarded.push(discarded),
        onEose: (hint) => {
          answer.hint = hint;
          settle();
        },
        onError: settle,
      };
      const stop = this.openSubscription([filter], handlers, (frameBytes) => {
        idle.refresh();
        bytes += frameBytes;
        if (bytes > MAX_QUERY_BYTES) giveUp(`one answer is over ${formatBytes(MAX_QUERY_BYTES)}`);
        else if (answer.events.length + answer.discarded.length > maxEvents) {
          giveUp(`one answer has over ${maxEvents} events`);
        } else if (takePortion && !taking && bytes > PORTION_BYTES && answer.events.length > 0) {
          taking = handOver();
          taking.catch(settle);
        }
      });
      const idle = setTimeout(() => taking || settle(this.silence('REQ', this.timeoutMs)), this.timeoutMs);
      const total = setTimeout(
        () => taking || giveUp(`a query did not end within ${totalMs / 1000} s`),
        totalMs,
      );
    }).finally(() => taking);
    return answer;
  }

  /** The exact count of NIP-45, or undefined if the relay gives none. */
  async count(filter: WireFilter): Promise<number | undefined> {
    const id = `c${++this.subscriptions}`;
    const isAnswer = ([type, about]: Frame): boolean => about === id || type === 'NOTICE';
    const timeoutMs = Math.min(this.timeoutMs, COUNT_TIMEOUT_MS);
    const [type, , result] = await this.exchange(['COUNT', id, filter], isAnswer, timeoutMs).catch(() => []);
    if (type !== 'COUNT' || !isRecord(result) || result.approximate === true) return undefined;
    return typeof result.count === 'number' ? result.count : undefined;
  }

  /** Stored events, EOSE, then live events, until the returned function is called. */
  subscribe(filters: readonly WireFilter[], handlers: SubscriptionHandlers): () => void {
    return this.openSubscription(filters, handlers, () => {});
  }

  private openSubscription(
    wireFilters: readonly WireFilter[],
    handlers: SubscriptionHandlers,
    afterEvent: (frameBytes: number) => void,
  ): () => void {
    const filters = wireFilters.map(filterOf);
    const id = `q${++this.subscriptions}`;
    let active = true;
    let retried = false;
    const stop = (): void => {
      if (active) this.send(['CLOSE', id]);
      active = false;
      stopListening();
    };
    const fail = (failure: Failure): void => {
      if (!active) return;
      active = false;
      stopListening();
      handlers.onError(failure);
    };
    const take = (value: unknown): void => {
      const found = screenAnswer(value, filters);
      if ('reason' in found) handlers.onDiscard?.(found);
      else handlers.onEvent(found);
    };
    const refused = async (reason: string): Promise<void> => {
      if (retried || !(await this.loggedInAfter(reason))) throw new ClosedFailure(this.url.relay, reason);
      retried = true;
      if (active) this.send(['REQ', id, ...wireFilters]);
    };
    const stopListening = this.socket.listen({
      onEnd: fail,
      onFrame: ([type, subscription, payload], bytes) => {
        if (subscription !== id || !active) return;
        if (type === 'EOSE') handlers.onEose?.(hintOf(payload));
        if (type === 'CLOSED') refused(textOf(payload)).catch(fail);
        if (type !== 'EVENT') return;
        take(payload);
        afterEvent(bytes);
      },
    });
    this.send(['REQ', id, ...wireFilters]);
    return stop;
  }

  private async sendEvent(type: 'EVENT' | 'AUTH', event: NostrEvent): Promise<OkAnswer> {
    const [, , flag, text] = await this.exchange([type, event], ([is, id]) => is === 'OK' && id === event.id);
    const message = textOf(text);
    return { accepted: flag === true || message.startsWith('duplicate:'), message };
  }

  /** Whether the refusal asks for a login that we could give. One connection logs in once. */
  private async loggedInAfter(refusal: string): Promise<boolean> {
    const { secretKey } = this.options;
    if (!refusal.startsWith('auth-required:') || !secretKey || this.challenge === undefined) return false;
    const tags = [
      ['relay', this.url.relay],
      ['challenge', this.challenge],
    ];
    const login = { kind: Kind.relayAuth, created_at: unixSeconds(), tags, content: '' };
    this.login ??= this.sendEvent('AUTH', signEvent(login, secretKey)).then(({ accepted }) => accepted);
    return this.login;
  }

  // Many relays refuse with a NOTICE alone, which is then the only clue.
  private silence(request: string, timeoutMs: number): Failure {
    const clue = this.notice === undefined ? '' : ` (its last notice: ${this.notice})`;
    return this.socket.failure(`no answer to ${request} within ${timeoutMs / 1000} s${clue}`);
  }
}

/** Connects, does the work, and closes. */
export async function withRelay<T>(
  url: string,
  options: RelayOptions,
  work: (relay: RelayClient) => Promise<T>,
): Promise<T> {
  const relay = await RelayClient.connect(url, options);
  try {
    return await work(relay);
  } finally {
    relay.close();
  }
}
