import { Console } from 'node:console';
import { Writable } from 'node:stream';
import type { Logger } from '../../shared/logger.js';
import { pairsOf } from '../../shared/logger.js';
import { printable } from '../../shared/printable.js';

export type LogFormat = 'text' | 'json';

/** One line on stderr for each entry, whatever its fields hold. */
export function stderrLogger(format: LogFormat = 'text'): Logger {
  return (level, message, fields = {}) => {
    const time = new Date().toISOString();

    const line =
      format === 'json'
        ? JSON.stringify({ time, level, message, ...fields })
        : [time, level, message, ...pairsOf(fields)].join(' ');
    process.stderr.write(`${printable(line, Number.POSITIVE_INFINITY)}\n`);
  };
}

/**
 * Gives the process a console whose errors become entries of our log. Our own code writes to stderr directly, so
 * this holds what libraries say: `lmdb` prints a stack trace for each failed commit, and has no switch for that.
 */
export function logLibraryErrors(logger: Logger): void {
  const stderr = new Writable({
    write(text: Buffer, _encoding, done): void {
      logger('warn', 'a library reported an error', { cause: String(text).split('\n')[0] });
      done();
    },
  });
  globalThis.console = new Console(process.stdout, stderr);
}
