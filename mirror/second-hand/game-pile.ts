// The game events of a file or a backup. They may stand in any order, so they wait in memory until its end.

import { type NostrEvent, weightOf } from '../../shared/nostr/event.js';
import { readReceipt } from '../../shared/receipt/format.js';
import { parentOf } from '../../shared/receipt/selection.js';
import { type EventSource, sourceOver } from '../../shared/session/source.js';

export const MAX_PILE_BYTES = 512 * 1024 * 1024;

export class GamePile {
  readonly events: NostrEvent[] = [];
  private readonly index = new Map<string, NostrEvent[]>();
  private bytes = 0;

  readonly source: EventSource = (filter, take) =>
    sourceOver((filter.ids ?? filter['#e'] ?? []).flatMap((id) => this.about(id)))(filter, take);

  /** The events with that id, and those that have it as their session or their founding. */
  about(id: string): NostrEvent[] {
    return this.index.get(id) ?? [];
  }

  /** False once the pile is full. */
  add(event: NostrEvent): boolean {
    this.bytes += weightOf(event);
    if (this.bytes > MAX_PILE_BYTES) return false;
    this.events.push(event);
    for (const id of new Set([event.id, parentOf(event) ?? readReceipt(event)?.session ?? event.id])) {
      const list = this.about(id);
      list.push(event);
      this.index.set(id, list);
    }
    return true;
  }
}
