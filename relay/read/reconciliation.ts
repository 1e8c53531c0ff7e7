// The NIP-77 sessions of one connection. A set is whole, and screened as a REQ is, or it is refused.

import { answerAsServer } from '../../shared/negentropy/negentropy.js';
import { type NegentropySet, NegentropySetBuilder, RECORD_BYTES } from '../../shared/negentropy/set.js';
import { MalformedMessage } from '../../shared/negentropy/wire.js';
import type { Filter } from '../../shared/nostr/filter.js';
import { invalid, Refusal } from '../../shared/nostr/refusal.js';
import type { Peer } from '../context.js';
import type { ConnectionServices } from '../services.js';
import type { SocketOutput } from '../socket/output.js';
import { parseRequest, type ReadFrame } from './requests.js';
import { scanVisible, WITHHOLDING_CHANGED } from './visibility.js';

export const MAX_SET_EVENTS = 1_000_000;
const MAX_SESSIONS_PER_CONNECTION = 8;
/** What any session counts as in the memory budget, which bounds their number too. */
const SESSION_BYTES = 256 * 1024;
/** Twice this in hex, which stays below the backlog at which an answer waits for its reader. */
const MAX_ANSWER_BYTES = 120_000;
const IDLE_MS = 60_000;
const LIFETIME_MS = 30 * 60_000;

const TOO_MANY: Refusal = new Refusal('blocked', `over ${MAX_SET_EVENTS} events match; narrow the filter`);
const TOO_MANY_SESSIONS: Refusal = new Refusal(
  'rate-limited',
  `over ${MAX_SESSIONS_PER_CONNECTION} reconciliations; close one first`,
);
const NO_ROOM: Refusal = new Refusal('rate-limited', 'the relay has no room to reconcile; try again shortly');
const NOT_HEX: Refusal = invalid('a negentropy message is a string of hex digits, two for each byte');

type ReconciliationVerb = 'NEG-OPEN' | 'NEG-MSG' | 'NEG-CLOSE';

export function isReconciliationVerb(verb: unknown): verb is ReconciliationVerb {
  return verb === 'NEG-OPEN' || verb === 'NEG-MSG' || verb === 'NEG-CLOSE';
}

interface Session {
  id: string;
  /** Its part of the memory budget. */
  bytes: number;
  endsAtMs: number;
  idle: NodeJS.Timeout;
  set?: NegentropySet;
  /** The answer that is being made. */
  work?: Promise<void>;
}

function parseHex(value: unknown): Uint8Array | Refusal {
  if (typeof value !== 'string' || value.length % 2 !== 0 || /[^0-9a-f]/i.test(value)) return NOT_HEX;
  return Buffer.from(value, 'hex');
}

export class Reconciliations {
  private readonly open: Map<string, Session> = new Map();
  /** The open sessions, and the ended ones whose work has yet to stop. */
  private readonly alive: Set<Session> = new Set();

  constructor(
    private readonly services: ConnectionServices,
    private readonly peer: Peer,
    private readonly output: SocketOutput,
  ) {}

  receive(verb: ReconciliationVerb, frame: ReadFrame): void {
    if (verb !== 'NEG-MSG') this.end(frame.id);
    if (verb === 'NEG-CLOSE') return;
    const refusal = verb === 'NEG-OPEN' ? this.begin(frame) : this.resume(frame);
    if (refusal) this.refuse(frame.id, refusal);
  }

  /** NEG-ERR also ends whatever was open under that id. */
  refuse(id: string, reason: Refusal | `closed: ${string}`): void {
    this.end(id);
    if (typeof reason === 'string') this.output.send(['NEG-ERR', id, reason]);
    else this.output.sendRefusal(['NEG-ERR', id], reason, reason === TOO_MANY ? [MAX_SET_EVENTS] : []);
  }

  /** Once what is withheld has changed, for a set may then have a part of a game. */
  reconsider(): void {
    for (const id of this.open.keys()) this.refuse(id, WITHHOLDING_CHANGED);
  }

  /** Resolves when no scan touches the store any more. */
  async endAll(): Promise<void> {
    for (const id of this.open.keys()) this.end(id);
    await Promise.all([...this.alive].map(({ work }) => work));
  }

  private begin({ id, rest, frameBytes, earlierWrites }: ReadFrame): Refusal | undefined {
    // NDK's sync package wraps the filter in a list.
    const given = Array.isArray(rest[0]) && rest[0].length === 1 ? rest[0][0] : rest[0];
    const filters = parseRequest(id, [given], this.peer, this.services);
    if (filters instanceof Refusal) return filters;
    const message = parseHex(rest[1]);
    if (message instanceof Refusal) return message;
    if (this.open.size >= MAX_SESSIONS_PER_CONNECTION) return TOO_MANY_SESSIONS;

    const idle = setTimeout(() => this.refuse(id, `closed: idle for ${IDLE_MS / 1000} s`), IDLE_MS).unref();
    const session: Session = { id, idle, bytes: 0, endsAtMs: this.services.clock() + LIFETIME_MS };
    if (!this.grow(session, Math.max(SESSION_BYTES, frameBytes))) {
      clearTimeout(idle);
      return NO_ROOM;
    }
    this.open.set(id, session);
    this.alive.add(session);
    this.services.stats.queries++;
    this.run(session, async () => {
      await earlierWrites;
      return (await this.gather(session, filters[0] as Filter)) ?? this.answer(session, message);
    });
    return undefined;
  }

  private resume({ id, rest }: ReadFrame): Refusal | `closed: ${string}` | undefined {
    const session = this.open.get(id);
    if (!session) return 'closed: no reconciliation is open under this id';
    if (session.work) return invalid('wait for the answer before sending the next message');
    if (this.services.clock() > session.endsAtMs) return `closed: open for ${LIFETIME_MS / 60_000} minutes`;
    const message = parseHex(rest[0]);
    if (message instanceof Refusal) return message;
    session.idle.refresh();
    this.run(session, () => this.answer(session, message));
    return undefined;
  }

  private end(id: string): void {
    const session = this.open.get(id);
    if (!session) return;
    this.open.delete(id);
    clearTimeout(session.idle);
    if (!session.work) this.release(session);
  }

  private grow(session: Session, bytes: number): boolean {
    const { requests } = this.services.memory;
    if (!requests.hasRoom(this.peer.address, bytes)) return false;
    requests.add(this.peer.address, bytes);
    session.bytes += bytes;
    return true;
  }

  private release(session: Session): void {
    this.services.memory.requests.add(this.peer.address, -session.bytes);
    session.bytes = 0;
    this.alive.delete(session);
  }

  private readonly pause = async (): Promise<void> => {
    const { slices } = this.services.log;
    if (slices.isSpent()) await slices.next(this.peer.address, true);
  };

  private isOpen(session: Session): boolean {
    return this.open.get(session.id) === session;
  }

  private run(session: Session, work: () => Promise<Uint8Array | Refusal | undefined>): void {
    const refusalFor = (error: unknown): Refusal =>
      error instanceof MalformedMessage ? invalid(error.message) : this.services.faults.refusalFor(error);
    session.work = work()
      .catch(refusalFor)
      .then((answer) => {
        session.work = undefined;
        if (!answer || !this.isOpen(session)) this.release(session);
        else if (answer instanceof Refusal) this.refuse(session.id, answer);
        else this.output.send(['NEG-MSG', session.id, Buffer.from(answer).toString('hex')]);
      });
  }

  /** Gives the session its set, unless it ends meanwhile. The cap on a REQ's answer plays no part. */
  private async gather(session: Session, filter: Filter): Promise<Refusal | undefined> {
    const { services } = this;
    const { limit = Number.POSITIVE_INFINITY } = filter;
    const builder = new NegentropySetBuilder();
    for await (const page of scanVisible(services, filter, await services.log.head(), this.peer)) {
      if (!this.isOpen(session)) return undefined;
      session.idle.refresh();
      const heads = page.slice(0, limit - builder.size);
      if (builder.size + heads.length > MAX_SET_EVENTS) return TOO_MANY;
      if (!this.grow(session, heads.length * RECORD_BYTES)) return NO_ROOM;
      for (const head of heads) builder.add(head);
      if (builder.size === limit) break;
    }
    session.set = await builder.finish(this.pause);
    return undefined;
  }

  private async answer(session: Session, message: Uint8Array): Promise<Uint8Array | undefined> {
    await this.output.drained();
    await this.pause();
    if (!session.set || !this.isOpen(session)) return undefined;
    return answerAsServer(session.set, message, { maxBytes: MAX_ANSWER_BYTES, pause: this.pause });
  }
}
