// Reads a database URL. The driver does most of that, but knows only one host, and one way to reach it.

import pg from 'pg';
import { parseIntoClientConfig } from 'pg-connection-string';
import { Failure } from '../../../shared/failure.js';
import { printable } from '../../../shared/printable.js';
import { NO_TLS, type Protection, protectionsFor } from './protection.js';

export interface DatabaseHost {
  /** `host:port` */
  name: string;
  config: pg.ClientConfig;
  /** To be tried in this order. */
  protections: readonly Protection[];
}

export interface DatabaseAddress {
  hosts: readonly DatabaseHost[];
  refusesReadOnly: boolean;
  /** Holds no secret. */
  description: string;
}

const FORM = 'the database must be a URL such as postgres://user:password@host:5432/name';
const PARTS = /^postgres(?:ql)?:\/\/([^/?]*@)?([^/?]*)\/?([^?]*)\??(.*)$/is;
/** These are kept from the driver, which has its own meaning for each `sslmode`. */
const TLS_PARAMETER = /^ssl(mode|rootcert|cert|key)?=/;
const SESSION_ATTRIBUTES: readonly string[] = ['any', 'read-write', 'primary', 'prefer-standby'];

function readAddress(url: string): DatabaseAddress {
  const [, user = '', authority, path = '', search = ''] = PARTS.exec(url) ?? [];
  if (authority === undefined) throw new Failure('usage', FORM);
  // A password with a bare / ? or # ends early, and the rest of it would be shown as a host or a name.
  if (/#|:\/\/[^/?]*[/?].*@/s.test(url)) {
    throw new Failure('usage', `${FORM}; percent-encode any / ? # or @ inside its parts`);
  }
  // Of a parameter that is given twice, the last counts.
  const query = Object.fromEntries(new URLSearchParams(search));
  const attributes = query.target_session_attrs || 'any';
  if (!SESSION_ATTRIBUTES.includes(attributes)) {
    throw new Failure('usage', 'rulekeep needs the primary database; set target_session_attrs=read-write');
  }
  const protections = protectionsFor(query, process.env);
  const others = search.split('&').filter((pair) => !TLS_PARAMETER.test(pair));
  const hosts = authority.split(',').map((entry) => {
    const config = parseIntoClientConfig(`postgres://${user}${entry}/${path}?${others.join('&')}`);
    // A client that never connects tells what the environment and the defaults make of it.
    const { host, port, database } = new pg.Client({ ...config, ssl: true });
    const name = `${host.includes(':') ? `[${host}]` : host}:${port}`;
    // PostgreSQL has no TLS on a Unix socket.
    return { name, database, config, protections: host.startsWith('/') ? [NO_TLS] : protections };
  });
  return {
    hosts,
    refusesReadOnly: attributes === 'read-write',
    description: printable(
      `postgres://${hosts.map(({ name }) => name).join(',')}/${hosts[0]?.database ?? ''}`,
    ),
  };
}

/** No message quotes the URL. */
export function parseDatabaseAddress(url: string): DatabaseAddress {
  try {
    return readAddress(url);
  } catch (error) {
    throw error instanceof Failure ? error : new Failure('usage', FORM);
  }
}
