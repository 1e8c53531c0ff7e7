// The mirror's accounts, from which it says whether the copy is whole.

import type { NostrEvent } from '../../shared/nostr/event.js';
import type { CopyAnswer, MirrorTarget } from './target.js';

export const ITEMS = ['ruleSystems', 'serverLists', 'modules', 'sessionEvents'] as const;
export type Item = (typeof ITEMS)[number];

/** Something that the copy lacks. `absent` is missing too, and so it is at the source. */
export interface Gap {
  item: Item;
  state: 'refused' | 'missing' | 'absent';
  /** An event's id or a module's digest. A malformed event may have none. */
  id?: string;
  reason: string;
}

export type Counts = Record<'copied' | 'held' | Gap['state'], number>;

/** Why a source may hold more than was seen. */
export interface Doubt {
  source: string;
  reason: string;
}

export interface MirrorReport {
  counts: Record<Item, Counts>;
  /** The first `MAX_LISTED_GAPS`; the counts cover all. */
  gaps: Gap[];
  unproven: Doubt[];
}

export const MAX_LISTED_GAPS = 10_000;

export function totalOf({ counts }: Pick<MirrorReport, 'counts'>, column: keyof Counts): number {
  return ITEMS.reduce((total, item) => total + counts[item][column], 0);
}

/** What one pass has copied, found held, and failed to get. Each thing counts once, whatever its sources. */
export class Ledger {
  readonly counts: Record<Item, Counts> = Object.fromEntries(
    ITEMS.map((item) => [item, { copied: 0, held: 0, refused: 0, missing: 0, absent: 0 }]),
  ) as Record<Item, Counts>;
  private readonly counted = new Set<string>();
  private readonly gaps = new Map<string, Gap>();
  private readonly unproven: Doubt[] = [];

  /** Also closes the gap that another source, or an earlier try, left under that id. */
  got(item: Item, id: string, how: 'copied' | 'held'): void {
    this.close(item + id);
    // Session events are too many to remember, and each has only one source.
    if (item !== 'sessionEvents') {
      if (this.counted.has(item + id)) return;
      this.counted.add(item + id);
    }
    this.counts[item][how]++;
  }

  lacks(gap: Gap): void {
    const key = gap.item + (gap.id ?? gap.reason);
    if (this.counted.has(key)) return;
    this.close(key);
    this.counts[gap.item][gap.state]++;
    if (this.gaps.size < MAX_LISTED_GAPS) this.gaps.set(key, gap);
  }

  /** As `lacks`, but a gap that is already entered under that id stands. */
  lacksUnlessNoted(gap: Gap): void {
    if (!this.gaps.has(gap.item + gap.id)) this.lacks(gap);
  }

  doubt(source: string, reason: string): void {
    const isKnown = this.unproven.some((doubt) => doubt.source === source && doubt.reason === reason);
    if (!isKnown && this.unproven.length < MAX_LISTED_GAPS) this.unproven.push({ source, reason });
  }

  /** Copies the events, enters each answer, and gives those that the target now holds. */
  async copy(target: MirrorTarget, item: Item, events: NostrEvent[], origin?: string): Promise<NostrEvent[]> {
    const answers = events.length > 0 ? await target.copy(events, origin) : [];
    return events.filter(({ id }, index) => {
      const answer = answers[index] as CopyAnswer;
      if (typeof answer === 'string') this.got(item, id, answer === 'accepted' ? 'copied' : 'held');
      else this.lacks({ item, state: 'refused', id, reason: String(answer) });
      return typeof answer === 'string';
    });
  }

  report(): MirrorReport {
    return {
      counts: structuredClone(this.counts),
      gaps: [...this.gaps.values()],
      unproven: [...this.unproven],
    };
  }

  private close(key: string): void {
    const gap = this.gaps.get(key);
    if (gap) this.counts[gap.item][gap.state]--;
    this.gaps.delete(key);
  }
}
