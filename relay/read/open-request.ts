// Answers one REQ or COUNT. A REQ gets the stored events up to a head, EOSE, and then everything after that head, with
// no gap and no repeat.

import type { Filter } from '../../shared/nostr/filter.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import type { Peer } from '../context.js';
import type { Buffered } from '../fairness/memory-budget.js';
import { askedSessions } from '../receipts/receipts.js';
import type { ConnectionServices } from '../services.js';
import type { SocketOutput } from '../socket/output.js';
import type { Sized } from '../store/queries.js';
import { toWire, type WireText } from '../wire-text.js';
import type { Listener, LiveEvent } from './offering.js';
import { countStored, MAX_UNION_COUNT, type Reader, sendEvents, sendStored } from './stored-answer.js';
import { mayRead, WITHHOLDING_CHANGED } from './visibility.js';

const MISSED_PER_READ = 256;
/** The memory that the note of one missed event takes. */
const MISSED_BYTES = 128;
const TOO_FAR_BEHIND: Refusal = new Refusal('rate-limited', 'too many new events wait for this subscription');
const TOO_MANY_TO_COUNT: Refusal = new Refusal(
  'blocked',
  `over ${MAX_UNION_COUNT} events match; count one filter at a time`,
);

export class OpenRequest implements Listener, Reader, Buffered {
  isCancelled: boolean = false;
  readonly address: string;
  private isListening: boolean = false;
  private isScanning: boolean = false;
  private readonly framePrefix: WireText;
  /** The head that the stored answer goes up to. */
  private storedUpTo: number = 0;
  /** The matches that the feed has offered and that are not sent yet. Absent once the subscription is live. */
  private missed: Sized[] | undefined = [];

  constructor(
    private readonly services: ConnectionServices,
    readonly peer: Peer,
    private readonly output: SocketOutput,
    private readonly id: string,
    readonly filters: readonly Filter[],
    /** Has its connection end it, with CLOSED if there is a refusal. */
    private readonly close: (refusal?: Refusal) => void,
  ) {
    this.address = peer.address;
    this.framePrefix = toWire(`["EVENT",${JSON.stringify(id)},`);
  }

  /** Resolves once the store is no longer read for it, and never rejects. */
  async answer(verb: 'REQ' | 'COUNT', earlierWrites: Promise<unknown> | undefined): Promise<void> {
    const { log, receipts, faults } = this.services;
    try {
      if (earlierWrites) await earlierWrites;
      const asked = verb === 'REQ' ? askedSessions(this.filters) : [];
      if (asked.length > 0) await receipts.ask(asked, this.address, () => !this.isCancelled);
      // Many requests can start at once, after one commit.
      if (log.slices.isSpent()) await log.slices.next(this.address);
      this.isScanning = true;
      if (!this.isCancelled) await (verb === 'REQ' ? this.subscribe() : this.count());
    } catch (error) {
      const refusal = faults.refusalFor(error);
      if (!this.isCancelled) this.close(refusal);
    }
  }

  cancel(): void {
    const { memory, inputSlices, feed } = this.services;
    this.isCancelled = true;
    this.missed?.splice(0);
    memory.buffers.release(this);
    if (!this.isListening) return;
    // A few small frames can end subscriptions with very many values, so the connection's further input waits for this.
    inputSlices.run(this.address, this.peer, () => {
      feed.listeners.delete(this);
      return false;
    });
  }

  /** Once what is withheld has changed. Silence would pass for a game in which nobody moves. */
  reconsider(): void {
    const { moderation } = this.services;
    const refusal = this.filters.map((filter) => moderation.refuseRead(filter)).find(Boolean);
    if (refusal || this.isScanning) this.close(refusal ?? WITHHOLDING_CHANGED);
  }

  giveUp(): void {
    this.close(TOO_FAR_BEHIND);
  }

  send(text: WireText): void {
    if (!this.isCancelled) this.output.sendEvent(this.framePrefix, text);
  }

  drained(): Promise<void> | undefined {
    return this.output.drained();
  }

  offer({ seq, event, text }: LiveEvent): void {
    if (this.isCancelled || !mayRead(event, this.peer.keys)) return;
    if (seq !== undefined && seq <= this.storedUpTo) return;
    // An ephemeral event cannot be fetched later, so it goes out even before EOSE.
    if (seq === undefined || !this.missed) {
      this.output.gatherEvent(this.framePrefix, text);
      return;
    }
    this.missed.push({ seq, kind: event.kind, bytes: text.length });
    this.services.memory.buffers.hold(this, this.address, this.missed.length * MISSED_BYTES);
  }

  flush(): void {
    this.output.flush();
  }

  /** Listens before it takes the head, so that the feed cannot pass an event unnoticed. */
  private async subscribe(): Promise<void> {
    const { services, missed = [] } = this;
    services.feed.listeners.add(this);
    this.isListening = true;
    this.storedUpTo = await services.log.head();
    const hint = await sendStored(services, this.filters, this.storedUpTo, this);
    if (this.isCancelled) return;
    this.isScanning = false;
    this.output.send(hint ? ['EOSE', this.id, [hint]] : ['EOSE', this.id]);
    while (missed.length > 0 && !this.isCancelled) {
      const some = missed.splice(0, MISSED_PER_READ).filter(({ seq }) => seq > this.storedUpTo);
      await sendEvents(services.log, some, this);
    }
    this.missed = undefined;
    services.memory.buffers.release(this);
  }

  private async count(): Promise<void> {
    const count = await countStored(this.services, this.filters, await this.services.log.head(), this);
    if (this.isCancelled) return;
    if (count !== undefined) this.output.send(['COUNT', this.id, { count }]);
    this.close(count === undefined ? TOO_MANY_TO_COUNT : undefined);
  }
}
