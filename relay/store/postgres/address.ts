// Reads a database URL as psql does. The driver knows one host, and has its own meaning for each `sslmode`.

import type pg from 'pg';
import { parseIntoClientConfig } from 'pg-connection-string';
import { Failure } from '../../../shared/failure.js';
import { printable } from '../../../shared/printable.js';
import { type Environment, NO_TLS, type Protection, protectionsFor } from './protection.js';

export interface DatabaseHost {
  /** `host:port` */
  name: string;
  host: string;
  port: number;
  /** To be tried in this order. */
  protections: readonly Protection[];
}

export interface DatabaseAddress {
  hosts: readonly DatabaseHost[];
  /** What is the same for every host: the user, the database and the driver's own parameters. */
  config: pg.ClientConfig;
  refusesReadOnly: boolean;
  /** Holds no secret. */
  description: string;
}

const FORM = 'the database must be a URL such as postgres://user:password@host:5432/name';
const PARTS = /^postgres(?:ql)?:\/\/([^/?]*@)?([^/?]*)([^?]*)\??(.*)$/is;
/** Parameters that are read here, and kept from the driver. */
const OWN_PARAMETER = /^(host|port|ssl|sslmode|sslrootcert|sslcert|sslkey|sslnegotiation)=/;
const SESSION_ATTRIBUTES: readonly string[] = ['any', 'read-write', 'primary', 'prefer-standby'];

function endpointsOf(
  authority: string,
  query: URLSearchParams,
  environment: Environment,
): { host: string; port: number }[] {
  const written = authority.split(',').map((entry) => {
    const [, host, port = ''] = /^(\[.*\]|[^:]*)(?::(\d*))?$/.exec(entry) ?? [];
    if (host === undefined) throw new Failure('usage', FORM);
    return { host: decodeURIComponent(host.replace(/^\[(.*)\]$/, '$1')), port };
  });
  const listOf = (part: 'host' | 'port', variable: string | undefined): string[] => {
    const inUrl = written.some((entry) => entry[part]) && written.map((entry) => entry[part]).join(',');
    return (query.get(part) || inUrl || variable || '').split(',');
  };
  const [hosts, ports] = [listOf('host', environment.PGHOST), listOf('port', environment.PGPORT)];
  if (ports.length !== 1 && ports.length !== hosts.length) {
    throw new Failure('usage', `the database has ${hosts.length} hosts but ${ports.length} ports`);
  }
  return hosts.map((host, index) => {
    const port = Number((ports[index] ?? ports[0]) || 5432);
    if (!Number.isInteger(port) || port < 1 || port > 65_535) throw new Failure('usage', FORM);
    return { host: host || 'localhost', port };
  });
}

function readAddress(url: string, environment: Environment): DatabaseAddress {
  const [, user = '', authority, path = '', search = ''] = PARTS.exec(url) ?? [];
  if (authority === undefined) throw new Failure('usage', FORM);
  // A password with a bare / ? or # ends early, and the rest of it would be shown as a host or a name.
  if (/#|:\/\/[^/?]*[/?].*@/s.test(url)) {
    throw new Failure('usage', `${FORM}; percent-encode any / ? # or @ inside its parts`);
  }
  // Of a parameter that is given twice, the last counts.
  const query = new URLSearchParams(Object.fromEntries(new URLSearchParams(search)));
  const attributes = query.get('target_session_attrs') || environment.PGTARGETSESSIONATTRS || 'any';
  if (!SESSION_ATTRIBUTES.includes(attributes)) {
    throw new Failure('usage', 'rulekeep needs the primary database; set target_session_attrs=read-write');
  }
  const protections = protectionsFor(query, environment);
  const hosts = endpointsOf(authority, query, environment).map(({ host, port }) => ({
    name: `${host.includes(':') ? `[${host}]` : host}:${port}`,
    host,
    port,
    // PostgreSQL has no TLS on a Unix socket.
    protections: host.startsWith('/') ? [NO_TLS] : protections,
  }));
  const others = search.split('&').filter((pair) => !OWN_PARAMETER.test(pair));
  const config = parseIntoClientConfig(`postgres://${user}localhost${path}?${others.join('&')}`);
  const { PGDATABASE, PGUSER, USER = '' } = environment;
  const database = config.database || PGDATABASE || config.user || PGUSER || USER;
  return {
    hosts,
    config,
    refusesReadOnly: attributes === 'read-write',
    description: printable(`postgres://${hosts.map(({ name }) => name).join(',')}/${database}`),
  };
}

/** No message quotes the URL. */
export function parseDatabaseAddress(url: string, environment: Environment): DatabaseAddress {
  try {
    return readAddress(url, environment);
  } catch (error) {
    throw error instanceof Failure ? error : new Failure('usage', FORM);
  }
}
