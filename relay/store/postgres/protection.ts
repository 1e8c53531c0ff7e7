// What a database URL's TLS parameters allow, as docs/reference/cluster.md lists it.

import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import { Failure } from '../../../shared/failure.js';
import { printable } from '../../../shared/printable.js';

type Settings = Readonly<Record<string, string | undefined>>;

/** One way to connect to a host. */
export interface Protection {
  ssl: ConnectionOptions | false;
  /** Both the certificate's authority and its name are checked. */
  isVerified?: boolean;
  /** For the log, if the operator may have counted on more. */
  warning?: string;
}

export const NO_TLS: Protection = { ssl: false };

/** Where OpenSSL finds the system's authorities on Debian, on Red Hat, and on Alpine and macOS. Node has its own. */
const SYSTEM_BUNDLES: readonly string[] = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/cert.pem',
];

function readTlsFile(path: string | undefined): string | undefined {
  try {
    return path ? readFileSync(path, 'utf8') : undefined;
  } catch {
    throw new Failure('usage', `cannot read the database's TLS file ${printable(String(path))}`);
  }
}

function firstPresent(...paths: (string | undefined)[]): string | undefined {
  return readTlsFile(paths.find((path) => path && existsSync(path)));
}

/** Without `sslmode`, any other sign that TLS is wanted asks for all of it. */
function modeOf(query: Settings, environment: Settings): string | undefined {
  const { sslmode, sslrootcert, sslcert, sslkey, sslnegotiation, ssl } = query;
  if (sslmode) return sslmode;
  if (sslrootcert || sslcert || sslkey || sslnegotiation === 'direct') return 'verify-full';
  if (ssl === '0' || ssl === 'false') return 'disable';
  return ssl || environment.PGSSLMODE || undefined;
}

/** The ways that the URL allows, in the order in which to try them. An unknown mode is taken for `verify-full`. */
export function protectionsFor(query: Settings, environment: Settings): Protection[] {
  const { PGSSLROOTCERT, PGCHANNELBINDING, SSL_CERT_FILE, HOME } = environment;
  const mode = modeOf(query, environment);
  if (mode === 'disable') return [NO_TLS];
  const own = { cert: readTlsFile(query.sslcert), key: readTlsFile(query.sslkey) };
  const verifiedBy = (ca?: string): Protection => ({ ssl: { ...own, ca }, isVerified: true });
  const unchecked = { ssl: { ...own, rejectUnauthorized: false } };
  if (mode === 'no-verify') return [unchecked];
  // Anyone can get a certificate from a public authority, so its name must be checked too.
  if ((query.sslrootcert || PGSSLROOTCERT) === 'system')
    return [verifiedBy(firstPresent(SSL_CERT_FILE, ...SYSTEM_BUNDLES)), verifiedBy()];

  const named = readTlsFile(query.sslrootcert);
  const ca = named ?? firstPresent(PGSSLROOTCERT || (HOME && join(HOME, '.postgresql/root.crt')));
  // A default file may be meant for another database, so Node's authorities still count beside it.
  const verified = ca === named ? [verifiedBy(ca)] : [verifiedBy(ca), verifiedBy()];
  // Without a checked certificate only channel binding keeps a man in the middle out, and the driver does not insist on it.
  if ((query.channel_binding ?? PGCHANNELBINDING) === 'require') return verified;

  // What psql settles for with `require`.
  const lesser =
    ca === undefined ? unchecked : { ssl: { ...own, ca, checkServerIdentity: (): undefined => undefined } };
  const isLikePsql = query.uselibpqcompat === 'true';
  if (mode === undefined) return [NO_TLS, ...verified, lesser];
  if (mode === 'allow' || mode === 'prefer') {
    if (isLikePsql) return [...verified, lesser, NO_TLS];
    const warning = `${ca === undefined ? '' : 'the name in '}the database's certificate is not checked`;
    return [
      ...verified,
      { ...lesser, warning },
      { ...NO_TLS, warning: 'the connection to the database is not encrypted' },
    ];
  }
  const settles = isLikePsql && (mode === 'require' || (mode === 'verify-ca' && ca !== undefined));
  return settles ? [...verified, lesser] : verified;
}
