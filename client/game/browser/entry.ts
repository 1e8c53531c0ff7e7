// `rulekeep/client` in a browser: one file with its worker inside, so that no bundler has to find a second.

import type { WorkerReply } from '../../../shared/module/messages.js';
import type { KernelWorker } from '../../../shared/module/worker.js';
import type { Connection, ConnectionOptions } from '../../network/connection/api.js';
import { RelayConnection } from '../../network/connection/connection.js';
import type { Client, ClientOptions } from '../api.js';
import { createClientOn } from '../client.js';
import type { Platform } from '../platform.js';
import { browserPlatform } from './platform.js';

export * from '../exports.js';

/** The bundle of worker.ts, from the build. */
declare const WORKER_SOURCE: string;

function spawn(onReply: (reply: WorkerReply) => void): KernelWorker {
  const url = URL.createObjectURL(new Blob([WORKER_SOURCE], { type: 'text/javascript' }));
  const worker = new Worker(url);
  worker.onmessage = ({ data }) => onReply(data);
  worker.onerror = (event) => {
    event.preventDefault();
    onReply({ noAnswer: 'its worker failed; a security policy must allow workers from blob:' });
  };
  return {
    postMessage: (request) => worker.postMessage(request),
    terminate: () => {
      worker.terminate();
      URL.revokeObjectURL(url);
    },
  };
}

const PLATFORM: Platform = browserPlatform({ spawn });

export function createClient(options: ClientOptions): Promise<Client> {
  return createClientOn(PLATFORM, options);
}

export function connect(options: ConnectionOptions): Promise<Connection> {
  return RelayConnection.open(options, PLATFORM);
}
