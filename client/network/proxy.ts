// Connections through the proxy that the environment names. undici's own agents hand the proxy a host's name,
// which would pass by the address guard, so the tunnel is asked for here.

import { once } from 'node:events';
import { isIP, type Socket } from 'node:net';
import { unescape as unescapeText } from 'node:querystring';
import { connect as connectTls } from 'node:tls';
import ipaddr from 'ipaddr.js';
import { codeOf } from '../../shared/failure.js';
import { linkedAbort } from '../../shared/linked-abort.js';
import { type AddressPolicy, guardedHost, hostnameOf, isLoopbackHost } from './address-guard.js';
import { connectionErrorText } from './connection-error.js';

const variable = (name: string): string | undefined =>
  process.env[name.toLowerCase()]?.trim() || process.env[name]?.trim() || undefined;

const portOf = (url: URL): string => url.port || (url.protocol === 'https:' ? '443' : '80');

/** An entry of NO_PROXY is `*`, a range of addresses, or a host with its subdomains and perhaps a port. */
function covers(entry: string, url: URL): boolean {
  const host = hostnameOf(url);
  if (entry === '*' || entry === host) return true;
  if (ipaddr.isValidCIDR(entry)) {
    const range = ipaddr.parseCIDR(entry);
    const address = isIP(host) ? ipaddr.parse(host) : undefined;
    return address?.kind() === range[0].kind() && address.match(range);
  }
  const [, name, port = portOf(url)] = /^\*?\.?(.+?)(?::(\d+))?$/.exec(entry) ?? [];
  return port === portOf(url) && (url.hostname === name || url.hostname.endsWith(`.${name}`));
}

/** The proxy for an http(s) URL, if any. Loopback never has one, since the proxy's is another machine. */
export function proxyFor(url: URL): string | undefined {
  const proxy = variable(url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  if (proxy === undefined || isLoopbackHost(url)) return undefined;
  const exceptions = (variable('NO_PROXY') ?? '').toLowerCase().split(/[\s,]+/);
  return exceptions.some((entry) => entry !== '' && covers(entry, url)) ? undefined : proxy;
}

/** No message repeats the proxy's whole address, which may hold a password. */
async function askForTunnel(address: string, target: string, signal: AbortSignal): Promise<Socket> {
  const proxy = URL.parse(address.includes('://') ? address : `http://${address}`);
  if (proxy?.protocol !== 'http:' && proxy?.protocol !== 'https:') {
    throw new Error('HTTPS_PROXY and HTTP_PROXY take an http:// or https:// address');
  }
  const login = unescapeText(`${proxy.username}:${proxy.password}`);
  const headers = {
    host: target,
    ...(login !== ':' && { 'proxy-authorization': `Basic ${Buffer.from(login).toString('base64')}` }),
  };
  const { Client } = (await import('undici')).default;
  // As in `httpClientFor`.
  signal.throwIfAborted();
  const client = new Client(proxy.origin, { connect: { signal } });
  try {
    const { socket, statusCode } = await client.connect({
      path: target,
      headers,
      signal,
    });
    // An error that comes before the socket's user listens must not end the process.
    socket.on('error', () => {});
    if (statusCode === 200) return socket as Socket;
    socket.destroy();
    throw new Error(`HTTP ${statusCode}`);
  } catch (error) {
    throw new Error(
      `the proxy ${proxy.host} gave no connection: ${connectionErrorText(signal.reason ?? error)}`,
    );
  } finally {
    await client.destroy();
  }
}

async function openTunnel(
  url: URL,
  proxy: string,
  policy: AddressPolicy | undefined,
  signal: AbortSignal,
): Promise<Socket> {
  const host = await guardedHost(url, policy).catch((error: unknown) => {
    if (!/^(ENOTFOUND|EAI_AGAIN)$/.test(codeOf(error) ?? '')) throw error;
    throw new Error(
      'its name does not resolve here; --allow-private leaves that, and the check of it, to the proxy',
    );
  });
  const socket = await askForTunnel(proxy, `${host}:${portOf(url)}`, signal);
  if (url.protocol !== 'https:') return socket;
  const name = hostnameOf(url);
  const secure = connectTls({ socket, host: name, servername: isIP(name) ? undefined : name });
  try {
    await once(secure, 'secureConnect', { signal });
    return secure;
  } catch (error) {
    secure.destroy();
    throw error;
  }
}

/** A socket to the http(s) `url`, with TLS for its own name if it needs that. The bounds are on making it. */
export function tunnelTo(
  url: URL,
  proxy: string,
  policy: AddressPolicy | undefined,
  { signal, timeoutMs }: { signal?: AbortSignal; timeoutMs: number },
): Promise<Socket> {
  const stop = linkedAbort(signal, timeoutMs, new Error(`silent for ${timeoutMs / 1000} s`));
  return openTunnel(url, proxy, policy, stop.signal).finally(stop.release);
}
