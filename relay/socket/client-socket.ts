// One client's WebSocket: turns its frames into writes, reads and logins.

import { randomUUID } from 'node:crypto';
import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import { parseFrame } from '../../shared/json.js';
import { isRecord, type NostrEvent, parseEvent } from '../../shared/nostr/event.js';
import { invalid, Refusal } from '../../shared/nostr/refusal.js';
import type { Peer } from '../context.js';
import { isPlainJson, MAX_JSON_DEPTH, MAX_JSON_MEMBERS, maxJsonValues } from '../plain-json.js';
import { isReconciliationVerb, Reconciliations } from '../read/reconciliation.js';
import { ReadRequests } from '../read/requests.js';
import type { ConnectionServices } from '../services.js';
import { WriteRequests } from '../write/requests.js';
import type { TapFactory } from './frame-tap.js';
import { SocketInput } from './input.js';
import { checkLogin } from './login.js';
import { SocketOutput } from './output.js';

/** Each attempt may cost a signature check on the main thread. */
const MAX_LOGINS = 64;
/** A longer id is not echoed. */
const MAX_ECHOED_ID_LENGTH = 1024;
const GOING_AWAY = 1001;

const UNKNOWN_VERB: Refusal = invalid(
  'a message is a JSON array that starts with EVENT, REQ, CLOSE, COUNT or AUTH',
  'malformed-message',
);
/** Enough to answer a request or an event that is not parsed. */
const REQUEST_START = /^\[\s*"(REQ|COUNT|NEG-OPEN)"\s*,\s*"([^"\\]*)"/;
const EVENT_START = /^\[\s*"EVENT".*?"id"\s*:\s*"(\w{64})"/s;

function echoable(id: unknown): string | undefined {
  return typeof id === 'string' && id.length <= MAX_ECHOED_ID_LENGTH ? id.toWellFormed() : undefined;
}

export class ClientSocket implements Peer {
  readonly keys: Set<string> = new Set();
  /** Resolves when the socket has closed and nothing of it touches the store any more. */
  readonly ended: Promise<void>;
  private readonly challenge: string = randomUUID();
  private readonly output: SocketOutput;
  private readonly writes: WriteRequests;
  private readonly reads: ReadRequests;
  private readonly reconciliations: Reconciliations;
  private logins: number = 0;
  /** Absent once it has answered. */
  private pingedAtMs: number | undefined;
  private isEnding: boolean = false;

  constructor(
    private readonly services: ConnectionServices,
    private readonly socket: WebSocket,
    stream: Duplex,
    readonly address: string,
    readonly url: string,
    makeTap: TapFactory | undefined,
  ) {
    const input = new SocketInput(services, socket, stream, this, (data) => {
      const frame = data.toString();
      if (tap) tap.inbound(frame, () => this.receive(frame, data.length));
      else this.receive(frame, data.length);
    });
    this.output = new SocketOutput(services, socket, stream, address, this.challenge);
    this.writes = new WriteRequests(services, this, input, this.output);
    this.reads = new ReadRequests(services, this, this.output);
    this.reconciliations = new Reconciliations(services, this, this.output);
    const tap = makeTap?.({
      address,
      send: (frame) => this.output.sendPastTap(frame),
      drop: () => this.drop(),
    });
    this.output.tap = tap;

    // Pongs are output too, and a client could ask for them without reading.
    socket.on('ping', () => this.output.checkBacklog());
    socket.on('pong', () => {
      this.pingedAtMs = undefined;
    });
    // `ws` has already sent the close code that names the fault.
    socket.on('error', () => {});
    this.ended = new Promise((resolve) => socket.on('close', resolve)).then(async () => {
      this.isEnding = true;
      tap?.closed();
      this.output.checkBacklog();
      await Promise.all([this.reads.endAll(), this.reconciliations.endAll(), this.writes.answered]);
    });
    this.output.sendChallenge();
  }

  /** Drops a connection that has not answered the last ping. Beats wait for their turn, so two may come close together. */
  heartbeat(): void {
    const now = performance.now();
    if (this.pingedAtMs === undefined) this.socket.ping();
    else if (now - this.pingedAtMs > (1000 * this.services.limits.pingSeconds) / 2) this.drop();
    this.pingedAtMs ??= now;
    this.output.checkBacklog();
  }

  reconsiderReads(): void {
    this.reads.reconsider();
    this.reconciliations.reconsider();
  }

  /** Takes no more requests, and resolves when the events already taken are answered. */
  async stopReading(): Promise<void> {
    this.isEnding = true;
    await this.writes.answered;
  }

  close(reason: string): void {
    this.output.flush();
    this.socket.close(GOING_AWAY, reason);
  }

  drop(): void {
    this.output.flush();
    this.socket.terminate();
  }

  private receive(frame: string, frameBytes: number): void {
    if (this.isEnding) return;
    const { time, limits, stats } = this.services;
    const atMs = time.now();
    stats.framesReceived++;
    const { maxFrameBytes } = limits;
    const maxValues = maxJsonValues(limits);
    if (!isPlainJson(frame, maxValues)) {
      const reason = `a message is nested at most ${MAX_JSON_DEPTH} deep, and has at most ${MAX_JSON_MEMBERS} named members and ${maxValues} texts, lists and objects`;
      const [, verb, id] = REQUEST_START.exec(frame) ?? [];
      const [, eventId] = EVENT_START.exec(frame) ?? [];
      const refusal = invalid(reason, verb ? 'malformed-filter' : 'malformed-message');
      if (eventId) this.writes.refuse(eventId, refusal);
      else this.refuse(verb, id, refusal);
      return;
    }
    const [verb, subject, ...rest] = parseFrame(frame) ?? [];
    if (frameBytes > maxFrameBytes) {
      const reason = `a message takes at most ${maxFrameBytes} bytes, not ${frameBytes}`;
      this.refuse(verb, subject, invalid(reason, 'too-large'));
    } else if (verb === 'EVENT' || verb === 'AUTH') {
      const event = parseEvent(subject);
      if (event instanceof Refusal) this.refuse(verb, subject, event);
      else if (verb === 'AUTH') this.logIn(event);
      else this.writes.submit(event, atMs, frameBytes);
    } else if (verb === 'REQ' || verb === 'COUNT' || verb === 'CLOSE' || isReconciliationVerb(verb)) {
      const id = echoable(subject);
      const earlierWrites = this.writes.answered;
      if (id === undefined) this.notice(invalid(`${verb} needs a subscription id, as a short string`));
      else if (verb === 'CLOSE') this.reads.end('REQ', id);
      else if (isReconciliationVerb(verb))
        this.reconciliations.receive(verb, { id, rest, frameBytes, earlierWrites });
      else this.reads.begin(verb, { id, rest, frameBytes, earlierWrites });
    } else {
      this.notice(UNKNOWN_VERB);
    }
  }

  /** Answers in the form that the sender waits for, wherever the frame says enough to do so. */
  private refuse(verb: unknown, subject: unknown, refusal: Refusal): void {
    const id = echoable(isRecord(subject) ? subject.id : subject);
    if (id !== undefined && isRecord(subject) && (verb === 'EVENT' || verb === 'AUTH')) {
      this.writes.refuse(id, refusal);
    } else if (id !== undefined && (verb === 'REQ' || verb === 'COUNT')) {
      this.reads.end(verb, id, refusal);
    } else if (id !== undefined && isReconciliationVerb(verb)) {
      this.reconciliations.refuse(id, refusal);
    } else {
      this.notice(refusal);
    }
  }

  private logIn(event: NostrEvent): void {
    const refusal =
      ++this.logins > MAX_LOGINS
        ? new Refusal('rate-limited', `over ${MAX_LOGINS} logins on one connection`)
        : checkLogin(event, this.challenge, this.services);
    if (refusal) {
      this.output.sendRefusal(['OK', event.id, false], refusal);
      return;
    }
    this.keys.add(event.pubkey);
    this.output.send(['OK', event.id, true, '']);
  }

  private notice(refusal: Refusal): void {
    this.output.sendRefusal(['NOTICE'], refusal);
  }
}
