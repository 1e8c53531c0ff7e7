// Some hosts limit a process's address space, of which V8 reserves much for WebAssembly.

import { expect, it } from 'vitest';
import { MAIN, startProgram } from '../support/command.js';
import { account, sign } from '../support/events.js';

it.runIf(process.platform === 'linux')(
  'a command under "ulimit -v" names the limit, and shows no stack trace',
  async () => {
    const event = sign(account());
    const command = [process.execPath, MAIN, 'replay', event.id, '--file', '-'];
    const script = 'ulimit -v 4000000; exec "$@"';
    const { code, stderr } = await startProgram('sh', ['-c', script, 'sh', ...command], {
      input: JSON.stringify(event),
    }).finished;
    expect([code, stderr]).toEqual([3, expect.stringMatching(/^rulekeep: [^\n]*"ulimit -v"[^\n]*\n$/)]);
  },
);
