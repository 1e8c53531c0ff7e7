import type { AddressPolicy } from '../client/network/address-guard.js';
import type { FetchOptions } from '../client/network/guarded-fetch.js';
import { RelayClient } from '../client/network/relay-client.js';
import type { Clock } from '../shared/clock.js';
import type { Selection } from './selection.js';
import type { MirrorTarget } from './target.js';

export interface MirrorSettings extends Omit<AddressPolicy, 'named'> {
  /** Relay addresses, as `parseServerUrl` writes them. Naming one allows its address, private or not. */
  sources: readonly string[];
  selection: Selection;
  target: MirrorTarget;
  maxModuleBytes?: number;
  /** The longest silence of a relay or a blob server. */
  timeoutMs?: number;
  signal?: AbortSignal;
  clock?: Clock;
  /** Called for each selected Rule System once its module is held. */
  onWhole?(ruleSystemId: string, digest: string): Promise<void>;
}

export function addressPolicyOf({ sources, allowPrivate, resolve }: MirrorSettings): AddressPolicy {
  return { named: sources, allowPrivate, resolve };
}

export function connectTo(source: string, settings: MirrorSettings): Promise<RelayClient> {
  const { timeoutMs, signal } = settings;
  return RelayClient.connect(source, {
    guard: addressPolicyOf(settings),
    timeoutMs,
    signal,
    takesPartialAnswers: true,
  });
}

export function fetchOptionsOf(settings: MirrorSettings): FetchOptions {
  return { ...addressPolicyOf(settings), idleTimeoutMs: settings.timeoutMs, signal: settings.signal };
}
