// Asks a relay, and gets past the refusals that a client can mend: a login, a rate, a page that is too large.

import type { Failure } from '../../../shared/failure.js';
import { isRecord, type NostrEvent } from '../../../shared/nostr/event.js';
import type { WireFilter } from '../../../shared/nostr/filter.js';
import type { Signatory } from '../../../shared/nostr/signer.js';
import type { ServerUrl } from '../../../shared/server-url.js';
import { type Patience, retryWaits } from '../retry-waits.js';
import { Login } from './login.js';
import { ClosedFailure, causeOf, isRefusedFor, UNHEARD } from './refusals.js';
import {
  type EoseHint,
  openSubscription,
  type QueryAnswer,
  type RequestHandlers,
  readAnswer,
  type TakePortion,
} from './request.js';
import { type Dial, type Frame, RelaySocket, type SocketOptions, textIn } from './socket.js';

export { ClosedFailure, type EoseHint, type QueryAnswer, type RequestHandlers };

export interface RequestOptions extends SocketOptions, Patience {
  /** Who logs in (NIP-42), if the relay asks for that. By default, a key made for the connection. */
  signer?: Pick<Signatory, 'sign'>;
  /** A query that brings more events fails. */
  maxEvents?: number;
  /** An answer from which the relay says that it hides events is given, and `hidesEvents` is set. */
  takesPartialAnswers?: boolean;
  /** Reads `max_limit` from the relay's NIP-11 document. */
  readMaxLimit?(): Promise<number | undefined>;
}

export interface OkAnswer {
  /** Also true for `duplicate:`, whichever flag came with it. */
  accepted: boolean;
  message: string;
}

export const HIDES_EVENTS = 'it hides events until a login, and ours did not bring them out';

/** A relay without NIP-45 may not answer at all. */
const COUNT_TIMEOUT_MS = 3_000;
const MIN_PAGE_SIZE = 10;

/** Does what a refusal asks for, and says whether to ask again. */
type Remedy = (refusal: string) => Promise<boolean>;

/** A small Nostr client. Whatever goes wrong is a `Failure` that names the relay, never an empty answer. */
export class RelayClient {
  /** Resolves with the reason once the connection has ended, by either side. */
  readonly closed: Promise<Failure>;
  hidesEvents = false;
  private readonly login: Login;
  /** The highest `limit` that the relay has taken, and the highest that it may take. */
  private readonly pageSize = { taken: 0, most: Infinity };
  private announcedPageSize: Promise<number | undefined> | undefined;

  /** `route` is where the relay has turned out to be, after a redirect. */
  static async open(
    url: ServerUrl,
    dial: Dial,
    options: RequestOptions,
    route: ServerUrl = url,
  ): Promise<RelayClient> {
    // It listens before the socket opens, since a relay may speak first.
    const client = new RelayClient(url, new RelaySocket(route, dial, options), options);
    await client.socket.opened;
    return client;
  }

  private constructor(
    readonly url: ServerUrl,
    readonly socket: RelaySocket,
    private readonly options: RequestOptions,
  ) {
    this.closed = socket.closed;
    this.login = new Login(socket, options.signer);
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
  async exchange(frame: Frame, isAnswer: (frame: Frame) => boolean, timeoutMs?: number): Promise<Frame> {
    this.send(frame);
    const answer = await this.socket.next(isAnswer, timeoutMs);
    if (!answer) throw this.socket.silence(textIn(frame[0]), timeoutMs);
    return answer;
  }

  /** A refusal is returned. After a `Failure`, the relay may or may not hold the event. */
  async publish(event: NostrEvent): Promise<OkAnswer> {
    const remedy = this.newRemedy();
    for (;;) {
      const answer = await this.sendEvent(event);
      if (answer.accepted || !(await remedy(answer.message))) return answer;
    }
  }

  /**
   * One REQ up to its EOSE. The relay may have cut the answer, or have made us lower its `limit`: see `queryPages`.
   * With `takePortion`, the answer may have any size: all but its last events go there. Nothing is read from the
   * relay while that runs, so it must not ask the relay anything.
   */
  async query(filter: WireFilter, takePortion?: TakePortion): Promise<QueryAnswer> {
    const remedy = this.newRemedy();
    // Once a portion has gone out, asking again would give it twice.
    let isFinal = false;
    const take: TakePortion = (events) => {
      isFinal = true;
      return takePortion?.(events);
    };
    for (;;) {
      const limit = filter.limit && Math.min(filter.limit, this.pageSize.most);
      const wasAnonymous = this.login.isAnonymous;
      let answer: QueryAnswer;
      try {
        answer = await readAnswer(
          this.socket,
          { ...filter, limit },
          takePortion && take,
          this.options.maxEvents,
        );
      } catch (error) {
        if (isFinal || !(error instanceof ClosedFailure)) throw error;
        if ((await remedy(error.reason)) || (await this.lowerPageSize(limit, error))) continue;
        throw error;
      }
      this.pageSize.taken = Math.max(this.pageSize.taken, limit ?? 0);
      if (filter.ids?.every((id) => answer.events.some((event) => event.id === id))) return answer;
      // A relay that gives no hints may be hiding events from whoever ignores its challenge.
      const mayHide = answer.hint === 'auth' || (!answer.hint && wasAnonymous && this.login.isInvited);
      if (mayHide && !isFinal && (await remedy('auth-required'))) continue;
      if (answer.hint !== 'auth') return answer;
      if (!this.options.takesPartialAnswers) throw this.socket.failure(HIDES_EVENTS);
      this.hidesEvents = true;
      return { ...answer, hint: undefined };
    }
  }

  /** The exact count of NIP-45, or undefined if the relay gives none. */
  async count(filter: WireFilter): Promise<number | undefined> {
    const id = this.socket.newId();
    const isAnswer = ([type, about]: Frame): boolean => about === id || type === 'NOTICE';
    const timeoutMs = Math.min(this.socket.timeoutMs, COUNT_TIMEOUT_MS);
    const [type, , result] = await this.exchange(['COUNT', id, filter], isAnswer, timeoutMs).catch(() => []);
    if (type !== 'COUNT' || !isRecord(result) || result.approximate === true) return undefined;
    return typeof result.count === 'number' ? result.count : undefined;
  }

  /** Stored events, EOSE, then live events, until the returned function is called. A login starts that anew. */
  subscribe(filters: readonly WireFilter[], handlers: RequestHandlers): () => void {
    const stops = new Set<() => void>();
    let active = true;
    const stopAll = (): void => {
      active = false;
      for (const stop of stops) stop();
    };
    const fail = (failure: Failure): void => {
      if (!active) return;
      stopAll();
      handlers.onError(failure);
    };
    const open = (some: readonly WireFilter[], remedy: Remedy): void => {
      if (!active) return;
      const reopen = (): void => {
        stop();
        stops.delete(stop);
        open(some, remedy);
      };
      const stop = openSubscription(this.socket, some, {
        ...handlers,
        onEose: (hint) => {
          if (hint !== 'auth') handlers.onEose?.(hint);
          else remedy('auth-required').then((helps) => (helps ? reopen() : handlers.onEose?.(hint)), fail);
        },
        onError: (failure) => {
          if (!(failure instanceof ClosedFailure)) fail(failure);
          else if (some.length > 1 && causeOf(failure.reason) === 'width') {
            for (const filter of some) open([filter], this.newRemedy());
          } else remedy(failure.reason).then((helps) => (helps ? reopen() : fail(failure)), fail);
        },
      });
      stops.add(stop);
    };
    open(filters, this.newRemedy());
    return stopAll;
  }

  /** For one request: one login, and growing waits while the relay says that we are too fast. */
  private newRemedy(): Remedy {
    const waits = retryWaits(this.options);
    let hasLoggedIn = false;
    return async (refusal) => {
      if (refusal === UNHEARD) return true;
      const cause = causeOf(refusal);
      if (cause === 'rate') {
        const waitMs = waits.shift();
        if (waitMs !== undefined) await this.socket.next(() => false, waitMs);
        return waitMs !== undefined;
      }
      const mayHelp =
        cause === 'login' ||
        (refusal.startsWith('restricted:') && this.login.isInvited && this.login.isAnonymous);
      if (!mayHelp || hasLoggedIn) return false;
      hasLoggedIn = true;
      return this.login.perform();
    };
  }

  /** To NIP-11's `max_limit`, else by half. Never below a `limit` that was taken, which `queryPages` relies on. */
  private async lowerPageSize(limit: number | undefined, refusal: ClosedFailure): Promise<boolean> {
    const least = Math.max(this.pageSize.taken, MIN_PAGE_SIZE);
    if (limit === undefined || limit <= least) return false;
    this.announcedPageSize ??= this.options.readMaxLimit?.();
    const announced = (await this.announcedPageSize) ?? Infinity;
    if (announced >= limit && !isRefusedFor('page', refusal)) return false;
    this.pageSize.most = Math.max(least, announced < limit ? announced : Math.floor(limit / 2));
    return true;
  }

  private async sendEvent(event: NostrEvent): Promise<OkAnswer> {
    const done = new AbortController();
    let notice: string | undefined;
    const stopWatching = this.socket.watchRequest((text) => {
      notice = text;
      done.abort();
    });
    this.send(['EVENT', event]);
    const answer = await this.socket
      .next(([type, id]) => type === 'OK' && id === event.id, undefined, done.signal)
      .finally(stopWatching);
    if (!answer && notice === undefined) throw this.socket.silence('EVENT');
    const message = notice ?? textIn(answer?.[3]);
    return { accepted: answer?.[2] === true || causeOf(message) === 'duplicate', message };
  }
}
