// The addresses of this server.

import type { IncomingMessage } from 'node:http';
import { networkInterfaces } from 'node:os';
import { namesRelay, parseServerUrl, type ServerUrl, tryServerUrl } from '../../shared/server-url.js';

export interface Endpoint {
  host: string;
  port: number;
  isTls: boolean;
}

function bracketed(host: string): string {
  return host.includes(':') ? `[${host}]` : host;
}

function interfaceAddresses(): string[] {
  return Object.values(networkInterfaces()).flatMap((list = []) =>
    list.map(({ address }) => bracketed(address)),
  );
}

/** The names under which this server is reached. */
export class OwnUrls {
  /** Where it listens, as a client on this machine writes it. */
  readonly local: ServerUrl;
  readonly public: ServerUrl | undefined;
  /** The path of the public URL, which every link starts with; mostly empty. */
  readonly basePath: string;
  /** Never asks the `Host` header: a relay in the middle could set it, and pass a login on to us. */
  readonly isOwn: (address: string) => boolean;
  /** Those that anyone may be told. Behind a proxy, that is not every one of the machine's. */
  readonly told: readonly string[];
  private readonly scheme: string;

  constructor({ host, port, isTls }: Endpoint, publicUrl: string | undefined) {
    const isEverywhere = host === '0.0.0.0' || host === '::';
    this.scheme = isTls ? 'https' : 'http';
    const urlOf = (name: string): ServerUrl => parseServerUrl(`${this.scheme}://${name}:${port}`);
    this.local = urlOf(isEverywhere ? '127.0.0.1' : bracketed(host));
    this.public = publicUrl === undefined ? undefined : parseServerUrl(publicUrl);
    this.basePath = this.public?.http.slice(this.public.origin.length) ?? '';
    const direct = ['localhost', ...(isEverywhere ? interfaceAddresses() : [])].map(urlOf);
    const all = [this.local, ...direct].map(({ relay }) => relay);
    this.told = this.public ? [this.public.relay, urlOf('localhost').relay] : [...new Set(all)];
    this.isOwn = namesRelay(...all, ...this.told);
  }

  /** A proxy may or may not strip the public URL's path. */
  isRelayPath(requestUrl: string = '/'): boolean {
    const path = requestUrl.replace(/\?.*/, '').replace(/\/$/, '');
    return path === '' || path === this.basePath;
  }

  /** The origin for links that go back to this client. */
  readonly originFor = (request: IncomingMessage): string =>
    (this.public ?? tryServerUrl(`${this.scheme}://${request.headers.host ?? ''}`) ?? this.local).origin;
}
