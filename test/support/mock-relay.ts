import { matchFilter } from 'nostr-tools/filter';
import { onTestFinished } from 'vitest';
import { type WebSocket, WebSocketServer } from 'ws';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { blobRoutes, mockHttp } from './mock-http.js';

export interface MockRelayBehaviour {
  /** Kept unchecked, so forgeries can be served. */
  events?: NostrEvent[];
  /** No answer is longer, and nothing says so. */
  cap?: number;
  /** Sends the hints of NIP-67. */
  hints?: boolean;
  counts?: boolean;
  /** What is sent for a matching event, as from a damaged store whose index is sound. */
  serve?: (event: NostrEvent) => object[];
  limitation?: object;
  self?: string;
  role?: string;
  /** Sees each frame first; returning true takes it. */
  // biome-ignore lint/suspicious/noExplicitAny: a test reads frames as it pleases
  intercept?: (frame: any[], reply: (...frame: unknown[]) => true, socket: WebSocket) => unknown;
}

/** A naive relay and blob server on loopback. The returned object is its behaviour, and may be changed. */
export async function mockRelay(behaviour: MockRelayBehaviour = {}) {
  const blobs = new Map<string, Uint8Array>();
  const http = await mockHttp((request, response) =>
    request.url === '/'
      ? response.end(JSON.stringify({ limitation: relay.limitation, self: relay.self, role: relay.role }))
      : blobRoutes(blobs)(request, response),
  );
  const sockets = new WebSocketServer({ server: http.server });
  const relay = {
    ...behaviour,
    events: behaviour.events ?? [],
    blobs,
    sockets,
    requests: http.requests,
    url: `ws://127.0.0.1:${http.port}`,
    httpUrl: http.url,
    ofKind: (kind: number): NostrEvent[] => relay.events.filter((event) => event.kind === kind),
  };
  onTestFinished(() => {
    for (const socket of sockets.clients) socket.terminate();
  });
  sockets.on('connection', (socket) => {
    const reply = (...frame: unknown[]): true => {
      socket.send(JSON.stringify(frame));
      return true;
    };
    socket.on('error', () => {});
    socket.on('message', (data) => {
      const frame = JSON.parse(String(data));
      if (relay.intercept?.(frame, reply, socket) === true) return;
      const [type, subject, filter] = frame;
      if (type === 'EVENT') {
        if (!relay.events.some(({ id }) => id === subject.id)) relay.events.push(subject);
        return reply('OK', subject.id, true, '');
      }
      if (type === 'CLOSE') return;
      if (type !== 'REQ' && !(type === 'COUNT' && relay.counts)) return reply('NOTICE', 'unknown command');
      const matches = relay.events
        .filter((event) => matchFilter(filter, event) && event.created_at <= (filter.until ?? Infinity))
        .sort((a, b) => b.created_at - a.created_at || a.id.localeCompare(b.id));
      if (type === 'COUNT') return reply('COUNT', subject, { count: matches.length });
      const page = matches.slice(0, Math.min(filter.limit ?? Infinity, relay.cap ?? Infinity));
      for (const event of page.flatMap((one) => relay.serve?.(one) ?? [one])) reply('EVENT', subject, event);
      reply('EOSE', subject, ...(relay.hints ? [[page.length < matches.length ? 'more' : 'finish']] : []));
    });
  });
  return relay;
}
