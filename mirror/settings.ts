// What a mirror is told: where to copy from, what, and into which stores.

import type { AddressPolicy } from '../client/network/address-guard.js';
import type { FetchOptions } from '../client/network/guarded-fetch.js';
import type { Selection } from './selection.js';
import type { MirrorStore } from './store/store.js';

export interface MirrorSettings extends Omit<AddressPolicy, 'named'> {
  /** Relay addresses, as `parseServerUrl` writes them. Naming one allows its address, private or not. */
  sources: readonly string[];
  selection: Selection;
  store: MirrorStore;
  maxModuleBytes?: number;
  /** The longest silence of a relay or a blob server. */
  timeoutMs?: number;
  signal?: AbortSignal;
  /** A directory in Sashité's layout, which gets each selected Rule System once its module is held. */
  cache?: string;
}

export function fetchOptionsOf({
  sources,
  allowPrivate,
  resolve,
  timeoutMs,
  signal,
}: MirrorSettings): FetchOptions {
  return { named: sources, allowPrivate, resolve, idleTimeoutMs: timeoutMs, signal };
}
