// Checks that the readers of a relay could reach the `url` tags.

import { type AddressPolicy, type Reach, reachOfHost } from '../../client/network/address-guard.js';
import { Failure } from '../../shared/failure.js';
import { printable } from '../../shared/printable.js';
import { tryServerUrl } from '../../shared/server-url.js';

/** Undefined for what is no server address or does not resolve. */
export async function reachOfServer(address: string, policy: AddressPolicy): Promise<Reach | undefined> {
  const origin = tryServerUrl(address)?.origin;
  return origin === undefined
    ? undefined
    : reachOfHost(new URL(origin), policy.resolve).catch(() => undefined);
}

/** Refuses a `url` that the readers of a public relay could never fetch. It connects to nothing. */
export async function checkReach(
  urls: readonly string[],
  relays: readonly string[],
  policy: AddressPolicy,
  remedy: string = 'name a public blob server with --server',
): Promise<void> {
  for (const url of urls) {
    const reach = await reachOfServer(url, policy);
    if (reach !== 'loopback' && (reach !== 'private' || policy.allowPrivate)) continue;
    for (const relay of relays) {
      // A name that does not resolve from here may well do so for others.
      if (((await reachOfServer(relay, policy)) ?? 'public') !== 'public') continue;
      const place = `${printable(new URL(url).host)} is a ${reach} address`;
      throw new Failure(
        'usage',
        `${place}, which readers of ${relay} cannot reach, and a url tag is for ever; ${remedy}`,
      );
    }
  }
}
