// Streams a game's events as JSON lines, however many they are and however slowly they are taken.

import { once } from 'node:events';
import type { HttpBindings } from '@hono/node-server';
import { alreadySent } from '../../blossom/http/replies.js';
import { messageOf } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { Visit } from './visit.js';

const CHUNK_LENGTH = 256 * 1024;

export function downloadHeaders(type: string): Record<string, string> {
  return { 'Content-Type': type, 'X-Content-Type-Options': 'nosniff', 'Cache-Control': 'no-store' };
}

/** A fault before the first chunk is thrown. After it, all that HTTP allows is to cut the response short. */
export async function sendJsonLines(
  visit: Visit,
  { incoming, outgoing }: HttpBindings,
  events: AsyncIterable<NostrEvent>,
): Promise<Response> {
  const { signal } = visit;
  const headers = downloadHeaders('application/jsonl');
  let chunk = '';
  const cut = (): void => {
    if (outgoing.headersSent) outgoing.destroy();
  };
  signal.addEventListener('abort', cut);
  try {
    for await (const event of events) {
      if (incoming.method === 'HEAD') break;
      chunk += `${JSON.stringify(event)}\n`;
      if (chunk.length < CHUNK_LENGTH) continue;
      if (!outgoing.headersSent) outgoing.writeHead(200, headers);
      const hasRoom = outgoing.write(chunk);
      chunk = '';
      if (!hasRoom) await once(outgoing, 'drain', { signal });
    }
    if (!outgoing.headersSent) return new Response(chunk, { headers });
    outgoing.end(chunk);
  } catch (error) {
    if (!outgoing.headersSent) throw error;
    if (!signal.aborted) visit.parts.logger('error', 'a download was cut short', { cause: messageOf(error) });
    cut();
  } finally {
    signal.removeEventListener('abort', cut);
  }
  return alreadySent();
}
