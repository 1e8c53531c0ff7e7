import { setImmediate as nextTurn } from 'node:timers/promises';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { type Filter, matchesFilter } from '../../shared/nostr/filter.js';
import type { Peer, RelayContext } from '../context.js';
import type { SocketOutput } from '../socket/output.js';
import { toWire, type WireText } from '../socket/text-frames.js';
import { EVENTS_PER_READ, type Listener, type LiveEvent, type LiveFeed } from './live-feed.js';
import { type Reader, sendStored } from './stored-answer.js';
import { isServed, mayRead } from './visibility.js';

/** One REQ: the stored events up to a head, EOSE, and then everything after it, with no gap and no repeat. */
export class Subscription implements Listener, Reader {
  isCancelled: boolean = false;
  private readonly framePrefix: WireText;
  /** Stored events up to here have been dealt with. Absent until the subscription is live. */
  private liveAfter: number | undefined;
  /** The last match that the feed offered before the subscription was live. */
  private lastMissed: number = 0;

  constructor(
    readonly id: string,
    readonly filters: readonly Filter[],
    readonly peer: Peer,
    private readonly output: SocketOutput,
  ) {
    this.framePrefix = toWire(`["EVENT",${JSON.stringify(id)},`);
  }

  send(json: string): void {
    this.deliver(toWire(json));
  }

  drained(): Promise<void> | undefined {
    return this.output.drained();
  }

  offer({ seq, event, text }: LiveEvent): void {
    if (!this.wants(event)) return;
    // An ephemeral event cannot be fetched later, so it goes out even before EOSE.
    if (seq === undefined) this.deliver(text);
    else if (this.liveAfter === undefined) this.lastMissed = seq;
    else if (seq > this.liveAfter) this.deliver(text);
  }

  /** Listens before it takes the head, so that the feed cannot pass an event unnoticed. */
  async start(context: RelayContext, feed: LiveFeed): Promise<void> {
    feed.listeners.add(this);
    let position = await context.log.head();
    const hint = await sendStored(context, this.filters, position, this);
    if (this.isCancelled) return;
    this.output.send(hint ? ['EOSE', this.id, [hint]] : ['EOSE', this.id]);

    while (position < this.lastMissed && !this.isCancelled) {
      const target = this.lastMissed;
      const events = await context.log.since(position, EVENTS_PER_READ);
      for (const { json } of events) {
        const event: NostrEvent = JSON.parse(json);
        if (this.wants(event) && isServed(event, context)) this.send(json);
      }
      position = events.at(-1)?.seq ?? target;
      await (this.drained() ?? nextTurn());
    }
    this.liveAfter = position;
  }

  private deliver(text: WireText): void {
    if (!this.isCancelled) this.output.sendEvent(this.framePrefix, text);
  }

  private wants(event: NostrEvent): boolean {
    return this.filters.some((filter) => matchesFilter(filter, event)) && mayRead(event, this.peer.keys);
  }
}
