// The account's record of losses, and the queries that they must fail.

import type { BlobStore } from '../../../blossom/store/blob-store.js';
import { type Losses, LostEvent } from '../../../relay/losses.js';
import { type LogReader, type LogWriter, NO_QUOTA } from '../../../relay/store/event-log.js';
import { type EventWriter, eventWriter } from '../../../relay/write/event-writer.js';
import type { Logger } from '../../../shared/logger.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import type { Filter } from '../../../shared/nostr/filter.js';
import type { SignatureCheck } from '../../../shared/nostr/signature.js';
import { counted } from '../../../shared/printable.js';
import { type Entry, type EventEntry, encodeEntries, type Loss, NO_ID, type State } from './entry.js';
import { eventAt, holdsDamaged, holdsFindable } from './lookup.js';
import { Shadows } from './shadows.js';
import { readEntries, type Shelf } from './shelf.js';

export type RecordedLoss = Loss & { state: Exclude<State, 'held'> };

/** The open losses. Other events are those that were not permanent. */
export interface LossCounts {
  events: number;
  otherEvents: number;
  blobs: number;
}

const MAX_LOGGED_AT_ONCE = 20;
const MAX_RECHECKS_PER_QUERY = 8;
const ENTRIES_PER_WRITE = 4096;
/** How far ahead of the clock a game's events are stamped. */
const STAMP_AHEAD_MS = 5000;

export function describeLoss(loss: Loss): string {
  if (loss.what === 'event') return `event ${loss.id} of kind ${loss.kind} is lost or damaged`;
  if (loss.what === 'blob') return `blob ${loss.id} is lost or damaged`;
  if (loss.what === 'gap')
    return `up to ${counted(loss.count, 'event')} went missing whose ids are not on record`;
  return `${loss.id === NO_ID ? `record ${loss.seq}` : `event ${loss.id}`} is damaged`;
}

export function keyOf(loss: Loss): string {
  if (loss.what === 'gap') return `gap ${loss.seq} ${loss.count}`;
  if (loss.what === 'blob') return `blob ${loss.id}`;
  return loss.id === NO_ID ? `record ${loss.seq}` : loss.id;
}

/** What the stores should hold and do not. A loss stays until it is mended, and is open until it is accepted. */
export class LossRecord implements Losses {
  /** The size of the book when it was last read. */
  bytes: number = 0;
  notice: Losses['notice'] = () => {};
  private losses: Map<string, RecordedLoss> = new Map();
  /** The session kinds that the book has. */
  private readonly notedKinds: Set<number> = new Set();
  private readonly unsaved: Entry[] = [];
  private readonly writer: EventWriter;
  /** Both are worked out when they are next needed, since anyone may ask for them. */
  private shadows: Shadows | undefined;
  private counted: LossCounts | undefined;

  constructor(
    private readonly log: LogReader & LogWriter,
    private readonly blobs: BlobStore,
    private readonly logger: Logger,
    /** Called when there is something to `sync`. */
    private readonly onChange: () => void,
  ) {
    this.writer = eventWriter(log, NO_QUOTA);
  }

  all(): RecordedLoss[] {
    return [...this.losses.values()];
  }

  open(): RecordedLoss[] {
    return this.all().filter(({ state }) => state === 'lost');
  }

  counts(): Readonly<LossCounts> {
    if (this.counted) return this.counted;
    const counts = { events: 0, otherEvents: 0, blobs: 0 };
    for (const loss of this.losses.values()) {
      if (loss.state !== 'lost') continue;
      if (loss.what === 'event') counts.events++;
      else if (loss.what === 'blob') counts.blobs++;
      else counts.otherEvents += loss.what === 'gap' ? loss.count : 1;
    }
    this.counted = counts;
    return counts;
  }

  ofEvent(id: string): RecordedLoss | undefined {
    return this.losses.size === 0 ? undefined : this.losses.get(id);
  }

  ofBlob(id: string): RecordedLoss | undefined {
    return this.losses.get(keyOf({ what: 'blob', id }));
  }

  /** What is on record already stays as it is. */
  add(found: Iterable<Loss>): void {
    let added = 0;
    for (const loss of found) {
      const known = this.losses.get(keyOf(loss));
      if (known && !(known.what === 'record' && loss.what === 'event')) continue;
      this.set(loss, 'lost');
      if (++added > MAX_LOGGED_AT_ONCE) continue;
      this.logger('error', 'the store has a loss; run "rulekeep check"', { loss: describeLoss(loss) });
    }
    if (added > MAX_LOGGED_AT_ONCE) this.logger('error', 'the store has more losses', { count: added });
  }

  /** `held` takes the loss off the record. */
  set(loss: Loss, state: State): void {
    if (state === 'held' && !this.losses.has(keyOf(loss))) return;
    const entry = { ...loss, state };
    this.apply(entry);
    this.unsaved.push(entry);
    this.onChange();
  }

  /** Looks at the store again, and says whether the loss is mended. */
  async recheck(loss: Loss): Promise<boolean> {
    const isMended = await this.isMended(loss);
    if (isMended) this.set(loss, 'held');
    return isMended;
  }

  /** Looks at the store, and puts the loss on record or takes it off. */
  async look(loss: Loss): Promise<void> {
    if (!(await this.recheck(loss))) this.add([loss]);
  }

  lists(id: string): boolean {
    return this.ofEvent(id) !== undefined;
  }

  mayLackEventsFrom(time: number): boolean {
    if (this.counts().otherEvents === 0) return false;
    return this.open().some(
      (loss) => loss.what === 'gap' && 1000 * time <= loss.noticedAtMs + STAMP_AHEAD_MS,
    );
  }

  async takeBack(event: NostrEvent, checkSignature: SignatureCheck, address?: string): Promise<boolean> {
    const loss = this.ofEvent(event.id);
    const isOwed = loss ? !(await this.recheck(loss)) : await holdsDamaged(this.log, event.id, address);
    if (!isOwed || !(await checkSignature(event))) return false;
    const outcome = await this.writer.add({ event, json: JSON.stringify(event), mends: true });
    // A second copy may have come at the same time, and been first.
    return (loss !== undefined && (await this.recheck(loss))) || outcome === 'stored';
  }

  screen<Head extends { created_at: number }>(
    filter: Filter,
    pages: AsyncIterable<Head[]>,
    only?: 'parts',
  ): AsyncIterable<Head[]> {
    return this.currentShadows().isEmpty ? pages : this.screened(filter, pages, only);
  }

  /** Writes what is new, then reads the book again if it has changed. Calls must not overlap. */
  async sync(shelf: Shelf, mayWrite: boolean): Promise<void> {
    while (mayWrite && this.unsaved.length > 0) {
      const portion = this.unsaved.slice(0, ENTRIES_PER_WRITE);
      const bytes = encodeEntries(portion);
      await shelf.append('losses', bytes);
      this.unsaved.splice(0, portion.length);
      this.bytes += bytes.length;
    }
    const bytes = (await shelf.sizeOf('losses')) ?? 0;
    if (bytes === this.bytes) return;
    const entries: Entry[] = [];
    for await (const entry of readEntries(shelf, 'losses')) entries.push(entry);
    this.bytes = bytes;
    this.losses = new Map();
    this.shadows = undefined;
    this.counted = undefined;
    this.notedKinds.clear();
    for (const entry of [...entries, ...this.unsaved]) this.apply(entry);
  }

  /** Puts the store's role and its session kinds in the book. */
  noteSettings(): void {
    for (const kind of this.log.sessionKinds) {
      if (this.notedKinds.has(kind)) continue;
      this.notedKinds.add(kind);
      this.unsaved.push({ what: 'setting', kind, isArchive: Number(this.log.role === 'archive') });
    }
  }

  get hasUnsaved(): boolean {
    return this.unsaved.length > 0;
  }

  private apply(entry: Entry): void {
    if (entry.what === 'setting') this.notedKinds.add(entry.kind);
    if (entry.what === 'setting' || entry.what === 'identity' || entry.what === 'mark') return;
    if (entry.state === 'held') this.losses.delete(keyOf(entry));
    else this.losses.set(keyOf(entry), entry as RecordedLoss);
    this.counted = undefined;
    if (entry.what === 'event') this.shadows = undefined;
  }

  private async isMended(loss: Loss): Promise<boolean> {
    if (loss.what === 'gap') return false;
    if (loss.what === 'event') return holdsFindable(this.log, loss.id);
    if (loss.what === 'record') {
      return (await eventAt(this.log, loss.seq)) !== 'damaged' && !(await holdsDamaged(this.log, loss.id));
    }
    return (await this.blobs.stat(loss.id)) !== undefined && (await this.blobs.audit(loss.id)) === 'whole';
  }

  private currentShadows(): Shadows {
    const eventsThatAre = (state: State): EventEntry[] =>
      this.all().flatMap((loss) => (loss.what === 'event' && loss.state === state ? loss : []));
    this.shadows ??= new Shadows(eventsThatAre('lost'), eventsThatAre('accepted'));
    return this.shadows;
  }

  /** The scan has not begun yet, so it finds what a recheck finds. */
  private async newestLostTime(filter: Filter, only?: 'parts'): Promise<number | undefined> {
    for (let rechecks = 0; ; rechecks++) {
      const shadow = this.currentShadows().newestOver(filter, only);
      const loss = shadow?.id !== undefined && rechecks < MAX_RECHECKS_PER_QUERY && this.ofEvent(shadow.id);
      if (!(loss && (await this.recheck(loss)))) return shadow?.createdAt;
    }
  }

  /** A reader whose limit is filled by newer events never comes to the loss. */
  private async *screened<Head extends { created_at: number }>(
    filter: Filter,
    pages: AsyncIterable<Head[]>,
    only?: 'parts',
  ): AsyncGenerator<Head[]> {
    const lostAt = await this.newestLostTime(filter, only);
    if (lostAt === undefined) return yield* pages;
    for await (const page of pages) {
      const newer = page.filter((head) => head.created_at > lostAt);
      yield newer;
      if (newer.length < page.length) break;
    }
    throw new LostEvent();
  }
}
