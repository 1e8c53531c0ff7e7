// Reads the earliest matches from stores that give the newest first, whatever has been piled on top of them.

import type { EventHead } from '../../../relay/store/event-log.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { filterOf, type WireFilter } from '../../../shared/nostr/filter.js';
import { oldestFirst } from '../../../shared/session/earliest.js';
import { Allowance, eventsOfHeads, visibleHeads } from '../reading.js';
import type { Visit } from '../visit.js';

/** A span of time with more events than this is halved. */
const MAX_HEADS_IN_A_SPAN = 2000;

/** The store is asked without the filter's authors, which an index answers alone. The caller passes over others. */
export class OldestFirst {
  /** False once a match has been left out. */
  isWhole: boolean = true;
  private readonly allowance: Allowance = new Allowance();

  constructor(
    private readonly visit: Visit,
    private readonly filter: WireFilter,
  ) {}

  /** Ends early when the reading allowed for a page is spent, or `isEnough` says so. */
  async *events(isEnough: () => boolean): AsyncGenerator<NostrEvent> {
    for await (const heads of this.spans(0, undefined)) {
      for await (const { event, bytes } of eventsOfHeads(this.visit, heads)) {
        if (isEnough() || !this.allowance.take(bytes)) {
          this.isWhole = false;
          return;
        }
        yield event;
      }
    }
  }

  /** All matches, or more than a span may have. */
  private async newest(filter: WireFilter): Promise<EventHead[]> {
    const heads: EventHead[] = [];
    for await (const page of visibleHeads(this.visit, filterOf(filter))) {
      if (this.allowance.isSpent()) {
        this.isWhole = false;
        return [];
      }
      if (heads.push(...page) > MAX_HEADS_IN_A_SPAN) break;
    }
    return heads;
  }

  private async *spans(since: number, until: number | undefined): AsyncGenerator<EventHead[]> {
    const heads = await this.newest({ ...this.filter, authors: undefined, since, until });
    const newest = heads[0]?.created_at ?? since;
    if (heads.length <= MAX_HEADS_IN_A_SPAN) return yield heads.sort(oldestFirst);
    heads.length = 0;
    if (newest === since) {
      // One second cannot be halved, but strangers can be left out of it.
      const own = await this.newest({ ...this.filter, since, until: since });
      if (own.length > MAX_HEADS_IN_A_SPAN) this.isWhole = false;
      return yield own;
    }
    const middle = Math.floor((since + newest) / 2);
    yield* this.spans(since, middle);
    yield* this.spans(middle + 1, newest);
  }
}
