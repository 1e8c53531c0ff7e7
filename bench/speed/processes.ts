// Starts a server under test on a free port, and waits until it answers.

import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { launch, type Running } from '../../test/support/program.js';

const START_MS = 30_000;

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** Resolves once `probe` does, which judges every server by the same sign. */
export async function launchUntil(
  command: string,
  args: string[],
  probe: () => Promise<unknown>,
  env?: Record<string, string>,
): Promise<Running> {
  const program = launch(command, args, { env });
  await Promise.race([once(program.child, 'spawn'), program.finished]);
  for (const deadline = Date.now() + START_MS; ; await sleep(2)) {
    try {
      await probe();
      return program;
    } catch (error) {
      if (!program.isRunning() || Date.now() > deadline)
        throw new Error(`${command} did not start: ${program.output.stderr.slice(-500) || error}`);
    }
  }
}
