// Finds the games that have been concluded, in the log itself: so it also finds those that another node took, and
// those that a crash left without a receipt.

import { filterOf, type WireFilter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { parentOf } from '../../shared/receipt/selection.js';
import { DamagedEvent } from '../store/damaged-event.js';
import type { LogReader, Match } from '../store/event-log.js';

/** How long after its window a conclusion may reach the store, or lie there before a crash, and still be found. */
const OVERLAP_SECONDS = 60;

export class NewConclusions {
  /** Every conclusion with a stamp and a number up to these has been handed on. */
  private done: { closed: number; seq: number } | undefined;
  private hasOpenWindows: boolean = true;

  constructor(
    private readonly log: LogReader,
    private readonly address: string,
    /** Whether the first sweep looks back to the last conclusion, however old that is. */
    private readonly catchesUp: boolean,
  ) {}

  /** The games with a new conclusion up to `closed`. Those up to `afterSeq` came by copy, and are signed on request. */
  async sweep(closed: number, afterSeq: number): Promise<Iterable<string>> {
    const head = await this.log.head();
    if (head === this.done?.seq && !this.hasOpenWindows && closed >= this.done.closed) return [];
    const done = this.done ?? {
      closed: this.catchesUp ? await this.newestUpTo(closed, head) : closed,
      seq: 0,
    };
    const sessions = new Set<string>();
    let hasOpenWindows = false;
    const since = Math.max(0, Math.min(done.closed, closed) - OVERLAP_SECONDS);
    for await (const { seq, created_at } of this.matches({ since }, head)) {
      if (created_at > closed) hasOpenWindows = true;
      else if (seq > afterSeq && (seq > done.seq || created_at > done.closed)) {
        for (const session of await this.sessionsAt(seq)) sessions.add(session);
      }
    }

    this.done = { closed, seq: head };
    this.hasOpenWindows = hasOpenWindows;
    return sessions;
  }

  private async newestUpTo(closed: number, head: number): Promise<number> {
    const filter = { until: closed, limit: 1 };
    for await (const { created_at } of this.matches(filter, head)) return created_at;
    return closed;
  }

  private async *matches(wire: WireFilter, head: number): AsyncGenerator<Match> {
    const filter = filterOf({ ...wire, kinds: [Kind.conclusion] });
    for await (const page of this.log.matches(filter, head, this.address)) yield* page;
  }

  /** One damaged conclusion must not keep the other games from their receipts. */
  private async sessionsAt(seq: number): Promise<string[]> {
    try {
      const stored = await this.log.read([seq], this.address);
      return stored.flatMap(({ json }) => parentOf(JSON.parse(json)) ?? []);
    } catch (error) {
      if (error instanceof DamagedEvent) return [];
      throw error;
    }
  }
}
