// Gets one event onto a relay, and reacts to each answer as Sashité's client does.

import { Failure } from '../../../shared/failure.js';
import { isRecord, type NostrEvent } from '../../../shared/nostr/event.js';
import { parsePublicKey } from '../../../shared/nostr/identifiers.js';
import { Kind, PROOF_OF_WORK_KINDS } from '../../../shared/nostr/kinds.js';
import { printable } from '../../../shared/printable.js';
import type { Drafting, Signer } from './api.js';
import type { RelayTerms } from './relay-terms.js';
import type { IsSigned } from './signature-memory.js';
import { signedBy, withWork } from './signing.js';
import type { ReconnectingSocket } from './socket.js';

/** The relay has said no. The kind is `unavailable` if a later attempt may do better, and else `failed`. */
export class Refused extends Failure {
  override readonly name: string = 'Refused';

  constructor(readonly reason: string) {
    const isPassing = ['timing', 'rate'].includes(meaningOf(reason));
    super(isPassing ? 'unavailable' : 'failed', `the relay refused the event: ${printable(reason)}`);
  }
}

/** The stamps with which an event has its effect. */
export interface StampRange {
  notBefore?: number;
  /** Kept to only while the relay would still take that stamp. */
  notAfter?: number;
}

export interface Channel {
  socket: ReconnectingSocket;
  terms: RelayTerms;
  /** The seconds that a signer took last time, if that was too long for the usual stamp. */
  slowSigners: WeakMap<Signer, number>;
  isSigned: IsSigned;
  find(id: string): Promise<NostrEvent | undefined>;
}

type Meaning = 'timing' | 'work' | 'rate' | 'final' | 'unknown';

/** The wait for an OK after each send. An OK that comes later still counts. */
const WAITS_MS: readonly number[] = [1_000, 1_000, 3_000, 10_000];
const RATE_PAUSE_MS = 2_000;

function meaningOf(reason: string): Meaning {
  if (/^invalid:.*(created_at|timestamp)/.test(reason)) return 'timing';
  if (reason.startsWith('pow:')) return 'work';
  if (reason.startsWith('rate-limited:')) return 'rate';
  return /^(invalid|blocked|restricted|auth-required):/.test(reason) ? 'final' : 'unknown';
}

export class Publication {
  /** Every version that was sent, by id. */
  private readonly sent: Map<string, NostrEvent> = new Map();
  private stored?: NostrEvent;
  /** Each kind of refusal gets one more try. */
  private readonly retried: Set<Meaning> = new Set();

  constructor(
    private readonly line: Channel,
    private readonly drafting: Drafting,
    private readonly signer: Signer,
    private readonly range: StampRange,
  ) {}

  async run(): Promise<NostrEvent> {
    const stop = this.line.socket.listen({
      onFrame: ([type, id, detail, text]) => {
        const isTaken = type === 'OK' && (detail === true || String(text).startsWith('duplicate:'));
        if (isTaken) this.stored ??= this.sent.get(String(id));
        // To see it come back on a subscription is as good as an OK.
        if (type === 'EVENT' && isRecord(detail)) this.stored ??= this.sent.get(String(detail.id));
      },
    });
    try {
      return await this.insist();
    } catch (error) {
      if (this.stored) return this.stored;
      throw error;
    } finally {
      stop();
    }
  }

  /**
   * Only a ply is signed anew while an earlier version may be stored, since the module counts it once. Anything
   * else is looked up and sent as it is, until the relay has refused it. So there are never two of it.
   */
  private async insist(): Promise<NostrEvent> {
    const { socket, find } = this.line;
    let event: NostrEvent | undefined;
    let isInDoubt = false;
    for (let silences = 0; ; ) {
      await socket.whenOnline();
      event ??= await this.prepare();
      const reason = this.stored ? '' : await this.send(event, WAITS_MS[silences] ?? 0);
      const meaning = meaningOf(reason);
      const isPly = event.kind === Kind.ply;
      // Some relays judge the time before they look for a duplicate.
      const mustLook = meaning === 'unknown' ? !isPly || silences === WAITS_MS.length - 1 : isInDoubt;
      if (!this.stored && mustLook) this.stored = (await find(event.id)) ?? this.stored;
      if (this.stored) return this.stored;
      if (meaning !== 'unknown') {
        // A second send of an old stamp is expected to be late, and spends no try.
        if (!(isInDoubt && meaning === 'timing')) await this.recoverFrom(meaning, reason);
        [event, isInDoubt] = [undefined, false];
      } else if (++silences === WAITS_MS.length) {
        throw socket.failure(`the event may or may not be stored: ${reason || 'no answer came'}`);
      } else {
        isInDoubt = !(isPly && isInDoubt);
        if (!isInDoubt) event = undefined;
        socket.probe();
      }
    }
  }

  private async recoverFrom(meaning: Meaning, reason: string): Promise<void> {
    if (meaning === 'final' || this.retried.has(meaning)) throw new Refused(reason);
    this.retried.add(meaning);
    const { socket, terms } = this.line;
    if (meaning === 'rate') await socket.waitFor(RATE_PAUSE_MS);
    if (meaning === 'work' || (meaning === 'timing' && !reason.includes('relay clock')))
      await terms.refresh();
    if (meaning === 'work')
      terms.minPow = Math.max(terms.minPow, Number(/minimum\D*(\d+)/.exec(reason)?.[1] ?? 0));
  }

  private async prepare(): Promise<NostrEvent> {
    const { socket, terms, slowSigners, isSigned } = this.line;
    const { notBefore = 0, notAfter = Number.POSITIVE_INFINITY } = this.range;
    const pubkey = parsePublicKey(await this.signer.getPublicKey());
    while (notBefore > terms.now() + terms.maxFutureSeconds) await socket.waitFor(250);
    // A second ahead leaves time to mine and send. A signer that has proved slow gets more.
    const now = terms.now();
    const ahead = now + Math.min(1 + (slowSigners.get(this.signer) ?? 0), terms.maxFutureSeconds);
    const created_at = Math.max(notBefore, notAfter < now ? ahead : Math.min(ahead, notAfter));
    const startedAtMs = performance.now();
    const draft = typeof this.drafting === 'function' ? await this.drafting(created_at) : this.drafting;
    const { kind, tags = [], content = '' } = draft;
    const unsigned = { pubkey, created_at, kind, tags, content };
    const needsWork = PROOF_OF_WORK_KINDS.includes(kind) || this.retried.has('work');
    const mined = needsWork ? await withWork(unsigned, terms.minPow, () => socket.waitFor(0)) : unsigned;
    const event = await signedBy(this.signer, mined, isSigned);
    const seconds = Math.round((performance.now() - startedAtMs) / 1000);
    slowSigners.set(this.signer, seconds > 1 ? seconds : 0);
    return event;
  }

  /** Gives the text of a refusal, or '' if there is none. */
  private async send(event: NostrEvent, waitMs: number): Promise<string> {
    const { socket, terms } = this.line;
    const sentAtMs = terms.localClock();
    let reason = '';
    this.sent.set(event.id, event);
    socket.send(['EVENT', event]);
    await socket.waitFor(waitMs, (done) => ({
      onOnline: done,
      onFrame: ([type, id, , text]) => {
        if (type === 'OK' && id === event.id) reason = String(text ?? '');
        // After `error:` the whole wait passes, so that a relay in trouble is not pressed.
        if (this.stored || meaningOf(reason) !== 'unknown') done();
      },
    }));
    if (meaningOf(reason) === 'timing')
      terms.observe(Number(/relay clock (\d+)/.exec(reason)?.[1]), sentAtMs);
    return reason;
  }
}
