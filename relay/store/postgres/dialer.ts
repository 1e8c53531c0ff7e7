// Finds the host of a database that takes writes, and the way in which it can be reached.

import { Socket } from 'node:net';
import pg from 'pg';
import { messageOf } from '../../../shared/failure.js';
import type { Logger } from '../../../shared/logger.js';
import type { DatabaseAddress, DatabaseHost } from './address.js';
import type { Protection } from './protection.js';

/** PostgreSQL's code when pg_hba.conf lets nobody in this way, with TLS or without. */
const NOT_AUTHORISED = '28000';

/** Whether another `Protection` might get through where this error came. */
export function isAboutTls(error: unknown): boolean {
  return error instanceof pg.DatabaseError
    ? error.code === NOT_AUTHORISED
    : /SSL|certificate/.test(messageOf(error));
}

/** All of a node's connections go to the host, and by the way, that `dial` found last. */
export class Dialer {
  private route: { host: DatabaseHost; protection: Protection } | undefined;
  private readonly sockets: Map<Socket, DatabaseHost> = new Map();
  /** Whoever spoils the certificate of such a host later must not get a lesser connection for it. */
  private readonly verified: Set<DatabaseHost> = new Set();
  private isClosed: boolean = false;

  constructor(
    private readonly address: DatabaseAddress,
    private readonly logger: Logger,
  ) {}

  /** The driver's settings for one more connection. */
  config(): pg.ClientConfig {
    if (!this.route) throw new Error('the database has not been reached');
    return this.configFor(this.route.host, this.route.protection);
  }

  /** Tries the host in use, then the others in order. Throws an `AggregateError` of all that went wrong. */
  async dial(settings: pg.ClientConfig): Promise<pg.Client> {
    const { hosts } = this.address;
    const errors: unknown[] = [];
    const causes = new Set<string>();
    for (const host of new Set(this.route ? [this.route.host, ...hosts] : hosts)) {
      for (const protection of host.protections) {
        if (this.isClosed || (this.verified.has(host) && !protection.isVerified)) continue;
        const client = new pg.Client({ ...this.configFor(host, protection), ...settings });
        try {
          await client.on('error', () => {}).connect();
          await this.requireWrites(client);
          this.settleOn(host, protection, errors.at(-1));
          return client;
        } catch (error) {
          client.end().catch(() => {});
          errors.push(error);
          causes.add(`${hosts.length > 1 ? `${host.name}: ` : ''}${messageOf(error)}`);
          if (!isAboutTls(error)) break;
        }
      }
    }
    throw new AggregateError(errors, [...causes].join('; ') || 'the database is closed');
  }

  /** A server that does not answer the goodbye would keep the process alive. */
  close(): void {
    this.isClosed = true;
    for (const socket of this.sockets.keys()) socket.destroy();
  }

  private configFor(host: DatabaseHost, protection: Protection): pg.ClientConfig {
    return {
      application_name: 'rulekeep',
      keepAlive: true,
      ...host.config,
      ssl: protection.ssl,
      stream: (): Socket => {
        const socket = new Socket();
        this.sockets.set(socket, host);
        return socket.once('close', () => this.sockets.delete(socket));
      },
    };
  }

  private async requireWrites(client: pg.Client): Promise<void> {
    const { rows } = await client.query(
      "SELECT pg_is_in_recovery() AS standby, current_setting('transaction_read_only')::bool AS frozen",
    );
    if (rows[0].standby) throw new Error('it is a standby');
    if (rows[0].frozen && this.address.refusesReadOnly) throw new Error('it is read-only');
  }

  private settleOn(host: DatabaseHost, protection: Protection, lastError: unknown): void {
    const before = this.route;
    this.route = { host, protection };
    if (protection.isVerified) this.verified.add(host);
    if (before && before.host !== host) {
      this.logger('warn', 'the database has moved', { from: before.host.name, to: host.name });
      // Two primaries would each get a part of this node's writes.
      for (const [socket, peer] of this.sockets) if (peer !== host) socket.destroy();
    }
    if (protection.warning && (before?.host !== host || before.protection !== protection)) {
      const advice = 'sslmode=verify-full refuses such a connection';
      this.logger('warn', protection.warning, { host: host.name, cause: messageOf(lastError), advice });
    }
  }
}
