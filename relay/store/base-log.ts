import type { Filter } from '../../shared/nostr/filter.js';
import { TimeSlices } from '../fairness/time-slices.js';
import { toWire, type WireText } from '../socket/text-frames.js';
import type {
  AppendOutcome,
  ClientWrite,
  EventHead,
  InTurn,
  LogWatcher,
  Match,
  NewEvent,
  NoteView,
  Quota,
  StoredEvent,
  Written,
} from './event-log.js';
import { applyClientWrites, applyCopies, applyRemovals, type Removed } from './write-rules.js';
import type { WriteView } from './write-view.js';

/** The part of an `EventLog` that is the same in every store, given its write transaction. */
export abstract class BaseLog {
  readonly slices: TimeSlices = new TimeSlices();

  constructor(protected readonly watchers: Set<LogWatcher> = new Set()) {}

  /** Makes the change whole or not at all, and resolves once it is synced. It may run `change` more than once. */
  protected abstract write<T>(change: (view: WriteView) => T): Promise<T>;

  abstract scan(filter: Filter, upTo: number, address?: string): AsyncIterable<EventHead[]>;

  matches(filter: Filter, upTo: number, address?: string): AsyncIterable<Match[]> {
    return this.scan(filter, upTo, address);
  }

  tally(
    filter: Filter,
    upTo: number,
    address: string,
    _onPlain: (count: number) => void,
  ): AsyncIterable<Match[]> {
    return this.matches(filter, upTo, address);
  }

  abstract read(seqs: readonly number[], address?: string): Promise<StoredEvent[]>;

  async readForWire(seqs: readonly number[], address?: string): Promise<StoredEvent<WireText>[]> {
    return (await this.read(seqs, address)).map(({ seq, json }) => ({ seq, json: toWire(json) }));
  }

  async append(batch: readonly NewEvent[], quota: Quota): Promise<AppendOutcome[]> {
    const outcomes = await this.write((view) => applyCopies(view, batch, quota));
    this.wakeWatchers();
    return outcomes;
  }

  async admit(batch: readonly ClientWrite[], quota: Quota): Promise<Written[]> {
    const results = await this.write((view) => applyClientWrites(view, batch, quota));
    this.wakeWatchers();
    return results;
  }

  async readyForHeavyWrites(): Promise<void> {}

  changeNotes<T>(change: (view: NoteView) => T): Promise<T> {
    return this.write(change);
  }

  async remove(ids: readonly string[], inTurn: InTurn = (step) => step()): Promise<number> {
    let bytes = 0;
    for (let rest = ids; rest.length > 0; ) {
      const { done, freedBytes } = await inTurn(() => this.removeSome(rest));
      rest = rest.slice(done);
      bytes += freedBytes;
    }
    return bytes;
  }

  watch(watcher: LogWatcher): () => void {
    this.watchers.add(watcher);
    return () => this.watchers.delete(watcher);
  }

  protected removeSome(ids: readonly string[]): Promise<Removed> {
    return this.write((view) => applyRemovals(view, ids));
  }

  protected wakeWatchers(): void {
    for (const watcher of this.watchers) watcher.grown();
  }
}
