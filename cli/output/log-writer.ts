// Writes the log to stderr, as text or as JSON.

import type { Logger } from '../../shared/logger.js';
import { pairsOf } from '../../shared/logger.js';
import { printable } from '../../shared/printable.js';
import { type Io, print } from '../io.js';

export type LogFormat = 'text' | 'json';

/** One line on stderr for each entry, whatever its fields hold. */
export function stderrLogger(io: Io, format: LogFormat = 'text'): Logger {
  return (level, message, fields = {}) => {
    const time = new Date().toISOString();
    const line =
      format === 'json'
        ? JSON.stringify({ time, level, message, ...fields })
        : [time, level, message, ...pairsOf(fields)].join(' ');
    print(io.stderr, printable(line, Number.POSITIVE_INFINITY));
  };
}
