// Shows on a terminal how far a long command has come.

import { printable } from '../../shared/printable.js';
import type { Output } from '../io.js';

export interface Progress {
  /** Shows one line; with a `fraction` from 0 to 1, a bar before it. Cheap to call often. */
  update(text: string, fraction?: number): void;
  /** Wipes the line. Call it before printing anything else; a later `update` draws it again. */
  clear(): void;
}

type Terminal = Pick<Output, 'isTTY' | 'columns'> & { write(text: string): unknown };

const BAR_WIDTH = 20;
const REDRAW_MS = 80;
const WIPE_LINE = '\r\x1b[K';

function barOf(fraction: number): string {
  const filled = Math.round(Math.min(Math.max(fraction || 0, 0), 1) * BAR_WIDTH);
  return `[${'#'.repeat(filled).padEnd(BAR_WIDTH, '-')}] `;
}

/** A line that redraws itself on stderr. Anywhere but on a terminal it writes nothing. */
export function createProgress(terminal: Terminal): Progress {
  const enabled = terminal.isTTY && process.env.TERM !== 'dumb';
  let drawnAt: number | undefined;
  return {
    update(text: string, fraction?: number): void {
      if (!enabled || (drawnAt !== undefined && performance.now() - drawnAt < REDRAW_MS)) return;
      drawnAt = performance.now();
      const line = (fraction === undefined ? '' : barOf(fraction)) + printable(text);
      // A line that wraps could not be wiped.
      terminal.write(WIPE_LINE + line.slice(0, (terminal.columns || 80) - 1));
    },
    clear(): void {
      if (drawnAt !== undefined) terminal.write(WIPE_LINE);
      drawnAt = undefined;
    },
  };
}
