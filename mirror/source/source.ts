// One connected source, as every step of a pass sees it: its relay, what it announces, and the way into the store.

import { connectRelay } from '../../client/network/connect.js';
import type { RelayClient } from '../../client/network/relay/client.js';
import type { Answer } from '../../relay/write/answers.js';
import { eventId, type NostrEvent } from '../../shared/nostr/event.js';
import type { Refusal } from '../../shared/nostr/refusal.js';
import type { CopyGap, Item, Ledger } from '../ledger.js';
import { fetchOptionsOf, type MirrorSettings } from '../settings.js';
import { withoutRetired } from '../store/retirements.js';
import { type CopyOptions, holdsAny, keepEvents, type MirrorStore } from '../store/store.js';
import type { Watch } from '../watch/watch.js';
import { readTiming, type Timing } from './timing.js';

/** Says why an event that the store refused, and whose id is true, is a stray and no gap. */
export type Excuse = (event: NostrEvent, refusal: Refusal) => Promise<string | undefined>;

export function connectTo(address: string, settings: MirrorSettings): Promise<RelayClient> {
  const { timeoutMs, signal } = settings;
  const guard = fetchOptionsOf(settings);
  return connectRelay(address, { guard, timeoutMs, signal, takesPartialAnswers: true });
}

export class Source {
  readonly address: string;
  readonly store: MirrorStore;
  /** False once it has shown that it does not have NIP-77. */
  reconciles: boolean = true;
  /** True once it has said of an answer whether that was all (NIP-67). */
  givesHints: boolean = false;
  private last?: { timing: Promise<Timing>; atMs: number };

  constructor(
    readonly relay: RelayClient,
    readonly settings: MirrorSettings,
    readonly ledger: Ledger,
    readonly watch: Watch,
  ) {
    this.address = relay.url.relay;
    this.store = settings.store;
  }

  /** What it announces, from a reading that is younger than `maxAgeMs`. */
  timing(maxAgeMs: number = Infinity): Promise<Timing> {
    const atMs = performance.now();
    if (!this.last || atMs - this.last.atMs >= maxAgeMs)
      this.last = {
        timing: readTiming(this.relay.url, fetchOptionsOf(this.settings), this.store.clock).then((timing) =>
          withoutRetired(this.store.log, timing),
        ),
        atMs,
      };
    return this.last.timing;
  }

  /** Copies the events, enters each answer in the ledger, and gives those that the store now holds. */
  async keep(
    item: Item,
    events: NostrEvent[],
    { excuse, ...how }: CopyOptions & { excuse?: Excuse } = {},
  ): Promise<NostrEvent[]> {
    const answers = await keepEvents(this.store, events, how);
    const kept: NostrEvent[] = [];
    for (const [index, event] of events.entries()) {
      const answer = answers[index] as Answer;
      if (typeof answer === 'string') {
        this.ledger.got(item, event.id, answer === 'accepted' ? 'copied' : 'held');
        this.watch.see(item, event.id);
        kept.push(event);
        continue;
      }
      const hash = eventId(event);
      const excused = hash === event.id ? await excuse?.(event, answer) : undefined;
      if (excused === undefined) await this.refuse({ item, id: event.id, reason: String(answer) }, hash);
      else this.ledger.stray(event.id, excused);
    }
    return kept;
  }

  /** A false copy of what the store holds is no gap. `hash` is what its id should be. */
  async refuse(gap: Omit<CopyGap, 'state'>, hash?: string): Promise<void> {
    const names = [gap.id, hash].filter((name) => name !== undefined);
    if (!(await holdsAny(this.store, ...names))) this.ledger.refused(gap, hash);
  }
}
