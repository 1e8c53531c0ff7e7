import type { Filter } from '../../shared/nostr/filter.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import type { Peer } from '../context.js';
import type { Buffered, ConnectionServices } from '../services.js';
import type { SocketOutput } from '../socket/output.js';
import { toWire, type WireText } from '../socket/text-frames.js';
import type { Sized } from '../store/queries.js';
import type { Listener, LiveEvent } from './offering.js';
import { type Reader, sendEvents, sendStored } from './stored-answer.js';
import { mayRead } from './visibility.js';

const MISSED_PER_READ = 256;
const TOO_FAR_BEHIND: Refusal = new Refusal('rate-limited', 'too many new events wait for this subscription');

/** One REQ: the stored events up to a head, EOSE, and then everything after it, with no gap and no repeat. */
export class Subscription implements Listener, Reader, Buffered {
  isCancelled: boolean = false;
  isListening: boolean = false;
  readonly address: string;
  private readonly framePrefix: WireText;
  /** The head that the stored answer goes up to. */
  private storedUpTo: number = 0;
  /** The matches that the feed has offered and that are not sent yet. Absent once the subscription is live. */
  private missed: Sized[] | undefined = [];

  constructor(
    private readonly services: ConnectionServices,
    readonly id: string,
    readonly filters: readonly Filter[],
    readonly peer: Peer,
    private readonly output: SocketOutput,
    private readonly close: (refusal: Refusal) => void,
  ) {
    this.address = peer.address;
    this.framePrefix = toWire(`["EVENT",${JSON.stringify(id)},`);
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
    if (seq === undefined || !this.missed) this.output.gatherEvent(this.framePrefix, text);
    else
      this.services.missed.hold(
        this,
        this.address,
        this.missed.push({ seq, kind: event.kind, bytes: text.length }),
      );
  }

  flush(): void {
    this.output.flush();
  }

  /** Listens before it takes the head, so that the feed cannot pass an event unnoticed. */
  async start(): Promise<void> {
    const { services, missed = [] } = this;
    services.feed.listeners.add(this);
    this.isListening = true;
    this.storedUpTo = await services.log.head();
    const hint = await sendStored(services, this.filters, this.storedUpTo, this);
    if (this.isCancelled) return;
    this.output.send(hint ? ['EOSE', this.id, [hint]] : ['EOSE', this.id]);
    while (missed.length > 0 && !this.isCancelled) {
      const some = missed.splice(0, MISSED_PER_READ).filter(({ seq }) => seq > this.storedUpTo);
      await sendEvents(services.log, some, this);
    }
    this.missed = undefined;
    services.missed.release(this);
  }

  /** It stays among the feed's listeners, and is offered events in vain, until it is taken out there. */
  cancel(): void {
    this.isCancelled = true;
    this.missed?.splice(0);
    this.services.missed.release(this);
  }

  giveUp(): void {
    this.close(TOO_FAR_BEHIND);
  }
}
