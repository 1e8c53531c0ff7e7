import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { AwsClient } from 'aws4fetch';
import { onTestFinished, vi } from 'vitest';
import { parseS3Address } from '../../blossom/store/cluster/s3-address.js';
import type { NewEvent } from '../../relay/store/event-log.js';
import { PostgresDatabase } from '../../relay/store/postgres/database.js';
import { PostgresLog, type PostgresLogOptions } from '../../relay/store/postgres/log.js';
import type { Clock } from '../../shared/clock.js';
import { eventId, type NostrEvent } from '../../shared/nostr/event.js';
import { sha256 } from './events.js';

export const eventually = <T>(check: () => T | Promise<T>) =>
  vi.waitFor(check, { timeout: 45_000, interval: 50 });

/** Changes an object behind the product's back; undefined removes it. */
export async function tamperWithObject(bucket: string, key: string, bytes: Buffer | string | undefined) {
  const { baseUrl, prefix, credentials, region } = parseS3Address(bucket, {});
  const client = new AwsClient({ ...credentials, region, service: 's3' });
  const request = bytes === undefined ? { method: 'DELETE' } : { method: 'PUT', body: Buffer.from(bytes) };
  const response = await client.fetch(baseUrl + prefix + key, request);
  if (!response.ok) throw new Error(await response.text());
}

export async function openLog(url: string, options: PostgresLogOptions & { clock?: Clock } = {}) {
  const log = await PostgresLog.open(await PostgresDatabase.open(url, options.clock), options);
  onTestFinished(() => log.close());
  return log;
}

/** A store checks no signature, so this has none. */
export function entry(fields: Partial<NostrEvent> = {}): NewEvent {
  const body = { pubkey: sha256('author'), created_at: 10, kind: 1, tags: [], content: '', ...fields };
  const event = { id: eventId(body), ...body, sig: '0'.repeat(128) };
  return { event, json: JSON.stringify(event) };
}

export interface Link {
  client: Socket;
  server: Socket;
  isListener: boolean;
}

/** The network between a node and the test's database. `screen` sees what the node sends, and may hold it back. */
export async function proxyTo(databaseUrl: string) {
  const url = new URL(databaseUrl);
  const target = { host: url.hostname, port: Number(url.port) };
  const links = new Set<Link>();
  const proxy = { url: '', links, screen: (_link: Link, _chunk: Buffer): boolean => true };
  const listener = createServer({ noDelay: true }, (client) => {
    const link = { client, server: connect({ ...target, noDelay: true }), isListener: false };
    links.add(link);
    client.on('data', (chunk) => {
      link.isListener ||= chunk.includes('rulekeep listener');
      if (proxy.screen(link, chunk)) link.server.write(chunk);
    });
    link.server.pipe(client);
    for (const socket of [client, link.server]) {
      socket.on('error', () => {});
      socket.on('close', () => {
        links.delete(link);
        client.destroy();
        link.server.end().resume();
      });
    }
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    listener.close();
    for (const { client } of links) client.destroy();
  });
  url.port = String((listener.address() as AddressInfo).port);
  proxy.url = url.href;
  return proxy;
}
