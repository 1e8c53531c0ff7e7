// `rulekeep/client` in Node. Its types are also those of the browser's build.

import type { Connection, ConnectionOptions } from '../network/connection/api.js';
import { RelayConnection } from '../network/connection/connection.js';
import type { Client, ClientOptions } from './api.js';
import { createClientOn } from './client.js';
import { nodePlatform } from './node-platform.js';

export * from './exports.js';

/** A client that plays or watches games on one relay. */
export function createClient(options: ClientOptions): Promise<Client> {
  return createClientOn(nodePlatform(options?.cacheDirectory), options);
}

/** A connection alone, for events of any kind. */
export function connect(options: ConnectionOptions): Promise<Connection> {
  return RelayConnection.open(options, nodePlatform());
}
