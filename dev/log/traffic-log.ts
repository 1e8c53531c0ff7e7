// Keeps the latest of what passed through the port.

import type { Clock } from '../../shared/clock.js';
import { isProblem, type LogEntry } from './entry.js';

export type NewEntry = Omit<LogEntry, 'seq' | 'timeMs'>;

const MAX_ENTRIES = 2000;
const MAX_OLDER_PROBLEMS = 1000;
const MAX_FRAME_LENGTH = 16 * 1024;
const MAX_SUMMARY_LENGTH = 400;

/** A copy: a mere slice would keep the whole of a large frame in memory. */
function clip(text: string, maxLength: number): string {
  return text.length > maxLength ? `${Buffer.from(text.slice(0, maxLength))}…` : text;
}

/** The latest of what passed through the port. */
export class TrafficLog {
  private readonly entries: LogEntry[] = [];
  /** Problems outlast the ordinary traffic that follows them. */
  private readonly olderProblems: LogEntry[] = [];
  private lastSeq: number = 0;

  constructor(
    private readonly clock: Clock,
    private readonly onEntry: ((entry: LogEntry) => void) | undefined,
  ) {}

  add(given: NewEntry): void {
    const summary = clip(given.summary, MAX_SUMMARY_LENGTH);
    const entry: LogEntry = { seq: ++this.lastSeq, timeMs: this.clock(), ...given, summary };
    if (entry.frame !== undefined) entry.frame = clip(entry.frame, MAX_FRAME_LENGTH);
    const oldest = this.entries.push(entry) > MAX_ENTRIES ? this.entries.shift() : undefined;
    if (oldest && isProblem(oldest) && this.olderProblems.push(oldest) > MAX_OLDER_PROBLEMS)
      this.olderProblems.shift();
    // Apart from the relay's own work, which a listener that throws would leave half done.
    if (this.onEntry) queueMicrotask(() => this.onEntry?.(entry));
  }

  note(summary: string): void {
    this.add({ type: 'note', summary });
  }

  after(seq: number): LogEntry[] {
    return [...this.olderProblems, ...this.entries].filter((entry) => entry.seq > seq);
  }
}
