import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { onTestFinished } from 'vitest';
import { EXAMPLE_GAME, readExampleModule } from '../../../client/rules/example-game.js';
import { NO_QUOTA } from '../../../relay/store/event-log.js';
import type { BackendOptions } from '../../../server/parts.js';
import type { EventTemplate, NostrEvent } from '../../../shared/nostr/event.js';
import { account, ruleSystem, ruleSystemTags, sha256 } from '../../support/events.js';
import { testServer } from '../../support/server.js';

export const PUBLISHER = account('publisher');

/** A real server, with ways to fill its stores directly and to read its pages. */
export async function catalogueServer(options: Partial<BackendOptions> = {}) {
  const server = await testServer(options);
  const { stores, moderation } = server.backend;
  const keep = async (events: NostrEvent[]) => {
    const batch = events.map((event) => ({ event, json: JSON.stringify(event) }));
    await stores.log.append(batch, NO_QUOTA);
  };
  /** Stores a module, and a Rule System that names it. */
  const publish = async (
    bytes: Uint8Array,
    game: string,
    more: Partial<EventTemplate> & { abi?: string } = {},
  ) => {
    await stores.blobs.put(Readable.from([bytes]));
    const tags = [...ruleSystemTags(sha256(bytes), game, more.abi), ...(more.tags ?? [])];
    const event = ruleSystem(PUBLISHER, { ...more, tags });
    await keep([event]);
    return event;
  };
  const moderate = (change: object, value: string) =>
    moderation.lists.apply({ admin: 'test', method: 'test', reason: '', value, ...change }, Date.now());
  return {
    ...server,
    keep,
    publish,
    publishExample: async (content = 'Noughts and crosses') =>
      publish(await readExampleModule(), EXAMPLE_GAME, { content }),
    withhold: (list: 'event' | 'blob', value: string) => moderate({ addTo: list }, value),
    release: (list: 'event' | 'blob', value: string) => moderate({ removeFrom: [list] }, value),
    get: async (path: string, init?: RequestInit) => {
      const response = await fetch(server.httpUrl + path, { redirect: 'manual', ...init });
      const body = await response.text();
      return { status: response.status, headers: response.headers, body, text: textOf(body) };
    },
  };
}

const ENTITIES: Record<string, string> = { lt: '<', gt: '>', quot: '"', '#39': "'", amp: '&' };
const decode = (markup: string) =>
  markup.replace(/&(lt|gt|quot|#39|amp);/g, (_, name) => ENTITIES[name] ?? '');

export const textOf = (markup: string) => decode(markup.replace(/<[^>]*>/g, '').replace(/\s+/g, ' '));

/** The ids of the Rule Systems or games that a page links to, in order. */
export const listedIds = (body: string, kind = 'rules') =>
  [...body.matchAll(new RegExp(`href="/${kind}/([0-9a-f]{64})"`, 'g'))].map((match) => match[1]);

export const nextPath = (body: string) => decode(/rel="next" href="([^"]+)"/.exec(body)?.[1] ?? '');

export const commandsIn = (body: string) =>
  [...body.matchAll(/<div class="command">(.*?)<\/div>/g)].map((match) => textOf(match[1] ?? ''));

/** Rule Systems without work or a signature, which only the store's own door lets in. */
export const junk = (amount: number, edit: (index: number) => Partial<NostrEvent> = () => ({})) =>
  Array.from({ length: amount }, (_, index) => ({
    id: sha256(`junk ${index}`),
    pubkey: sha256(`junk key ${index}`),
    sig: '0'.repeat(128),
    kind: 3417,
    created_at: 1_900_000_000,
    tags: [...ruleSystemTags(sha256('junk'), `junk${index % 50}`), ['nonce', '0', '0']],
    content: `Junk ${index}`,
    ...edit(index),
  }));

/** Stands in front of a server and passes its answers on, except where `lie` gives other bytes. */
export async function lyingServer(
  origin: string,
  lie: (path: string, body: Buffer) => string | Uint8Array | undefined,
) {
  const server = createServer(async (request, response) => {
    const truth = await fetch(origin + request.url, { headers: { 'Accept-Encoding': 'identity' } });
    const body = Buffer.from(await truth.arrayBuffer());
    for (const name of ['Content-Type', 'Content-Security-Policy']) {
      response.setHeader(name, truth.headers.get(name) ?? '');
    }
    response.writeHead(truth.status).end(lie(request.url ?? '', body) ?? body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
