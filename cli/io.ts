// All that a command may do to the process that runs it. The variables and the working directory are only read.

import type { Readable, Writable } from 'node:stream';

/** The further members are those of a terminal, or of a file. */
export type Output = Writable &
  Partial<Pick<typeof process.stdout, 'isTTY' | 'columns' | 'hasColors'>> & { fd?: number };

export interface Io {
  stdin: Readable & { isTTY?: boolean };
  stdout: Output;
  stderr: Output;
  /** Resolves on SIGTERM, Ctrl-C or a further signal. Until it is called, they have their usual effect. */
  stopSignal(...further: NodeJS.Signals[]): Promise<void>;
  /** Ends the command without waiting for its work: with a code, or as if killed. */
  exit(how: number | 'SIGTERM'): void;
  /** `cleanUp` runs when the command ends, by `exit` with a code too. */
  onExit(cleanUp: () => void): void;
}

export function print(output: Output, text: string): void {
  output.write(`${text}\n`);
}
