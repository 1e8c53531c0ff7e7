// The browser's key, which outlives the page, and the care that two pages with one key need.

import { keySigner, type Signer } from 'rulekeep/client';
import { randomSecret } from 'rulekeep/play';
import { isHex64 } from '../../support/events.js';
import { settle } from '../retry.js';

const KEY = 'arena key';

/** Undefined in a browser that forbids storage. A match there lasts as long as its page. */
function storage(): Storage | undefined {
  try {
    return localStorage;
  } catch {
    return undefined;
  }
}

export function ownSigner(): Signer {
  const kept = storage()?.getItem(KEY);
  const secretKey = isHex64(kept) ? kept : randomSecret();
  storage()?.setItem(KEY, secretKey);
  return keySigner(secretKey);
}

/** Runs `work` once nothing that another tab, or this one before a reload, sent in the match is on its way. */
export async function alone<Result>(id: string, work: () => Promise<Result>): Promise<Result> {
  const mark = `arena sending ${id}`;
  async function run(): Promise<Result> {
    if (storage()?.getItem(mark)) await settle();
    storage()?.setItem(mark, 'yes');
    const result = await work();
    storage()?.removeItem(mark);
    return result;
  }
  // Only a page from loopback or over HTTPS has locks.
  return storage() && navigator.locks ? navigator.locks.request(mark, run) : run();
}
