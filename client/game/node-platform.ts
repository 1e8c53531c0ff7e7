// Gives the game client Node's network, cache and sandbox.

import { connectRelay } from '../network/connect.js';
import type { ReadInformation } from '../network/connection/relay-terms.js';
import { fetchBytes } from '../network/guarded-fetch.js';
import { fetchInformation } from '../network/relay-information.js';
import { readCachedEvent, readCachedModule, writeCachedEvent, writeCachedModule } from '../rules/cache.js';
import { processSandbox } from '../rules/run/sandbox.js';
import type { Platform, RulesCache } from './platform.js';

const readInformation: ReadInformation = async (relay, signal) => {
  let date: string | undefined;
  const document = await fetchInformation(relay, {
    named: [relay.address],
    signal,
    onHeaders: (headers) => {
      if (!headers.age) date = String(headers.date);
    },
  });
  return { document, date };
};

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
    connect: connectRelay,
    readInformation,
    sandbox: processSandbox({}),
    download: (url, relay, signal) => fetchBytes(url, { named: [relay], signal }),
    cache: cacheDirectory === undefined ? undefined : cacheIn(cacheDirectory),
  };
}
