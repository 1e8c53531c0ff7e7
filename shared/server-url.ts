import { Failure } from './failure.js';
import { printable } from './printable.js';

/** One server under its two schemes. Neither has a trailing slash. */
export interface ServerUrl {
  /** `ws(s)://host[:port][/path]` */
  relay: string;
  /** `http(s)://host[:port][/path]` */
  http: string;
  /** `http(s)://host[:port]`, where the Blossom routes are. */
  origin: string;
}

/** Takes `ws(s)://` or `http(s)://`; anything else gives undefined. */
export function tryServerUrl(text: string): ServerUrl | undefined {
  const address = text.trim().replace(/^ws/i, 'http');
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address)) return undefined;
  const url = new URL(address);
  if (url.username !== '' || url.password !== '') return undefined;
  const http = url.origin + url.pathname.replace(/\/+$/, '');
  return { relay: http.replace(/^http/, 'ws'), http, origin: url.origin };
}

export function parseServerUrl(text: string): ServerUrl {
  const url = tryServerUrl(text);
  if (url) return url;
  if (text.includes('@')) throw new Failure('usage', 'a server address takes no user name or password');
  throw new Failure('usage', `"${printable(text, 80)}" is not a ws://, wss://, http:// or https:// address`);
}
