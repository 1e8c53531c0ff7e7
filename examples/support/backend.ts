// Gives an example its relay, and turns its failure into one line and an exit code.

import { messageOf, OPENING, STEP } from './events.js';

export interface Backend {
  relayUrl: string;
  close(): Promise<void>;
}

async function requireSessionKinds(relayUrl: string): Promise<void> {
  const response = await fetch(relayUrl.replace(/^ws/, 'http'), {
    headers: { accept: 'application/nostr+json' },
    signal: AbortSignal.timeout(10_000),
  }).catch((error) => {
    throw new Error(`cannot reach ${relayUrl}: ${messageOf(error.cause ?? error)}`);
  });
  const timed = (await response.json().catch(() => undefined))?.limitation?.created_at_window_kinds;
  if (Array.isArray(timed) && timed.includes(OPENING) && timed.includes(STEP)) return;
  throw new Error(
    `${relayUrl} does not time this game's kinds: start it with --session-kinds ${OPENING},${STEP}`,
  );
}

/** The relay at `relayUrl`, or else a throwaway one in this process. */
export async function openBackend(relayUrl: string | undefined): Promise<Backend> {
  if (relayUrl === undefined) {
    const { startDev } = await import('rulekeep');
    return startDev({ port: 0, sessionKinds: [OPENING, STEP] });
  }
  await requireSessionKinds(relayUrl);
  return { relayUrl: relayUrl.replace(/^http/, 'ws'), close: async () => {} };
}

/** Prints a failure as one line. Exit codes are rulekeep's: 2 for usage, 3 for "could not be done". */
export async function run(main: () => Promise<void>): Promise<void> {
  try {
    await main();
  } catch (error) {
    console.error(`error: ${messageOf(error)}`);
    process.exit(String((error as { code?: unknown }).code).startsWith('ERR_PARSE_ARGS') ? 2 : 3);
  }
}
