// Keeps the stack traces that `lmdb` prints out of the command's output.

import { Console } from 'node:console';
import { Writable } from 'node:stream';

const FAILED_COMMIT = /lmdb[\\/]write\.js[\s\S]*code: \d+/;

/**
 * The command's console, which passes on all but one thing. `lmdb` prints a stack trace for each failed commit and
 * has no switch for that, so on a full disk any client could flood the log. We report the same error ourselves.
 */
export function commandConsole(): Console {
  const stderr = new Writable({
    decodeStrings: false,
    write(text: string, _encoding, done): void {
      if (!FAILED_COMMIT.test(text)) process.stderr.write(text);
      // Its native part has printed a line without an end, which would swallow the next entry of our log.
      else if (text.includes('Attempting to write page')) process.stderr.write('\n');
      done();
    },
  });
  return new Console(process.stdout, stderr);
}
