// Gets one event onto a relay: it waits for its turn, stamps, mines, signs, sends, and mends what the relay objects to.

import { Failure } from '../../../shared/failure.js';
import { type EventTemplate, isRecord, type NostrEvent } from '../../../shared/nostr/event.js';
import { parsePublicKey } from '../../../shared/nostr/identifiers.js';
import { Kind, PROOF_OF_WORK_KINDS } from '../../../shared/nostr/kinds.js';
import { printable } from '../../../shared/printable.js';
import type { RelayClient } from '../relay/client.js';
import type { IsSigned } from '../relay/follow.js';
import type { RelayLink } from '../relay/link.js';
import { causeOf } from '../relay/refusals.js';
import type { Drafting, Signer } from './api.js';
import type { Pacer } from './pacer.js';
import type { RelayTerms } from './relay-terms.js';
import { signedBy, withWork } from './signing.js';

/** The relay has said no. The kind is `unavailable` if a later attempt may do better, and else `failed`. */
export class Refused extends Failure {
  override readonly name: string = 'Refused';

  constructor(readonly reason: string) {
    const isPassing = ['clock', 'rate'].includes(meaningOf(reason));
    super(isPassing ? 'unavailable' : 'failed', `the relay refused the event: ${printable(reason)}`);
  }
}

export interface Sending {
  /** The stamps with which the event has its effect. */
  notBefore?: number;
  notAfter?: number;
  /** A game waits for it, so it may use the rate's reserve. A `move` is also tried until the relay says that it is late. */
  urgency?: 'move' | 'game';
}

export interface Channel {
  link: RelayLink;
  terms: RelayTerms;
  pacer: Pacer;
  /** The seconds from stamp to answer that a signer's last event took, if that was too long for the usual stamp. */
  delays: WeakMap<Signer, number>;
  isSigned: IsSigned;
  find(id: string): Promise<NostrEvent | undefined>;
}

type Meaning = 'clock' | 'work' | 'rate' | 'final' | 'unknown';

/** No relay demands work of a puzzle (3440), but Sashité's app drops one that has no nonce. */
const MINED_KINDS: readonly number[] = [...PROOF_OF_WORK_KINDS, 3440];

/** The wait for an OK after each send. An OK that comes later still counts. */
const WAITS_MS: readonly number[] = [1_000, 1_000, 3_000, 10_000];
const MOVE_WAITS_MS: readonly number[] = [1_000, 1_000, 3_000];
const SLOW_MS = 1_500;
const LOOK_MS = 250;
const PAUSE_MS = 1_000;

function meaningOf(reason: string): Meaning {
  const cause = causeOf(reason);
  if (cause === 'clock' || cause === 'work' || cause === 'rate') return cause;
  return cause === 'fault' || (!cause && !reason.startsWith('invalid:')) ? 'unknown' : 'final';
}

export class Publication {
  /** Every version that was sent, by id. */
  private readonly sent: Map<string, NostrEvent> = new Map();
  private stored?: NostrEvent;
  /** A refusal that holds for every version. It may come late, after a login has failed. */
  private final?: string;
  /** Each kind of refusal gets one more try. */
  private readonly retried: Set<Meaning> = new Set();
  private pubkey: string = '';
  private signingMs: number = 0;
  /** Ends the wait for an answer. */
  private wake?: () => void;

  constructor(
    private readonly channel: Channel,
    private readonly drafting: Drafting,
    private readonly signer: Signer,
    private readonly sending: Sending,
  ) {}

  async run(): Promise<NostrEvent> {
    const stop = this.channel.link.listen({
      // To see it come back on a subscription is as good as an OK.
      onFrame: ([type, , event]) => type === 'EVENT' && isRecord(event) && this.noteStored(String(event.id)),
    });
    try {
      this.pubkey = parsePublicKey(await this.signer.getPublicKey());
      return await this.insist();
    } catch (error) {
      if (this.stored) return this.stored;
      throw error;
    } finally {
      stop();
    }
  }

  private get isMove(): boolean {
    return this.sending.urgency === 'move';
  }

  private noteStored(id: string): void {
    this.stored ??= this.sent.get(id);
    if (this.stored) this.wake?.();
  }

  /**
   * Only a ply is signed anew while an earlier version may be stored, since the module counts it once. Anything
   * else is looked up and sent as it is, until the relay has refused it. So there are never two of it.
   */
  private async insist(): Promise<NostrEvent> {
    const { link, terms, find } = this.channel;
    const waits = this.isMove ? MOVE_WAITS_MS : WAITS_MS;
    let event: NostrEvent | undefined;
    let isInDoubt = false;
    for (let silences = 0; ; ) {
      await this.whenMaySend();
      if (this.stored) return this.stored;
      if (this.isMove && event && event.created_at + terms.maxPastSeconds < terms.now()) event = undefined;
      event ??= await this.prepare();
      const client = await this.socket();
      const reason = await this.send(client, event, waits[silences] ?? waits.at(-1) ?? 0);
      const meaning = meaningOf(reason);
      const isPly = event.kind === Kind.ply;
      const isLastTry = !this.isMove && silences === waits.length - 1;
      // Some relays judge the time before they look for a duplicate.
      const mustLook = meaning === 'unknown' ? !isPly || isLastTry : isInDoubt && !this.isMove;
      if (!this.stored && mustLook) this.stored = (await find(event.id)) ?? this.stored;
      if (this.stored) return this.stored;
      if (meaning !== 'unknown') {
        await this.recoverFrom(meaning, reason, event, isInDoubt);
        [event, isInDoubt] = [undefined, false];
      } else if (isLastTry) {
        throw link.failure(`the event may or may not be stored: ${reason || 'no answer came'}`);
      } else {
        // A socket that has died says nothing about the relay.
        if (link.client === client || !this.isMove) silences++;
        isInDoubt = !(isPly && isInDoubt);
        if (!isInDoubt) event = undefined;
      }
    }
  }

  private socket(): Promise<RelayClient> {
    return this.channel.link.whenTrusted(this.isMove ? Infinity : undefined);
  }

  /** A move goes in its last seconds even if that overdraws the rate. */
  private async whenMaySend(): Promise<void> {
    const { link, terms, pacer, delays } = this.channel;
    const { urgency, notAfter = Infinity } = this.sending;
    const spareMs = (): number => 1000 * (notAfter - terms.now() - 1 - (delays.get(this.signer) ?? 0));
    for (;;) {
      await this.socket();
      const waitMs = Math.min(pacer.waitMs(this.pubkey, urgency !== undefined), spareMs());
      if (waitMs <= 0 || this.stored) return;
      await link.waitFor(Math.min(waitMs, PAUSE_MS));
    }
  }

  private async recoverFrom(
    meaning: Meaning,
    reason: string,
    { created_at }: NostrEvent,
    wasSentBefore: boolean,
  ): Promise<void> {
    const { link, terms } = this.channel;
    if (meaning === 'work' || (meaning === 'clock' && !reason.includes('relay clock'))) await terms.refresh();
    const { notAfter = Infinity } = this.sending;
    const isTooLate = meaning === 'clock' && created_at >= notAfter && terms.now() > notAfter;
    // A second send of an old stamp is expected to be late, and spends no try.
    if (meaning === 'clock' && wasSentBefore && !isTooLate) return;
    const isRepeated = this.retried.has(meaning);
    if (meaning === 'final' || isTooLate || (isRepeated && (!this.isMove || meaning === 'work')))
      throw new Refused(reason);
    this.retried.add(meaning);
    if (isRepeated) await link.waitFor(PAUSE_MS);
  }

  private async draftAt(created_at: number): Promise<EventTemplate> {
    const { drafting } = this;
    const {
      kind,
      tags = [],
      content = '',
    } = typeof drafting === 'function' ? await drafting(created_at) : drafting;
    return { created_at, kind, tags, content };
  }

  private async prepare(): Promise<NostrEvent> {
    const { link, terms, delays, isSigned } = this.channel;
    const { notBefore = 0, notAfter = Infinity, urgency } = this.sending;
    const whenTaken = async (stamp: number, leadSeconds: number): Promise<void> => {
      while (stamp > terms.now() + leadSeconds + terms.maxFutureSeconds) await link.waitFor(LOOK_MS);
    };
    const delay = delays.get(this.signer) ?? 0;
    await whenTaken(notBefore, delay);
    // A second ahead leaves time to mine and send. A signer or a network that has proved slow gets more.
    const ahead = terms.now() + Math.min(1, terms.maxFutureSeconds) + delay;
    const startedAtMs = performance.now();
    const draft = await this.draftAt(Math.max(notBefore, Math.min(ahead, notAfter)));
    const unsigned = { ...draft, pubkey: this.pubkey };
    const needsWork = MINED_KINDS.includes(draft.kind) || this.retried.has('work');
    const mined = needsWork ? await withWork(unsigned, terms.minPow, () => link.isClosed) : unsigned;
    const event = await signedBy(this.signer, mined, isSigned);
    this.signingMs = performance.now() - startedAtMs;
    // It may have been quicker this time. The wait is counted here, since the local clock may have jumped.
    const earlyMs = 1000 * (delay + 2 - terms.maxFutureSeconds) - this.signingMs;
    if (delay > 0 && earlyMs > 0) await link.waitFor(earlyMs);
    if (!urgency || performance.now() - startedAtMs < SLOW_MS) return event;
    // The game may have gone on meanwhile.
    const isStillTrue = JSON.stringify(await this.draftAt(draft.created_at)) === JSON.stringify(draft);
    return isStillTrue ? event : this.prepare();
  }

  /** Gives the text of a refusal, or '' if there is none. */
  private async send(client: RelayClient, event: NostrEvent, waitMs: number): Promise<string> {
    const { link, terms, pacer, delays } = this.channel;
    if (this.stored) return '';
    const asked = terms.moment();
    const wasSentBefore = this.sent.has(event.id);
    let reason = '';
    const isAnswered = (): boolean => this.stored !== undefined || meaningOf(reason) !== 'unknown';
    this.sent.set(event.id, event);
    pacer.noteSend(this.pubkey);
    client.publish(event).then(
      ({ accepted, message }) => {
        if (accepted) return this.noteStored(event.id);
        reason = message;
        if (meaningOf(message) === 'final') this.final = message;
        // After `error:` the whole wait passes, so that a relay in trouble is not pressed.
        if (isAnswered()) this.wake?.();
      },
      () => {},
    );
    await link.waitFor(waitMs, (done) => {
      this.wake = done;
      return { onChange: done };
    });
    // On a slow network the answer comes before that to a probe, and on a dead socket neither does.
    if (!isAnswered() && !reason && link.client === client) await link.check();
    if (this.final !== undefined || !isAnswered()) return this.final ?? reason;
    const tookMs = this.signingMs + performance.now() - asked.steadyMs;
    if (!wasSentBefore) delays.set(this.signer, tookMs < SLOW_MS ? 0 : Math.round(tookMs / 1000));
    terms.learnFrom(reason, asked);
    pacer.noteAnswer(this.pubkey, meaningOf(reason) === 'rate');
    return reason;
  }
}
