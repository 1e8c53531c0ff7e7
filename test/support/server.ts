import { onTestFinished } from 'vitest';
import type { BackendOptions } from '../../server/parts.js';
import { assembleServer } from '../../server/server.js';
import { scratchDirectory } from './scratch.js';
import { connect } from './socket.js';

/** A real server on a free port and a scratch directory, with open uploads. It closes when the test ends. */
export async function testServer(options: Partial<BackendOptions> = {}) {
  const data = options.data ?? scratchDirectory();
  const server = await assembleServer({ port: 0, publishers: ['any'], ...options, data });
  onTestFinished(() => server.close());
  return {
    ...server,
    data,
    connect: (headers?: Record<string, string>) => connect(server.relayUrl, { headers }),
  };
}

/** A clock that moves only when the test sets `seconds`. */
export function testClock(seconds = 1_800_000_000) {
  const time = { seconds, clock: () => time.seconds * 1000 };
  return time;
}
