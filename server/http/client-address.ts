// Finds the network that a request comes from, also behind a trusted proxy.

import type { IncomingMessage } from 'node:http';
import ipaddr from 'ipaddr.js';
import { Failure } from '../../shared/failure.js';
import { printable } from '../../shared/printable.js';

type Address = ipaddr.IPv4 | ipaddr.IPv6;
type AddressRange = [Address, number];

function parseAddress(text: string): Address | undefined {
  // Some proxies add the port.
  const bare = /^\[(.+)\](?::\d+)?$|^([\d.]+):\d+$/.exec(text)?.slice(1).find(Boolean) ?? text;
  const isValid = ipaddr.IPv6.isValid(bare) || ipaddr.IPv4.isValidFourPartDecimal(bare);
  return isValid ? ipaddr.process(bare) : undefined;
}

export function parseAddressRange(text: string): AddressRange {
  const [host = '', bits, ...rest] = text.trim().split('/');
  const address = parseAddress(host);
  const width = address?.kind() === 'ipv4' ? 32 : 128;
  if (address && rest.length === 0 && /^\d+$/.test(bits ?? '0') && Number(bits ?? 0) <= width) {
    return [address, Number(bits ?? width)];
  }
  throw new Failure('usage', `"${printable(text, 60)}" is not an IP address or a range such as 10.0.0.0/8`);
}

function isInRanges(address: Address, ranges: readonly AddressRange[]): boolean {
  return ranges.some((range) => range[0].kind() === address.kind() && address.match(range));
}

/** One household has a whole IPv6 /64, so that is what limits count. */
export function networkOf(address: Address): string {
  if (address.kind() === 'ipv4' || address.range() === 'loopback') return address.toString();
  return `${ipaddr.IPv6.networkAddressFromCIDR(`${address.toNormalizedString()}/64`)}/64`;
}

/** Follows `X-Forwarded-For` from the right, and only as far as trusted proxies wrote it. */
function clientAddress(request: IncomingMessage, proxies: readonly AddressRange[]): Address | undefined {
  let address = parseAddress((request.socket.remoteAddress ?? '').replace(/%.*/, ''));
  const hops = String(request.headers['x-forwarded-for'] ?? '').split(',');
  while (address && isInRanges(address, proxies)) {
    const forwarded = parseAddress((hops.pop() ?? '').trim());
    if (!forwarded) break;
    address = forwarded;
  }
  return address;
}

/** Gives the network that a request's limits are counted by. Only a socket that has closed has none. */
export function addressReader(trustedProxies: readonly string[]): (request: IncomingMessage) => string {
  const proxies = trustedProxies.map(parseAddressRange);
  return (request) => {
    const address = clientAddress(request, proxies);
    return address ? networkOf(address) : '';
  };
}
