// Makes this process ready to run a command.

import type { Io } from './io.js';
import { commandConsole } from './output/console.js';
import { withSourceLines } from './source-lines.js';

export function processIo(): Io {
  // A reader that has gone, as `head` does, is no fault of ours, and a lost log must not stop a server.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
  globalThis.console = commandConsole();
  process.on('uncaughtExceptionMonitor', (error) => {
    if (error?.stack) error.stack = withSourceLines(error.stack);
  });

  return {
    // Node opens it at the first use.
    get stdin(): Io['stdin'] {
      return process.stdin;
    },
    stdout: process.stdout,
    stderr: process.stderr,
    stopSignal: (...further) =>
      new Promise((resolve) => {
        // Later ones are ignored, since npm passes on a Ctrl-C that we got already.
        for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => resolve());
        for (const signal of further) process.once(signal, () => resolve());
      }),
    exit(how: number | 'SIGTERM'): void {
      if (typeof how === 'number') process.exit(how);
      process.removeAllListeners(how).kill(process.pid, how);
    },
    onExit: (cleanUp) => process.on('exit', cleanUp),
  };
}
