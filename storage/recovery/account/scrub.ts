// A server's daily pass over all that it stores.

import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ScrubberOptions, type ScrubCounts, startScrubber } from '../../../blossom/store/scrubber.js';
import type { SignatureCheck } from '../../../shared/nostr/signature.js';
import type { Account } from './account.js';

export interface StoreScrubber {
  counts(): ScrubCounts & { events: number };
  stop(): Promise<void>;
}

const ITEMS_PER_SECOND = 2000;
/** The share of the main thread's time above which clients keep it busy. */
const BUSY_SHARE = 0.1;
const MAX_PAUSES = 10;

/** Pauses again while the server is busy, but not for ever, so that every pass ends. */
async function giveWay(pauseMs: number, signal: AbortSignal): Promise<void> {
  for (let pauses = 0; pauses < MAX_PAUSES; pauses++) {
    const before = performance.eventLoopUtilization();
    await sleep(pauseMs, undefined, { signal, ref: false });
    if (performance.eventLoopUtilization(before).utilization < BUSY_SHARE) return;
  }
}

/** Each pass holds the stores against the account, and then hashes the blobs. What it finds goes on record. */
export function scrubStores(
  account: Account,
  checkSignature: SignatureCheck,
  options: ScrubberOptions,
): StoreScrubber {
  let events = 0;
  const scrubber = startScrubber(account.blobs, {
    ...options,
    async beforePass(signal: AbortSignal): Promise<void> {
      const pace = (items: number): Promise<void> => giveWay((items / ITEMS_PER_SECOND) * 1000, signal);
      for await (const { page } of account.compareEvents({ checkSignature, onlyPermanent: true, pace }))
        events += page.length;
      await account.compareBlobs({ pace });
    },
    onHarmed: (id) => account.losses.add([{ what: 'blob', id }]),
  });
  return { counts: () => ({ ...scrubber.counts(), events }), stop: scrubber.stop };
}
