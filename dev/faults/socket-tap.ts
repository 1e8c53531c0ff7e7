// Logs the frames of one connection, and applies the faults to them.

import type { FrameTap, TappedSocket } from '../../relay/socket/frame-tap.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { Refusal } from '../../shared/nostr/refusal.js';
import { type AdviceContext, adviseOnAccepted, adviseOnRefusal } from '../log/advice.js';
import { closingReasonIn, readFrame, type SeenFrame, summarize } from '../log/frame-summary.js';
import type { NewEntry, TrafficLog } from '../log/traffic-log.js';
import { DelayLine } from './delay-line.js';
import type { Effects, Faults, Traffic } from './faults.js';

export interface TapContext extends AdviceContext {
  faults: Faults;
  log: TrafficLog;
  nameOf(pubkey: string): string;
}

const NO_EFFECTS: Effects = { delayMs: 0 };
/** More than the relay takes from one connection before it answers. */
const MAX_AWAITED_EVENTS = 4096;

function describeEffects({ delayMs, fault }: Effects): string | undefined {
  const effect =
    fault &&
    (fault.type === 'drop' ? 'connection dropped' : fault.type === 'refuse' ? 'refused' : 'withheld');
  return [delayMs > 0 && `delayed ${delayMs} ms`, effect].filter(Boolean).join(', ') || undefined;
}

function requestIn({ verb, event, rest }: SeenFrame): Traffic | undefined {
  if (verb === 'EVENT' && event) return { target: 'publish', event };
  return (verb === 'REQ' || verb === 'COUNT') && typeof rest[0] === 'string'
    ? { target: 'query' }
    : undefined;
}

export class SocketTap implements FrameTap {
  private readonly incoming: DelayLine = new DelayLine();
  private readonly outgoing: DelayLine = new DelayLine();
  /** Events that have had no OK yet, by id. */
  private readonly awaited: Map<unknown, NostrEvent> = new Map();
  private isOver: boolean = false;

  constructor(
    private readonly socket: TappedSocket,
    private readonly connection: number,
    private readonly context: TapContext,
    private readonly onStored: (event: NostrEvent, connection: number) => void,
  ) {
    this.note(`connected from ${socket.address}`);
  }

  inbound(text: string, pass: () => void): void {
    if (this.isOver) return;
    const frame = readFrame(text);
    const request = requestIn(frame);
    const effects = request ? this.context.faults.trigger(request) : NO_EFFECTS;
    this.record('in', frame, { fault: describeEffects(effects) });
    this.hold(this.incoming, frame, effects, () => {
      const { event } = frame;
      if (effects.fault?.type === 'refuse') return this.refuse(frame, effects.fault.reason);
      if (event && this.awaited.size < MAX_AWAITED_EVENTS) this.awaited.set(event.id, event);
      pass();
    });
  }

  outbound(text: string, pass: () => void, refusal?: Refusal): void {
    if (this.isOver) return;
    const frame = readFrame(text);
    const isOk = frame.verb === 'OK';
    if (isOk) {
      frame.event = this.awaited.get(frame.rest[0]);
      this.awaited.delete(frame.rest[0]);
    }
    const { event } = frame;
    // The greeting answers nothing, and must not use up a fault that was meant for the first request.
    const effects =
      frame.verb === 'AUTH' ? NO_EFFECTS : this.context.faults.trigger({ target: 'answer', event, isOk });
    const advice = refusal
      ? adviseOnRefusal(refusal, event, this.context)
      : isOk && event && adviseOnAccepted(event, this.context);
    this.record('out', frame, {
      refusal: refusal?.toString() ?? closingReasonIn(frame),
      advice: advice || undefined,
      fault: describeEffects(effects),
    });
    if (effects.fault?.type !== 'withhold-ok') this.hold(this.outgoing, frame, effects, pass);
    if (isOk && event && frame.rest[1] === true && !advice) this.onStored(event, this.connection);
  }

  closed(): void {
    this.end();
    this.note('closed');
  }

  private hold(line: DelayLine, { text }: SeenFrame, { delayMs, fault }: Effects, proceed: () => void): void {
    if (line.add(delayMs, text.length, fault?.type === 'drop' ? () => this.drop() : proceed)) return;
    this.note('dropped: too much is waiting behind a delay');
    this.drop();
  }

  private refuse({ event, rest }: SeenFrame, reason: string): void {
    const text = JSON.stringify(event ? ['OK', event.id, false, reason] : ['CLOSED', rest[0], reason]);
    const frame = readFrame(text);
    this.record('out', frame, { refusal: reason, fault: 'refused' });
    this.hold(this.outgoing, frame, NO_EFFECTS, () => this.socket.send(text));
  }

  private drop(): void {
    this.end();
    // After what was sent in this turn has left, so that the client sees all that came before the cut.
    setImmediate(() => this.socket.drop());
  }

  private end(): void {
    this.isOver = true;
    this.incoming.clear();
    this.outgoing.clear();
  }

  private record(type: 'in' | 'out', frame: SeenFrame, details: Partial<NewEntry>): void {
    const summary = summarize(frame, this.context.nameOf);
    this.context.log.add({ type, connection: this.connection, summary, frame: frame.text, ...details });
  }

  private note(summary: string): void {
    this.context.log.add({ type: 'note', connection: this.connection, summary });
  }
}
