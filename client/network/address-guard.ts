// Keeps a stranger's URL from leading to a private address (server-side request forgery).

import { lookup } from 'node:dns/promises';
import { isIP, type LookupFunction } from 'node:net';
import ipaddr from 'ipaddr.js';
import { Failure } from '../../shared/failure.js';
import { printable } from '../../shared/printable.js';
import { tryServerUrl } from '../../shared/server-url.js';

/** Gives the IP addresses of a host name. */
export type Resolver = (hostname: string) => Promise<string[]>;

/** Where a URL from an event or a request may lead. With nothing set: to public addresses only. */
export interface AddressPolicy {
  /**
   * Servers that the user named, each allowed by host and port. Naming one on loopback allows all of
   * loopback, since a local relay's blob server often has another port, or `localhost` for 127.0.0.1.
   */
  named?: readonly string[];
  allowPrivate?: boolean;
  resolve?: Resolver;
}

export type Reach = 'public' | 'loopback' | 'private';

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');
const NAT64 = ipaddr.parseCIDR('64:ff9b::/96');

/** Whatever is not known to be public counts as private: link-local, multicast and reserved ranges too. */
export function reachOf(address: string): Reach {
  if (!ipaddr.isValid(address)) return 'private';
  const ip = ipaddr.process(address);
  if (ip.range() === 'loopback') return 'loopback';
  if (ip.kind() === 'ipv6' && ip.match(NAT64)) {
    // An IPv6-only network reaches every IPv4 host this way, so the embedded address decides.
    return ipaddr.fromByteArray(ip.toByteArray().slice(12)).range() === 'unicast' ? 'public' : 'private';
  }
  if (ip.kind() === 'ipv6' && !ip.match(GLOBAL_IPV6)) return 'private';
  return ip.range() === 'unicast' ? 'public' : 'private';
}

async function systemResolver(hostname: string): Promise<string[]> {
  return (await lookup(hostname, { all: true })).map(({ address }) => address);
}

export function hostnameOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

export function isLoopbackHost(url: URL): boolean {
  const hostname = hostnameOf(url);
  return isIP(hostname) ? reachOf(hostname) === 'loopback' : /(^|\.)localhost\.?$/.test(hostname);
}

/** The widest reach among a host's addresses. Throws if its name does not resolve. */
export async function reachOfHost(url: URL, resolve: Resolver = systemResolver): Promise<Reach> {
  if (isLoopbackHost(url)) return 'loopback';
  const hostname = hostnameOf(url);
  const reaches = (isIP(hostname) ? [hostname] : await resolve(hostname)).map(reachOf);
  if (reaches.includes('public')) return 'public';
  return reaches.includes('private') ? 'private' : 'loopback';
}

function namedOrigins(policy: AddressPolicy): string[] {
  return (policy.named ?? []).flatMap((server) => tryServerUrl(server)?.origin ?? []);
}

function isExempt(url: URL, policy: AddressPolicy): boolean {
  return policy.allowPrivate === true || namedOrigins(policy).includes(url.origin);
}

function allowedAddresses(url: URL, addresses: string[], policy: AddressPolicy): string[] {
  if (isExempt(url, policy)) return addresses;
  const allowLoopback = namedOrigins(policy).some((origin) => isLoopbackHost(new URL(origin)));
  const allowed = addresses.filter((address) => {
    const reach = reachOf(address);
    return reach === 'public' || (reach === 'loopback' && allowLoopback);
  });
  if (allowed.length > 0) return allowed;
  // The addresses stay out of the message, which a stranger may read in an HTTP answer.
  throw new Failure('usage', `${printable(url.host, 100)} is not a public address`);
}

/**
 * Gives the `lookup` for a socket to the http(s) `url`. It hands out only allowed addresses, so a name
 * cannot resolve to another after the check. Sockets look up no IP literal, so that is checked at once.
 */
export function guardedLookup(url: URL, policy: AddressPolicy): LookupFunction {
  if (isIP(hostnameOf(url))) allowedAddresses(url, [hostnameOf(url)], policy);
  const resolve = policy.resolve ?? systemResolver;
  return (hostname, options, callback) => {
    resolve(hostname)
      .then((addresses) => allowedAddresses(url, addresses, policy))
      .then(
        (addresses) => {
          const entries = addresses.map((address) => ({ address, family: isIP(address) }));
          const [first] = entries;
          if (!first) callback(new Error(`${hostname} has no address`), '');
          else if (options.all) callback(null, entries);
          else callback(null, first.address, first.family);
        },
        (error: Error) => callback(error, ''),
      );
  };
}

/**
 * The host to ask a proxy for. The proxy would resolve a name anew, and perhaps to its own network, so a
 * stranger's name is resolved and checked here, and the proxy gets a public address.
 */
export async function guardedHost(url: URL, policy: AddressPolicy | undefined): Promise<string> {
  if (!policy || isExempt(url, policy)) return url.hostname;
  const hostname = hostnameOf(url);
  const addresses = isIP(hostname) ? [hostname] : await (policy.resolve ?? systemResolver)(hostname);
  // The leave to reach loopback is about this machine's, and not the proxy's.
  const allowed = allowedAddresses(url, addresses, {});
  return allowed.find((address) => isIP(address) === 4) ?? `[${allowed[0]}]`;
}
