// The connection that `rulekeep/client` offers: a link to one relay, that relay's terms, and a pace for each signer.

import { randomBytes } from '@noble/hashes/utils.js';
import { Failure } from '../../../shared/failure.js';
import type { Curve } from '../../../shared/nostr/curve.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import type { WireFilter } from '../../../shared/nostr/filter.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { signEvent } from '../../../shared/nostr/signature.js';
import { parseServerUrl } from '../../../shared/server-url.js';
import { type FollowHandlers, Subscriber } from '../relay/follow.js';
import { type Connect, RelayLink } from '../relay/link.js';
import type { Connection, ConnectionOptions, Drafting, Signer } from './api.js';
import type { Channel, Sending } from './channel.js';
import { Pacer } from './pacer.js';
import { Publication } from './publication.js';
import { type ReadInformation, RelayTerms } from './relay-terms.js';
import { rememberingSignatures } from './signature-memory.js';

/** How Node or a browser reaches a relay. */
export interface Network {
  connect: Connect;
  readInformation: ReadInformation;
  /** A quicker one than the portable curve, for checking signatures. */
  curve?: Curve;
  /** Sends until the relay refuses. For a relay that does not count what it refuses. */
  isUnpaced?: boolean;
}

const QUERY_TIMEOUT_MS = 60_000;
const CLOCK_CHECK_MS = 2_000;
const PING_INTERVAL_MS = 15_000;

export class RelayConnection implements Connection {
  readonly link: RelayLink;
  readonly terms: RelayTerms;
  private readonly channel: Channel;

  static async open(options: ConnectionOptions, network: Network): Promise<RelayConnection> {
    if (typeof options?.relay !== 'string') {
      throw new Failure('usage', 'name the relay, as in { relay: "ws://127.0.0.1:7777" }');
    }
    const connection = new RelayConnection(options, network);
    const { link, terms } = connection;
    const setClock = (): Promise<unknown> => connection.readClock().catch(() => {});
    await Promise.all([link.start(), setClock()]);
    const checking = setInterval(() => link.trusted && terms.isInDoubt() && setClock(), CLOCK_CHECK_MS);
    connection.watchOnline((isOnline) => isOnline && setClock());
    link.listen({ onClosed: () => clearInterval(checking) });
    return connection;
  }

  private constructor({ relay, signer, clock = () => Date.now() }: ConnectionOptions, network: Network) {
    const link = new RelayLink(parseServerUrl(relay), network.connect, {
      // A relay checks the stamp of a login too.
      signer: signer && { sign: async (login) => signer.signEvent({ ...login, created_at: this.now() }) },
      takesPartialAnswers: true,
      pingIntervalMs: PING_INTERVAL_MS,
    });
    const terms = new RelayTerms(link, network.readInformation, clock);
    const isSigned = rememberingSignatures(network.curve);
    [this.link, this.terms] = [link, terms];
    const pacer = new Pacer(() => (network.isUnpaced ? Infinity : terms.eventsPerMinute));
    this.channel = { link, terms, pacer, isSigned, delays: new WeakMap(), find: (id) => this.find(id) };
  }

  get url(): string {
    return this.link.url.relay;
  }

  get isOnline(): boolean {
    return this.link.client !== undefined;
  }

  watchOnline(onChange: (isOnline: boolean) => void): () => void {
    let told = this.isOnline;
    return this.link.listen({
      onChange: () => {
        const { isOnline } = this;
        // Apart from the link's own work, which a throw must not cut short.
        if (isOnline !== told) queueMicrotask(() => onChange(isOnline));
        told = isOnline;
      },
    });
  }

  now(): number {
    return this.terms.now();
  }

  /** A second that the relay's clock has reached, on its own word since this call. One that `isTimer` should have a window. */
  async readClock(isTimer: boolean = false): Promise<number> {
    const { link, terms } = this;
    const told =
      (await terms.refresh()) ?? ((terms.hasWindow ?? isTimer) ? await this.askClock() : undefined);
    if (told !== undefined) return told;
    if (terms.toldTime !== undefined) throw link.failure('it does not tell its time just now');
    // Of a relay that never tells, all that is known is that it takes our stamps.
    return terms.now() - terms.maxFutureSeconds;
  }

  async timingKey(): Promise<string | undefined> {
    await this.terms.refresh();
    return this.terms.timingKey;
  }

  publish(draft: Drafting, signer: Signer, sending: Sending = {}): Promise<NostrEvent> {
    return new Publication(this.channel, draft, signer, sending).run();
  }

  /** Whether the signer has its whole rate in hand. */
  isIdle(pubkey: string): boolean {
    return this.channel.pacer.isIdle(pubkey);
  }

  async query(filter: WireFilter): Promise<NostrEvent[]> {
    await this.link.whenTrusted();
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
    const answered = this.link.waitFor(QUERY_TIMEOUT_MS, (done) => {
      settle = done;
      return {};
    });
    await answered.finally(stop);
    if (answer.events) return answer.events;
    throw answer.error ?? this.link.failure(`no whole answer within ${QUERY_TIMEOUT_MS / 1000} s`);
  }

  async find(id: string): Promise<NostrEvent | undefined> {
    return (await this.query({ ids: [id], limit: 1 }))[0];
  }

  subscribe(filter: WireFilter, handlers: FollowHandlers): () => void {
    const { onError = console.error } = handlers;
    const following = new Subscriber(this.link, this.channel.isSigned, filter, { ...handlers, onError });
    return () => following.stop();
  }

  close(): void {
    this.link.close();
  }

  /** A browser may not see the `Date` header. Sashité's relay names its time when it refuses a stamp, here a stranger's from 1970. */
  private async askClock(): Promise<number | undefined> {
    const client = await this.link.whenTrusted();
    const late = signEvent({ kind: Kind.ply, created_at: 1, tags: [], content: '' }, randomBytes(32));
    const asked = this.terms.moment();
    return this.terms.learnFrom((await client.publish(late)).message, asked);
  }
}
