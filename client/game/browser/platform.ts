// Gives the game client a browser's network, cache and sandbox.

import { Failure } from '../../../shared/failure.js';
import { sha256Hex } from '../../../shared/hex.js';
import { MAX_MODULE_BYTES } from '../../../shared/module/wasm-profile.js';
import type { Sandbox } from '../../../shared/module/worker.js';
import { parseServerUrl } from '../../../shared/server-url.js';
import { authenticEventIn, type Platform, type RulesCache } from '../platform.js';
import { bodyOf } from './download.js';
import { BROWSER_NETWORK } from './network.js';

const CACHE_NAME = 'rulekeep';

// Cache Storage is absent on plain http:// and may be full or switched off. The rules are then fetched each time.
async function read(name: string): Promise<Uint8Array | undefined> {
  try {
    return await bodyOf(
      (await (await caches.open(CACHE_NAME)).match(`/${name}`)) as Response,
      MAX_MODULE_BYTES,
    );
  } catch {
    return undefined;
  }
}

const CACHE: RulesCache = {
  readEvent: async (id) => authenticEventIn(await read(`${id}.json`), id),
  readModule: async (digest) => {
    const bytes = await read(`${digest}.wasm`);
    return bytes && sha256Hex(bytes) === digest ? bytes : undefined;
  },
  write: async (event, digest, module) => {
    try {
      const cache = await caches.open(CACHE_NAME);
      await cache.put(`/${digest}.wasm`, new Response(module as Uint8Array<ArrayBuffer>));
      await cache.put(`/${event.id}.json`, new Response(JSON.stringify(event)));
    } catch {}
  },
};

/** A page cannot see where a name leads, but a device on a private network rarely has a certificate. */
async function download(url: string, relay: string, signal: AbortSignal): Promise<Uint8Array> {
  if (!url.startsWith('https://') && !url.startsWith(`${parseServerUrl(relay).origin}/`)) {
    throw new Failure('usage', 'other servers than the relay are asked only over https://');
  }

  return bodyOf(await fetch(url, { cache: 'no-store', credentials: 'omit', signal }), MAX_MODULE_BYTES);
}

export function browserPlatform(sandbox: Sandbox): Platform {
  return { ...BROWSER_NETWORK, sandbox, download, cache: CACHE };
}
