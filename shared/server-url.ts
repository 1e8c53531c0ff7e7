// Reads a server's address under either scheme, and says whether two name the same relay.

import { Failure } from './failure.js';
import { printable } from './printable.js';

/** One server under its two schemes. */
export interface ServerUrl {
  /** `ws(s)://host[:port][/path]`, with no trailing slash and no query: its name, to compare and to show. */
  relay: string;
  /** What to connect to: `relay`, with its path and query as they were given. The query may be a secret. */
  address: string;
  /** `http(s)://host[:port][/path]` */
  http: string;
  /** `http(s)://host[:port]`, where the Blossom routes are. */
  origin: string;
}

/** `URL.parse`, which the oldest browsers that we build for lack. */
function tryUrl(text: string): URL | undefined {
  try {
    return new URL(text);
  } catch {
    return undefined;
  }
}

/** Takes `ws(s)://` or `http(s)://`; anything else gives undefined. */
export function tryServerUrl(text: string): ServerUrl | undefined {
  const asHttp = text.trim().replace(/^ws/i, 'http');
  if (!/^https?:\/\//i.test(asHttp)) return undefined;
  const url = tryUrl(asHttp);
  if (url?.username !== '' || url.password !== '') return undefined;
  const http = url.origin + url.pathname.replace(/\/+$/, '');
  const rest = url.pathname + url.search;
  const address = url.origin.replace(/^http/, 'ws') + (rest === '/' ? '' : rest);
  return { relay: http.replace(/^http/, 'ws'), address, http, origin: url.origin };
}

export function parseServerUrl(text: string): ServerUrl {
  const url = tryServerUrl(text);
  if (url) return url;
  if (text.includes('@')) throw new Failure('usage', 'a server address takes no user name or password');
  throw new Failure('usage', `"${printable(text, 80)}" is not a ws://, wss://, http:// or https:// address`);
}

/** The time to parse a host grows with the square of its length. */
const MAX_NAME_LENGTH = 512;

/** Clients disagree on whether TLS shows in a relay's name, and one machine has several names for itself. */
function placeOf(address: string): string | undefined {
  const url = address.length <= MAX_NAME_LENGTH ? tryServerUrl(address) : undefined;
  return url?.relay.replace(/^wss?:\/\//, '').replace(/^(127\.0\.0\.1|\[::1\])(?=[:/]|$)/, 'localhost');
}

/** Whether an address names the relay that is reached at these. `namesTimer` adds those that it has left. */
export function namesRelay(...addresses: readonly string[]): (address: string | undefined) => boolean {
  const places = new Set(addresses.flatMap((address) => placeOf(address) ?? []));
  return (address = '') => places.has(placeOf(address) ?? '');
}
