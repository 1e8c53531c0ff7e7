import WebSocket from 'ws';
import { fetchBytes } from '../network/guarded-fetch.js';
import { readCachedEvent, readCachedModule, writeCachedEvent, writeCachedModule } from '../rules/cache.js';
import { processSandbox } from '../rules/run/sandbox.js';
import type { Platform, RulesCache } from './platform.js';

const MAX_FRAME_BYTES = 4 * 1024 * 1024;

function cacheIn(directory: string): RulesCache {
  return {
    readEvent: (id) => readCachedEvent(directory, id),
    readModule: (digest) => readCachedModule(directory, digest),
    write: async (event, _digest, module) => {
      await writeCachedModule(directory, module);
      await writeCachedEvent(directory, event);
    },
  };
}

export function nodePlatform(cacheDirectory?: string): Platform {
  return {
    openSocket: (url) => new WebSocket(url, { maxPayload: MAX_FRAME_BYTES, perMessageDeflate: false }),
    sandbox: processSandbox({}),
    download: (url, relay, signal) => fetchBytes(url, { named: [relay], signal }),
    cache: cacheDirectory === undefined ? undefined : cacheIn(cacheDirectory),
  };
}
