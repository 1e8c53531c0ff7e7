// What a database URL's TLS parameters allow. The certificate is checked in full wherever that succeeds.

import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import { Failure } from '../../../shared/failure.js';
import { printable } from '../../../shared/printable.js';

export type Environment = Readonly<Record<string, string | undefined>>;

/** One way to connect to a host. */
export interface Protection {
  config: { ssl: ConnectionOptions | false; sslnegotiation?: 'direct' };
  /** Both the certificate's authority and its name are checked. */
  isVerified: boolean;
  /** For the log, if the operator may have counted on more. */
  warning?: string;
}

export const NO_TLS: Protection = { config: { ssl: false }, isVerified: false };

/** Where OpenSSL finds the system's authorities on Debian, on Red Hat, and on Alpine and macOS. Node has its own. */
const SYSTEM_BUNDLES: readonly string[] = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/cert.pem',
];
/** The driver's own parameter, `ssl`. */
const SSL_VALUES: Readonly<Record<string, string>> = {
  0: 'disable',
  false: 'disable',
  'no-verify': 'no-verify',
};

function readTlsFile(path: string | null | undefined): string | undefined {
  try {
    return path ? readFileSync(path, 'utf8') : undefined;
  } catch {
    throw new Failure('usage', `cannot read the database's TLS file ${printable(String(path))}`);
  }
}

function firstPresent(...paths: (string | undefined)[]): string | undefined {
  return readTlsFile(paths.find((path) => path && existsSync(path)));
}

function modeOf(query: URLSearchParams, environment: Environment): string | undefined {
  const named = query.get('sslmode');
  if (named) return named;
  if (['sslrootcert', 'sslcert', 'sslkey'].some((name) => query.get(name))) return 'verify-full';
  const ssl = query.get('ssl');
  if (ssl) return SSL_VALUES[ssl] ?? 'verify-full';
  return query.get('sslnegotiation') === 'direct' ? 'verify-full' : environment.PGSSLMODE || undefined;
}

/** The checked ways, and the lesser one that psql takes for `require`. */
function tlsWays(
  query: URLSearchParams,
  environment: Environment,
): Record<'verified' | 'byAuthority' | 'unchecked', Protection[]> {
  const { PGSSLROOTCERT, PGSSLNEGOTIATION, SSL_CERT_FILE, HOME } = environment;
  const client = { cert: readTlsFile(query.get('sslcert')), key: readTlsFile(query.get('sslkey')) };
  const isDirect = (query.get('sslnegotiation') ?? PGSSLNEGOTIATION) === 'direct';
  const way = (ssl: ConnectionOptions, warning?: string): Protection => ({
    config: { ssl: { ...client, ...ssl }, ...(isDirect && { sslnegotiation: 'direct' }) },
    isVerified: warning === undefined,
    warning,
  });
  const unchecked = [way({ rejectUnauthorized: false }, "the database's certificate is not checked")];
  const named = query.get('sslrootcert');
  if ((named || PGSSLROOTCERT) === 'system') {
    // Anyone can get a certificate from a public authority, so its name must be checked too.
    const verified = [way({ ca: firstPresent(SSL_CERT_FILE, ...SYSTEM_BUNDLES) }), way({})];
    return { verified, byAuthority: [], unchecked: [] };
  }
  const ca =
    readTlsFile(named) ?? firstPresent(PGSSLROOTCERT || (HOME && join(HOME, '.postgresql/root.crt')));
  if (ca === undefined) return { verified: [way({})], byAuthority: [], unchecked };
  const anyName = way(
    { ca, checkServerIdentity: () => undefined },
    "the name in the database's certificate is not checked",
  );
  return { verified: [way({ ca }), ...(named ? [] : [way({})])], byAuthority: [anyName], unchecked: [] };
}

/** The ways that the URL allows, in the order in which to try them. An unknown mode is taken for `verify-full`. */
export function protectionsFor(query: URLSearchParams, environment: Environment): Protection[] {
  const mode = modeOf(query, environment);
  if (mode === 'disable') return [NO_TLS];
  const { verified, byAuthority, unchecked } = tlsWays(query, environment);
  const quietly = (ways: Protection[]): Protection[] => ways.map((way) => ({ ...way, warning: undefined }));
  const required = [...verified, ...byAuthority, ...unchecked];
  if (mode === undefined) return quietly([NO_TLS, ...required]);
  if (mode === 'no-verify') {
    return verified.slice(0, 1).map(({ config }) => ({
      config: { ...config, ssl: { ...config.ssl, rejectUnauthorized: false } },
      isVerified: false,
    }));
  }
  // Without a checked certificate, only channel binding keeps a man in the middle out, and the driver does not insist on it.
  if ((query.get('channel_binding') ?? environment.PGCHANNELBINDING) === 'require') return verified;
  const preferred = [...required, { ...NO_TLS, warning: 'the connection to the database is not encrypted' }];
  const isSystem = byAuthority.length + unchecked.length === 0;
  const ways = new Map([
    ['allow', preferred],
    ['prefer', preferred],
    ['require', required],
    ['verify-ca', [...verified, ...byAuthority]],
  ]).get(mode);
  if (!ways || isSystem) return verified;
  if (query.get('uselibpqcompat') === 'true') return quietly(ways);
  // Operators count on the modes that demand TLS to check the certificate too.
  return ways === preferred ? ways : verified;
}
