import type { IncomingMessage } from 'node:http';
import { networkInterfaces } from 'node:os';
import { parseServerUrl, type ServerUrl, tryServerUrl } from '../../shared/server-url.js';

const LOOPBACK_NAMES: readonly string[] = ['127.0.0.1', 'localhost', '[::1]'];

/** The time to parse a host grows with the square of its length. */
const MAX_URL_LENGTH = 512;

export interface Endpoint {
  host: string;
  port: number;
  isTls: boolean;
}

function bracketed(host: string): string {
  return host.includes(':') ? `[${host}]` : host;
}

/** Clients disagree on whether TLS shows in a relay's name, so the scheme plays no part. */
function withoutScheme(url: ServerUrl): string {
  return url.http.replace(/^https?:\/\//, '');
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
  private readonly names: ReadonlySet<string>;
  private readonly scheme: string;

  constructor({ host, port, isTls }: Endpoint, publicUrl: string | undefined) {
    const isEverywhere = host === '0.0.0.0' || host === '::';
    this.scheme = isTls ? 'https' : 'http';
    const urlOf = (name: string): ServerUrl => parseServerUrl(`${this.scheme}://${name}:${port}`);
    this.local = urlOf(isEverywhere ? '127.0.0.1' : bracketed(host));
    this.public = publicUrl === undefined ? undefined : parseServerUrl(publicUrl);
    const direct = [...LOOPBACK_NAMES, ...(isEverywhere ? interfaceAddresses() : [])].map(urlOf);
    this.names = new Set([this.local, ...direct, this.public ?? this.local].map(withoutScheme));
  }

  /** Never asks the `Host` header: a relay in the middle could set it, and pass a login on to us. */
  readonly isOwn = (text: string): boolean => {
    const url = text.length <= MAX_URL_LENGTH ? tryServerUrl(text) : undefined;
    return url !== undefined && this.names.has(withoutScheme(url));
  };

  /** A proxy may or may not strip the public URL's path. */
  isRelayPath(requestUrl: string = '/'): boolean {
    const path = requestUrl.replace(/\?.*/, '').replace(/\/$/, '');
    return path === '' || this.public?.http === `${this.public?.origin}${path}`;
  }

  /** The origin for links that go back to this client. */
  readonly originFor = (request: IncomingMessage): string =>
    (this.public ?? tryServerUrl(`${this.scheme}://${request.headers.host ?? ''}`) ?? this.local).origin;
}
