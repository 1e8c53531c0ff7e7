// Gives the game client Node's network, cache and sandbox.

import { isRecord } from '../../shared/nostr/event.js';
import { connectRelay } from '../network/connect.js';
import type { ReadInformation } from '../network/connection/relay-terms.js';
import { fetchBytes } from '../network/guarded-fetch.js';
import { fetchInformation } from '../network/relay-information.js';
import {
  readCachedEvent,
  readCachedMirrors,
  readCachedModule,
  writeCachedEvent,
  writeCachedMirrors,
  writeCachedModule,
} from '../rules/cache.js';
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
    readMirrors: (relay) => readCachedMirrors(directory, relay),
    write: async (event, _digest, module) => {
      await writeCachedModule(directory, module);
      await writeCachedEvent(directory, event);
    },
  };
}

export function nodePlatform(cacheDirectory?: string): Platform {
  return {
    connect: connectRelay,
    readInformation: async (relay, signal) => {
      const information = await readInformation(relay, signal);
      if (cacheDirectory !== undefined && isRecord(information.document))
        await writeCachedMirrors(cacheDirectory, relay.relay, information.document.mirrors);
      return information;
    },
    sandbox: processSandbox({}),
    download: (url, relay, signal) => fetchBytes(url, { named: [relay], signal }),
    cache: cacheDirectory === undefined ? undefined : cacheIn(cacheDirectory),
  };
}
