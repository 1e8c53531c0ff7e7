import type { AppendOutcome, LogWatcher, NewEvent, Quota } from './event-log.js';
import { applyRemoval, applyWrite, type WriteView } from './write-rules.js';

/** The part of an `EventLog` that is the same in every store, given its write transaction. */
export abstract class BaseLog {
  constructor(protected readonly watchers: Set<LogWatcher> = new Set()) {}

  /** Makes the change whole or not at all, and resolves once it is synced. It may run `change` more than once. */
  protected abstract write<T>(change: (view: WriteView) => T): Promise<T>;

  async append(batch: readonly NewEvent[], quota: Quota): Promise<AppendOutcome[]> {
    const outcomes = await this.write((view) => batch.map((entry) => applyWrite(view, entry, quota)));
    this.wakeWatchers();
    return outcomes;
  }

  remove(ids: readonly string[]): Promise<void> {
    return this.write((view) => {
      for (const id of ids) applyRemoval(view, id);
    });
  }

  watch(watcher: LogWatcher): () => void {
    this.watchers.add(watcher);
    return () => this.watchers.delete(watcher);
  }

  protected wakeWatchers(): void {
    for (const watcher of this.watchers) watcher.grown();
  }
}
