// The part of an `EventLog` that is the same in every store, given its write transaction.

import type { Filter } from '../../shared/nostr/filter.js';
import { TimeSlices } from '../fairness/time-slices.js';
import { toWire, type WireText } from '../wire-text.js';
import type {
  AppendOutcome,
  EventHead,
  InTurn,
  LogWatcher,
  Match,
  NewEvent,
  NoteView,
  Quota,
  Role,
  StoredEvent,
  Written,
} from './event-log.js';
import type { LogSettings } from './log-settings.js';
import { applyRemovals, applyWrites, type Removed } from './write-rules.js';
import type { WriteView } from './write-view.js';

export abstract class BaseLog {
  readonly role: Role;
  /** Grows when another process declares a kind, so that this one never removes what has become permanent. */
  readonly sessionKinds: Set<number>;
  readonly slices: TimeSlices = new TimeSlices();

  constructor(
    settings: LogSettings,
    protected readonly watchers: Set<LogWatcher> = new Set(),
  ) {
    this.role = settings.role;
    this.sessionKinds = new Set(settings.sessionKinds);
  }

  /** Makes the change whole or not at all, and resolves once it is synced. It may run `change` more than once. */
  protected abstract write<T>(change: (view: WriteView) => T): Promise<T>;

  /** Puts a sound copy in place of a stored one that is damaged. */
  protected abstract mend(entry: NewEvent): Promise<Written>;

  abstract has(id: string): Promise<boolean>;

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

  async readUndecoded(seqs: readonly number[], address?: string): Promise<StoredEvent<WireText>[]> {
    return (await this.read(seqs, address)).map(({ seq, json }) => ({ seq, json: toWire(json) }));
  }

  async admit(batch: readonly NewEvent[], quota: Quota): Promise<Written[]> {
    const results = await this.writeBatch(batch, quota);
    if (results.some(({ outcome }) => outcome === 'duplicate')) await this.mendDamaged(batch, results);
    this.wakeWatchers();
    return results;
  }

  async append(batch: readonly NewEvent[], quota: Quota): Promise<AppendOutcome[]> {
    return (await this.admit(batch, quota)).map(({ outcome }) => outcome as AppendOutcome);
  }

  async readyForHeavyWrites(): Promise<void> {}

  setNotes(notes: ReadonlyMap<string, string | undefined>): Promise<void> {
    return this.write((view) => {
      for (const [key, value] of notes) view.setNote(key, value);
    });
  }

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

  protected writeBatch(batch: readonly NewEvent[], quota: Quota): Promise<Written[]> {
    return this.write((view) => applyWrites(view, batch, quota));
  }

  protected removeSome(ids: readonly string[]): Promise<Removed> {
    return this.write((view) => applyRemovals(view, ids));
  }

  protected wakeWatchers(): void {
    for (const watcher of this.watchers) watcher.grown();
  }

  /** All are looked up at once, since a stranger can send hundreds of duplicates and each mending is a transaction. */
  private async mendDamaged(batch: readonly NewEvent[], results: Written[]): Promise<void> {
    const areSound = await Promise.all(
      batch.map(
        ({ event, mends }, at) => results[at]?.outcome !== 'duplicate' || (!mends && this.has(event.id)),
      ),
    );
    for (const [at, entry] of batch.entries()) if (!areSound[at]) results[at] = await this.mend(entry);
  }
}
