// NIP-46's requests and answers, over relays that may drop out at any time.

import { randomUUID } from 'node:crypto';
import { npubEncode } from 'nostr-tools/nip19';
import { decrypt, encrypt, getConversationKey } from 'nostr-tools/nip44';
import { unixSeconds } from '../../shared/clock.js';
import { Failure, messageOf } from '../../shared/failure.js';
import { isRecord, type NostrEvent } from '../../shared/nostr/event.js';
import { hasValidSignature, publicKeyOf, signEvent } from '../../shared/nostr/signature.js';
import { keySignatory } from '../../shared/nostr/signer.js';
import { printable } from '../../shared/printable.js';
import { parseServerUrl } from '../../shared/server-url.js';
import type { AddressPolicy } from '../network/address-guard.js';
import { connectRelay } from '../network/connect.js';
import { Subscriber } from '../network/relay/follow.js';
import { type Connect, RelayLink } from '../network/relay/link.js';
import { ClosedFailure, causeOf } from '../network/relay/refusals.js';
import { RELAY_TIMEOUT_MS, textIn } from '../network/relay/socket.js';
import { RETRY_MS } from '../network/retry-waits.js';

export interface ChannelOptions {
  /** Hears of a page on which the remote signer wants a request approved. */
  onApproval?: (url: string) => void;
  timeoutMs?: number;
}

const KIND = 24_133;
/** A person may have to approve each request. */
const ANSWER_TIMEOUT_MS = 120_000;
const APPROVAL_TIMEOUT_MS = 300_000;
/** While an answer is awaited, a relay that is silent for so long is probed. */
const SILENCE_MS = 3_000;
/** Some relays keep ephemeral events for minutes, and so have an answer that we missed. */
const KEPT_ANSWERS = 20;

interface Route {
  link: RelayLink;
  /** The relay has our subscription. An answer is not stored, so no request goes out before that. */
  isListening: boolean;
  /** Why the subscription last stopped. */
  pause?: string;
  /** Why it is given up. */
  end?: string;
}

interface Request {
  method: string;
  params: string[];
  /** Nobody is sent to a page to approve it. */
  isOptional: boolean;
  /** Every id under which it was asked. An answer to any of them counts. */
  ids: string[];
  event?: NostrEvent;
  /** A relay has taken it, so the signer may have it. */
  isTaken: boolean;
  refusals: Map<Route, { text: string; isFinal: boolean }>;
  page?: string;
  deadline: NodeJS.Timeout;
  askingAnew?: NodeJS.Timeout;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Its failures are `failed` if the signer said no, and else `unavailable`. */
export class SignerChannel {
  private readonly routes: Map<string, Route> = new Map();
  private readonly requests: Set<Request> = new Set();
  private readonly pubkey: string;
  private readonly conversationKey: Uint8Array;
  private readonly timeoutMs: number;
  private readonly watch: NodeJS.Timeout;
  private isClosed: boolean = false;

  constructor(
    private readonly secretKey: Uint8Array,
    private readonly signerKey: string,
    private readonly options: ChannelOptions,
  ) {
    this.pubkey = publicKeyOf(secretKey);
    this.conversationKey = getConversationKey(secretKey, signerKey);
    this.timeoutMs = options.timeoutMs ?? ANSWER_TIMEOUT_MS;
    this.watch = setInterval(() => {
      if (this.requests.size > 0) for (const { link } of this.routes.values()) void link.check(SILENCE_MS);
    }, SILENCE_MS / 3);
  }

  /** Resolves once the relay listens or is given up. `guard` is for a relay that the user did not name. */
  addRelay(address: string, guard?: AddressPolicy): Promise<void> {
    if (this.routes.has(address) || this.isClosed) return Promise.resolve();
    // A link gives up if its first attempt fails, so that one waits out a relay that is busy.
    let attempts = 0;
    const connect: Connect = (to, options) =>
      connectRelay(to, { ...options, guard, ...(attempts++ === 0 && { retryMs: RETRY_MS }) });
    const link = new RelayLink(parseServerUrl(address), connect, {
      signer: keySignatory(this.secretKey),
      timeoutMs: Math.min(this.timeoutMs, RELAY_TIMEOUT_MS),
    });
    const route: Route = { link, isListening: false };
    this.routes.set(address, route);
    // The signer may be answering on a relay of its own choice already.
    let mayHaveMissed = guard !== undefined;
    return new Promise((resolve) => {
      const onError = (error: unknown): void => {
        route.isListening = false;
        route.end = error instanceof ClosedFailure ? this.refusalBy(route, error.reason) : messageOf(error);
        link.close();
        for (const request of this.requests) this.failIfHopeless(request);
        resolve();
      };
      const filter = { kinds: [KIND], authors: [this.signerKey], '#p': [this.pubkey], limit: KEPT_ANSWERS };
      new Subscriber(link, hasValidSignature, filter, {
        onEvent: (event) => this.receive(event),
        onPause: (why) => {
          route.isListening = false;
          route.pause = why === undefined ? undefined : messageOf(why);
        },
        onSync: () => {
          route.isListening = true;
          for (const request of this.requests) {
            if (mayHaveMissed && request.event) this.askAnewLater(request);
            void this.send(request, route);
          }
          mayHaveMissed = true;
          resolve();
        },
        onError,
      });
      link.start().catch(onError);
    });
  }

  ask(method: string, params: string[] = [], isOptional: boolean = false): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const request: Request = {
        method,
        params,
        isOptional,
        ids: [],
        isTaken: false,
        refusals: new Map(),
        deadline: setTimeout(() => this.giveUp(request), this.timeoutMs),
        resolve,
        reject,
      };
      this.requests.add(request);
      this.failIfHopeless(request);
      this.sendToAll(request);
    });
  }

  close(): void {
    this.isClosed = true;
    clearInterval(this.watch);
    for (const { link } of this.routes.values()) link.close();
    for (const request of this.requests) this.failIfHopeless(request);
  }

  /**
   * After a break, the same event is sent again at once: a signer that has it ignores it, and asks nobody twice.
   * But neither does it repeat an answer that we missed. That takes a new id, and may prompt again, so a person
   * first gets time to approve the old one.
   */
  private askAnewLater(request: Request): void {
    request.askingAnew ??= setTimeout(() => {
      request.askingAnew = request.event = undefined;
      this.sendToAll(request);
    }, this.timeoutMs / 4);
  }

  private sendToAll(request: Request): void {
    for (const route of this.routes.values()) void this.send(request, route);
  }

  private async send(request: Request, route: Route, waitMs: number = RETRY_MS): Promise<void> {
    const { client } = route.link;
    if (!client || !route.isListening || !this.requests.has(request)) return;
    try {
      request.event ??= this.newEvent(request);
    } catch (error) {
      return this.fail(request, new Failure('failed', `the request cannot be sent: ${messageOf(error)}`));
    }
    // Not every relay answers an ephemeral event, and a socket that has ended is the link's to mend.
    const answer = await client.publish(request.event).catch(() => undefined);
    request.refusals.delete(route);
    request.isTaken ||= answer?.accepted === true;
    if (!answer || answer.accepted) return;
    // `mute:` says that nobody listens: the signer is not there yet.
    const isMute = answer.message.startsWith('mute:');
    const isFinal = !isMute && !['fault', 'rate'].includes(causeOf(answer.message) ?? '');
    request.refusals.set(route, { text: this.refusalBy(route, answer.message), isFinal });
    if (isFinal) return this.failIfHopeless(request);
    setTimeout(() => route.link.client === client && this.send(request, route, 2 * waitMs), waitMs).unref();
  }

  private newEvent({ ids, method, params }: Request): NostrEvent {
    const id = randomUUID();
    ids.push(id);
    const content = encrypt(JSON.stringify({ id, method, params }), this.conversationKey);
    const tags = [['p', this.signerKey]];
    return signEvent({ kind: KIND, created_at: unixSeconds(), tags, content }, this.secretKey);
  }

  private read({ content }: NostrEvent): Record<string, unknown> {
    try {
      const answer: unknown = JSON.parse(decrypt(content, this.conversationKey));
      return isRecord(answer) ? answer : {};
    } catch {
      return {};
    }
  }

  private receive(event: NostrEvent): void {
    const { id, result, error } = this.read(event);
    const request = [...this.requests].find(({ ids }) => ids.includes(textIn(id)));
    if (!request) return;
    if (result === 'auth_url') return void this.awaitApproval(request, textIn(error));
    // Some signers send an empty `error` beside every result.
    if (error) {
      const reason = textIn(isRecord(error) ? error.message : error) || JSON.stringify(error);
      return void this.fail(request, new Failure('failed', printable(reason, 300)));
    }
    this.forget(request);
    request.resolve(result);
  }

  private awaitApproval(request: Request, page: string): void {
    if (request.page === page || request.isOptional) return;
    const { onApproval } = this.options;
    if (!onApproval)
      return void this.fail(
        request,
        new Failure('unavailable', 'it wants approval on a page; give onApproval'),
      );
    if (request.page === undefined) {
      clearTimeout(request.deadline);
      const waitMs = Math.max(this.timeoutMs, APPROVAL_TIMEOUT_MS);
      request.deadline = setTimeout(() => this.giveUp(request), waitMs);
    }
    request.page = page;
    onApproval(page);
  }

  /** Relays word a closed door in many ways, so the key is named unless the cause is plainly another. */
  private refusalBy({ link }: Route, reason: string): string {
    const refusal = `${printable(link.url.relay)} refused it: ${printable(reason) || 'no reason given'}`;
    const cause = causeOf(reason);
    if (reason.startsWith('mute:') || cause === 'clock' || cause === 'rate' || cause === 'work')
      return refusal;
    const key = `the key of this connection, ${npubEncode(this.pubkey)}`;
    return `${refusal}; that relay must allow ${key} (it changes with each run if the address has no secret)`;
  }

  private failIfHopeless(request: Request): void {
    if (this.isClosed)
      return void this.fail(request, new Failure('unavailable', 'the connection was closed'));
    const isOpen = (route: Route): boolean =>
      route.end === undefined && (request.isTaken || !request.refusals.get(route)?.isFinal);
    if (![...this.routes.values()].some(isOpen)) this.giveUp(request);
  }

  private giveUp(request: Request): void {
    const troubles = [...this.routes.values()].map((route) => {
      const { link, isListening, pause, end } = route;
      if (isListening) return request.isTaken ? undefined : request.refusals.get(route)?.text;
      return end ?? pause ?? link.failure(link.cause || 'no answer to the subscription').message;
    });
    const silence = 'it gave no answer; see that it runs, and approve the request there';
    const reasons = [...(troubles.includes(undefined) ? [silence] : []), ...troubles.filter(Boolean)];
    this.fail(request, new Failure('unavailable', reasons.join('. ')));
  }

  private fail(request: Request, failure: Failure): void {
    this.forget(request);
    request.reject(failure);
  }

  private forget(request: Request): void {
    this.requests.delete(request);
    clearTimeout(request.deadline);
    clearTimeout(request.askingAnew);
  }
}
