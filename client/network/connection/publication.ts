// Gets one event onto a relay: it waits for its turn, sends, and mends what the relay objects to.

import { Failure } from '../../../shared/failure.js';
import { isRecord, type NostrEvent } from '../../../shared/nostr/event.js';
import { parsePublicKey } from '../../../shared/nostr/identifiers.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { printable } from '../../../shared/printable.js';
import type { RelayClient } from '../relay/client.js';
import { causeOf } from '../relay/refusals.js';
import type { Drafting, Signer } from './api.js';
import type { Channel, Sending } from './channel.js';
import { Stamper } from './stamper.js';

/** The relay has said no. The kind is `unavailable` if a later attempt may do better, and else `failed`. */
export class Refused extends Failure {
  override readonly name: string = 'Refused';

  constructor(readonly reason: string) {
    const isPassing = ['clock', 'rate'].includes(meaningOf(reason));
    super(isPassing ? 'unavailable' : 'failed', `the relay refused the event: ${printable(reason)}`);
  }
}

type Meaning = 'clock' | 'work' | 'rate' | 'final' | 'unknown';

/** The wait for an OK after each send. An OK that comes later still counts. */
const WAITS_MS: readonly number[] = [1_000, 1_000, 3_000, 10_000];
const MOVE_WAITS_MS: readonly number[] = [1_000, 1_000, 3_000];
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
  private readonly stamper: Stamper;
  /** Gives up its place with the pacer. */
  private leave?: () => void;
  /** Ends the wait for an answer. */
  private wake?: () => void;

  constructor(
    private readonly channel: Channel,
    drafting: Drafting,
    private readonly signer: Signer,
    private readonly sending: Sending,
  ) {
    this.stamper = new Stamper(channel, drafting, signer, sending);
  }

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
      this.leave?.();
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
      event ??= await this.stamper.make(this.pubkey, this.retried.has('work'));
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
    const { link, terms, pacer } = this.channel;
    const { urgency, notAfter = Infinity } = this.sending;
    const spareMs = (): number => 1000 * (notAfter - terms.now() - 1 - this.stamper.delay);
    for (;;) {
      await this.socket();
      const waitMs = Math.min(pacer.waitMs(this.pubkey, urgency !== undefined), spareMs());
      if (waitMs <= 0 || this.stored) break;
      await link.waitFor(Math.min(waitMs, PAUSE_MS));
    }
    this.leave = pacer.admit(this.pubkey);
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

  /** Gives the text of a refusal, or '' if there is none. */
  private async send(client: RelayClient, event: NostrEvent, waitMs: number): Promise<string> {
    const { link, terms, pacer } = this.channel;
    if (this.stored) return '';
    const asked = terms.moment();
    const wasSentBefore = this.sent.has(event.id);
    let reason = '';
    const isAnswered = (): boolean => this.stored !== undefined || meaningOf(reason) !== 'unknown';
    this.sent.set(event.id, event);
    this.leave?.();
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
    if (!wasSentBefore) this.stamper.noteTrip(performance.now() - asked.steadyMs);
    terms.learnFrom(reason, asked);
    pacer.noteAnswer(this.pubkey, meaningOf(reason) === 'rate');
    return reason;
  }
}
