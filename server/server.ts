// Starts a relay and a blob store on one port, and stops them again.

import { Failure } from '../shared/failure.js';
import { type Backend, openBackend } from './backend.js';
import { PortListener } from './http/listener.js';
import { OwnUrls } from './http/own-urls.js';
import { DEFAULT_HOST, DEFAULT_PORT, type ServerOptions } from './options.js';
import { catalogue } from './pages/catalogue.js';
import type { BackendOptions, Extension } from './parts.js';

export interface Server {
  /** Where the server listens, for a client on this machine. */
  readonly relayUrl: string;
  readonly httpUrl: string;
  readonly port: number;
  /** Answers what was already taken, then closes the port and the stores. */
  close(): Promise<void>;
}

export interface AssembledServer extends Server {
  readonly backend: Backend;
}

/** A game names its relay by the proxy's address, and the relay signs only for the addresses that it knows as its own. */
export const demandPublicUrl: Extension = async ({ options, urls, stores }) => {
  if (
    !options.trustProxy?.length ||
    urls.public ||
    options.only === 'blossom' ||
    stores.log.role !== 'timing'
  )
    return undefined;
  throw new Failure(
    'usage',
    '--trust-proxy needs --public-url, the address that clients use: without it, no game that is played through the proxy gets a receipt',
  );
};

export async function assembleServer(options: BackendOptions): Promise<AssembledServer> {
  const listener = await PortListener.open({
    host: options.host ?? DEFAULT_HOST,
    port: options.port ?? DEFAULT_PORT,
  });
  try {
    const urls = new OwnUrls(listener.endpoint, options.publicUrl);
    const extensions = [...(options.extensions ?? []), catalogue];
    const backend = await openBackend({ ...options, extensions }, urls);
    listener.serve(backend);
    let closing: Promise<void> | undefined;
    const close = (): Promise<void> => {
      closing ??= Promise.all([listener.close(), backend.drain()]).then(backend.close);
      return closing;
    };
    const { relay: relayUrl, http: httpUrl } = urls.local;
    return { relayUrl, httpUrl, port: listener.endpoint.port, backend, close };
  } catch (error) {
    await listener.close();
    throw error;
  }
}

/** Starts a relay and a blob store on one port. */
export async function startServer(options: ServerOptions): Promise<Server> {
  const { relayUrl, httpUrl, port, close } = await assembleServer({
    ...options,
    extensions: [demandPublicUrl],
  });
  return { relayUrl, httpUrl, port, close };
}
