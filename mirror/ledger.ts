// The mirror's accounts, from which it says whether the copy is whole.

import { Failure } from '../shared/failure.js';
import type { Alarm } from './watch/alarms.js';

export const ITEMS = [
  'ruleSystems',
  'serverLists',
  'modules',
  'documents',
  'sessionEvents',
  'receipts',
  'relatedEvents',
] as const;
export type Item = (typeof ITEMS)[number];

/** Something that the copy lacks. `absent` is missing too, and so it is at the source. */
export interface CopyGap {
  item: Item;
  state: 'refused' | 'missing' | 'absent';
  /** An event's id or a blob's digest. A malformed event may have none. */
  id?: string;
  reason: string;
}

export type Counts = Record<'copied' | 'held' | CopyGap['state'], number>;

/** Why a source may hold more than was seen. */
export interface SourceDoubt {
  source: string;
  reason: string;
}

/** An event of a game's kind that is no part of any game that its source timed. Anyone can send one. */
export interface Stray {
  id: string;
  reason: string;
}

export interface MirrorReport {
  counts: Record<Item, Counts>;
  /** The first `MAX_COPY_GAPS`; the counts cover all. */
  gaps: CopyGap[];
  unproven: SourceDoubt[];
  /** The first `MAX_LISTED_STRAYS`, and the number of all, if there are any. */
  strays?: { count: number; listed: Stray[] };
  /** What stands against the sources, from this pass or an earlier one, if anything does. */
  alarms?: Alarm[];
  /** The sessions of the games that a source says it withholds, if there are any. They are no gap. */
  withheld?: string[];
  /** What else the user should know, if there is anything. The wording may change. */
  notes?: string[];
}

export const MAX_COPY_GAPS = 10_000;
const MAX_LISTED_STRAYS = 1000;
const MAX_NOTES = 20;

export function totalOf({ counts }: Pick<MirrorReport, 'counts'>, ...columns: (keyof Counts)[]): number {
  return ITEMS.flatMap((item) => columns.map((column) => counts[item][column])).reduce((a, b) => a + b);
}

/** The failure's message, for a line that names the source already. */
export function reasonOf({ message }: Failure, source: string): string {
  if (message.startsWith(`${source}: `)) return message.slice(source.length + 2);
  return message.startsWith(`${source} `) ? `it${message.slice(source.length)}` : message;
}

/** What one pass has copied, found held, and failed to get. Each thing counts once, whatever its sources. */
export class Ledger {
  readonly counts: Record<Item, Counts> = Object.fromEntries(
    ITEMS.map((item) => [item, { copied: 0, held: 0, refused: 0, missing: 0, absent: 0 }]),
  ) as Record<Item, Counts>;
  readonly alarms: Alarm[] = [];
  readonly withheld: Set<string> = new Set();
  private readonly counted = Object.fromEntries(ITEMS.map((item) => [item, new Set()])) as Record<
    Item,
    Set<unknown>
  >;
  private readonly gaps = new Map<string, CopyGap>();
  private readonly unproven: SourceDoubt[] = [];
  private readonly strays = new Map<string, Stray>();
  private unlistedStrays = 0;
  private readonly notes = new Set<string>();
  /** The gaps that an event with a damaged id has left, by its true id. */
  private readonly aliases = new Map<string, string>();

  /** Also closes the gap that another source, or an earlier try, left under that id. */
  got(item: Item, id: string, how: 'copied' | 'held'): void {
    const counted = this.counted[item];
    if (counted.size === counted.add(id).size) return;
    if (this.gaps.size > 0) for (const key of [item + id, this.aliases.get(item + id)]) this.close(key ?? '');
    this.counts[item][how]++;
  }

  lacks(gap: CopyGap): void {
    const key = gap.item + (gap.id ?? gap.reason);
    // A gap under a session's id is about its game, and so stands although the session is held.
    if (gap.item !== 'sessionEvents' && this.counted[gap.item].has(gap.id)) return;
    this.close(key);
    this.counts[gap.item][gap.state]++;
    if (this.gaps.size < MAX_COPY_GAPS) this.gaps.set(key, gap);
  }

  /** As `lacks`, but a gap that is already entered under that id stands. */
  lacksUnlessNoted(gap: CopyGap): void {
    if (!this.gaps.has(gap.item + gap.id)) this.lacks(gap);
  }

  doubt(source: string, reason: string): void {
    const isKnown = this.unproven.some((doubt) => doubt.source === source && doubt.reason === reason);
    if (!isKnown && this.unproven.length < MAX_COPY_GAPS) this.unproven.push({ source, reason });
  }

  /** So one server's failure does not stop the work on others. */
  async doubtIfFails(server: string, work: Promise<void>): Promise<void> {
    await work.catch((error: unknown) => {
      if (!(error instanceof Failure)) throw error;
      this.doubt(server, reasonOf(error, server));
    });
  }

  stray(id: string, reason: string): void {
    if (this.strays.has(id) || this.strays.size < MAX_LISTED_STRAYS) this.strays.set(id, { id, reason });
    else this.unlistedStrays++;
  }

  note(text: string): void {
    if (this.notes.size < MAX_NOTES) this.notes.add(text);
  }

  /** A true copy that comes later closes the gap. `hash` is what the event's id should be. */
  refused({ item, id, reason }: Omit<CopyGap, 'state'>, hash?: string): void {
    this.lacks({ item, state: 'refused', id, reason });
    if (hash === undefined || hash === id || this.aliases.size >= MAX_COPY_GAPS) return;
    // Without an id, one gap stands for all that have the same reason.
    if (id !== undefined) this.aliases.set(item + hash, item + id);
  }

  report(): MirrorReport {
    const count = this.strays.size + this.unlistedStrays;
    return {
      counts: structuredClone(this.counts),
      gaps: [...this.gaps.values()],
      unproven: [...this.unproven],
      ...(count > 0 && { strays: { count, listed: [...this.strays.values()] } }),
      ...(this.alarms.length > 0 && { alarms: [...this.alarms] }),
      ...(this.withheld.size > 0 && { withheld: [...this.withheld] }),
      ...(this.notes.size > 0 && { notes: [...this.notes] }),
    };
  }

  private close(key: string): void {
    const gap = this.gaps.get(key);
    if (gap) this.counts[gap.item][gap.state]--;
    this.gaps.delete(key);
  }
}
