// Holds the stores against the account in full, both ways. Memory grows by a few bits an event, and with the losses.

import { randomInt } from 'node:crypto';
import type { BlobStore } from '../../../blossom/store/blob-store.js';
import type { LogNotes, LogReader, StoredEvent } from '../../../relay/store/event-log.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import type { SignatureCheck } from '../../../shared/nostr/signature.js';
import { authenticate, idOfRecord, isPermanentRecord, walkLog } from '../../log-walk.js';
import { type Entry, type EventEntry, entryFor, NO_ID, type RecordEntry } from './entry.js';
import { identifyRecords } from './identify.js';
import { clubsOf, hiddenAmong, seqsOf } from './lookup.js';
import type { LossRecord } from './loss-record.js';
import { NumberSet } from './number-set.js';

/** An account, as a comparison needs it. */
export interface Books {
  log: LogReader & LogNotes;
  blobs: BlobStore;
  losses: LossRecord;
  entries(): AsyncIterable<Entry>;
  /** Adds what the stores hold and the account lacks. */
  enter(entries: readonly Entry[]): Promise<void>;
}

export interface CompareOptions {
  /** Without it, an event is as sound as its store says. */
  checkSignature?: SignatureCheck;
  /** Leaves the signatures of other events unchecked. */
  onlyPermanent?: boolean;
  /** Awaited after each step, with the number of events or blobs in it. */
  pace?(items: number): Promise<void>;
}

/** Sound events in the order of the log, and the permanent ones among them. */
export interface SoundPage {
  page: StoredEvent[];
  permanent: NostrEvent[];
}

/** Small enough that a step does not hold up a server. */
const ITEMS_PER_STEP = 256;

export async function* inSteps<T>(
  items: AsyncIterable<T> | Iterable<T>,
  { pace }: CompareOptions = {},
): AsyncGenerator<T[]> {
  let step: T[] = [];
  for await (const item of items) {
    if (step.push(item) < ITEMS_PER_STEP) continue;
    yield step;
    await pace?.(step.length);
    step = [];
  }
  if (step.length > 0) yield step;
}

export class EventComparison {
  /** Records that are sound, and that a query for their game finds. */
  private readonly sound: NumberSet = new NumberSet();
  private readonly permanent: NumberSet = new NumberSet();
  private readonly entered: NumberSet = new NumberSet();
  private readonly damaged: Map<number, RecordEntry> = new Map();
  private readonly lost: EventEntry[] = [];
  private walkedTo: number = 0;
  private clubs?: ReadonlySet<string>;

  constructor(
    private readonly books: Books,
    private readonly options: CompareOptions,
  ) {}

  /** Reads the whole log. */
  async *walk(): AsyncGenerator<SoundPage> {
    const { log } = this.books;
    this.walkedTo = await log.head();
    this.clubs = await clubsOf(log);
    const onDamaged = ({ seq, id = NO_ID }: { seq: number; id?: string }): void => {
      this.damaged.set(seq, { what: 'record', seq, id });
    };
    const eventsPerPage = this.options.pace && ITEMS_PER_STEP;
    for await (const page of walkLog(log, { onDamaged, eventsPerPage })) {
      const read = await Promise.all(page.map(({ json }) => this.read(json)));
      const permanent = new Map<NostrEvent, number>();
      for (const [index, { seq, json }] of page.entries()) {
        const event = read[index];
        if (event === 'damaged') onDamaged({ seq, id: idOfRecord(json) });
        else if (event) permanent.set(event, seq);
        else this.sound.add(seq);
      }
      const hidden = new Set(await hiddenAmong(log, [...permanent.keys()]));
      for (const [event, seq] of permanent) {
        this.permanent.add(seq);
        if (hidden.has(event)) this.lost.push(entryFor(event, seq));
        else this.sound.add(seq);
      }
      const undamaged = page.filter(({ seq }) => !this.damaged.has(seq));
      yield { page: undamaged, permanent: [...permanent.keys()] };
      await this.options.pace?.(page.length);
    }
  }

  /** Puts on record what the walk should have met, and takes off what is mended. Gives the new losses. */
  async judge(): Promise<EventEntry[]> {
    const { log, losses } = this.books;
    for (const loss of losses.all()) if (loss.what !== 'blob') await losses.recheck(loss);
    for await (const step of inSteps(this.books.entries(), this.options)) {
      const entries = step.filter((entry) => entry.what === 'event');
      const seqs = await seqsOf(log, [...new Set(entries.map(({ id }) => id))]);
      for (const entry of entries) {
        const seq = seqs.get(entry.id);
        if (seq === undefined || !(seq > this.walkedTo || this.sound.has(seq))) this.lost.push(entry);
        if (seq === undefined) continue;
        this.entered.add(seq);
        this.damaged.delete(seq);
      }
    }
    const fresh = new Map(this.lost.flatMap((entry) => (losses.lists(entry.id) ? [] : [[entry.id, entry]])));
    losses.add(this.lost);
    losses.add(this.damaged.values());
    await identifyRecords(log, losses, (seq) => seq <= this.walkedTo && !this.sound.has(seq));
    return [...fresh.values()];
  }

  /** Enters the permanent events up to that record which the account lacks. */
  async complete(upTo: number): Promise<void> {
    for await (const step of inSteps(this.unentered(upTo), this.options)) {
      const read = await this.books.log.read(step);
      await this.books.enter(read.map(({ seq, json }) => entryFor(JSON.parse(json), seq)));
    }
  }

  private *unentered(upTo: number): Generator<number> {
    for (const seq of this.permanent) if (seq <= upTo && !this.entered.has(seq)) yield seq;
  }

  /** A permanent event, or nothing for another sound one. */
  private async read(json: string): Promise<NostrEvent | 'damaged' | undefined> {
    const { checkSignature, onlyPermanent } = this.options;
    const isPermanent = isPermanentRecord(json, this.books.log.sessionKinds, this.clubs);
    if (!checkSignature || (onlyPermanent && !isPermanent)) return isPermanent ? JSON.parse(json) : undefined;
    const event = await authenticate(json, checkSignature);
    if (typeof event === 'string') return 'damaged';
    return isPermanent ? event : undefined;
  }
}

/** Compares the records of blobs; their bytes are for the caller to hash. */
export async function compareBlobs(books: Books, options: CompareOptions): Promise<void> {
  const { blobs, losses } = books;
  // 24 bits stand for a digest. They are others each time, so one that a twin hides now is entered later.
  const start = randomInt(58);
  const numberOf = (digest: string): number => Number.parseInt(digest.slice(start, start + 6), 16);
  const entered = new NumberSet();
  for (const loss of losses.all()) if (loss.what === 'blob') await losses.recheck(loss);
  for await (const step of inSteps(books.entries(), options)) {
    for (const entry of step) {
      if (entry.what !== 'blob') continue;
      entered.add(numberOf(entry.id));
      if (!(await blobs.stat(entry.id))) losses.add([entry]);
    }
  }
  for await (const step of inSteps(blobs.records(), options)) {
    const lacking = step.filter(({ sha256 }) => !entered.has(numberOf(sha256)));
    await books.enter(lacking.map(({ sha256 }) => ({ what: 'blob', id: sha256 })));
  }
}
