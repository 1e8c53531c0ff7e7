// One line of the traffic log, as the terminal and the page both show it.

export interface LogEntry {
  /** Counts from 1. */
  seq: number;
  /** By the relay's clock. */
  timeMs: number;
  /** `in` is a client's frame, `out` the relay's, `http` a request with its status, `note` anything else. */
  type: 'in' | 'out' | 'http' | 'note';
  /** The WebSocket's number. */
  connection?: number;
  /** One line for people; the wording may change. */
  summary: string;
  /** As on the wire, up to 16 KiB. */
  frame?: string;
  /** The reason that the client was given. */
  refusal?: string;
  /** How to mend what was refused, or what clients will ignore; the wording may change. */
  advice?: string;
  /** What a fault did here. */
  fault?: string;
}

export const ARROWS: Readonly<Record<LogEntry['type'], string>> = { in: '→', out: '←', http: '⇄', note: '·' };

export function isProblem({ refusal, advice, fault }: LogEntry): boolean {
  return (refusal ?? advice ?? fault) !== undefined;
}

/** The time of day in UTC, to the millisecond. */
export function timeOf({ timeMs }: LogEntry): string {
  return new Date(timeMs).toISOString().slice(-13, -1);
}
