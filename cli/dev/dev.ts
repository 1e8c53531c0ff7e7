import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { assembleServer, type Server } from '../server.js';
import { type DevAccounts, devAccounts } from './accounts.js';

export interface DevOptions {
  /** A free one by default. */
  port?: number;
  /** Further kinds to keep as timed and permanent. */
  sessionKinds?: readonly number[];
}

export interface Dev extends Server {
  readonly accounts: DevAccounts;
}

/** Starts a throwaway backend on loopback, with open uploads and no rate limit. */
export async function startDev(options: DevOptions = {}): Promise<Dev> {
  const data = await mkdtemp(join(tmpdir(), 'rulekeep-dev-'));
  const removeData = (): Promise<void> => rm(data, { recursive: true, force: true });
  try {
    const { relayUrl, httpUrl, port, close } = await assembleServer({
      data,
      port: options.port ?? 0,
      sessionKinds: options.sessionKinds,
      publishers: ['any'],
      limits: { rateLimit: 0 },
    });
    return { relayUrl, httpUrl, port, accounts: devAccounts(), close: () => close().then(removeData) };
  } catch (error) {
    await removeData();
    throw error;
  }
}
