// A connection to one relay, for a game's events or any others.

import { Failure } from '../../../shared/failure.js';
import type { Curve } from '../../../shared/nostr/curve.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import type { WireFilter } from '../../../shared/nostr/filter.js';
import { parseServerUrl } from '../../../shared/server-url.js';
import type { Connection, ConnectionOptions, Drafting, Signer } from './api.js';
import { Publication, type StampRange } from './publisher.js';
import { RelayTerms } from './relay-terms.js';
import { type IsSigned, rememberingSignatures } from './signature-memory.js';
import { ReconnectingSocket, type WebSocketLike } from './socket.js';
import { type ReadingHandlers, Subscription } from './subscription.js';

const QUERY_TIMEOUT_MS = 60_000;
const CLOCK_CHECK_MS = 2_000;

export class RelayConnection implements Connection {
  private requests: number = 0;

  private readonly slowSigners: WeakMap<Signer, number> = new WeakMap();

  static async open(
    options: ConnectionOptions,
    openSocket: (url: string) => WebSocketLike,
    curve?: Curve,
  ): Promise<RelayConnection> {
    if (typeof options?.relay !== 'string') {
      throw new Failure('usage', 'name the relay, as in { relay: "ws://127.0.0.1:7777" }');
    }
    const { relay, address, http } = parseServerUrl(options.relay);
    const socket = new ReconnectingSocket(relay, () => openSocket(address));
    const terms = new RelayTerms(http, options.clock ?? (() => Date.now()), socket);
    await Promise.all([socket.start(), terms.refresh()]);
    const checking = setInterval(
      () => socket.isOnline && terms.isInDoubt() && terms.refresh(),
      CLOCK_CHECK_MS,
    );
    socket.listen({
      onOnline: (isOnline) => isOnline && terms.refresh(),
      onClosed: () => clearInterval(checking),
    });
    return new RelayConnection(socket, terms, rememberingSignatures(curve));
  }

  private constructor(
    readonly socket: ReconnectingSocket,
    readonly terms: RelayTerms,
    private readonly isSigned: IsSigned,
  ) {}

  get url(): string {
    return this.socket.url;
  }

  get isOnline(): boolean {
    return this.socket.isOnline;
  }

  watchOnline(onChange: (isOnline: boolean) => void): () => void {
    let told = this.isOnline;
    return this.socket.listen({
      onOnline: (isOnline) => {
        // Apart from the socket's own work, which a throw must not cut short.
        if (isOnline !== told) queueMicrotask(() => onChange(isOnline));
        told = isOnline;
      },
    });
  }

  now(): number {
    return this.terms.now();
  }

  async timingKey(): Promise<string | undefined> {
    await this.terms.refresh();
    return this.terms.timingKey;
  }

  publish(draft: Drafting, signer: Signer, range: StampRange = {}): Promise<NostrEvent> {
    const { socket, terms, slowSigners, isSigned } = this;
    const line = { socket, terms, slowSigners, isSigned, find: (id: string) => this.find(id) };
    return new Publication(line, draft, signer, range).run();
  }

  async query(filter: WireFilter): Promise<NostrEvent[]> {
    await this.socket.whenOnline();
    const answer: { events?: NostrEvent[]; error?: unknown } = {};
    let settle = (): void => {};
    const stop = this.subscribe(filter, {
      onSync: (events) => {
        answer.events = events;
        settle();
      },
      onError: (error) => {
        answer.error = error;
        settle();
      },
    });
    const answered = this.socket.waitFor(QUERY_TIMEOUT_MS, (done) => {
      settle = done;
      return {};
    });
    await answered.finally(stop);
    if (answer.events) return answer.events;
    throw answer.error ?? this.socket.failure(`no whole answer within ${QUERY_TIMEOUT_MS / 1000} s`);
  }

  async find(id: string): Promise<NostrEvent | undefined> {
    return (await this.query({ ids: [id], limit: 1 }))[0];
  }

  subscribe(filter: WireFilter, handlers: ReadingHandlers): () => void {
    const subscription = new Subscription(this.socket, this.isSigned, () => `s${++this.requests}`, filter, {
      ...handlers,
      onError: handlers.onError ?? console.error,
    });
    return () => subscription.stop();
  }

  close(): void {
    this.socket.close();
  }
}
