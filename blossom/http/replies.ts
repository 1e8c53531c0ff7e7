// The headers and bodies that all Blossom responses share.

import type { IncomingMessage, ServerResponse } from 'node:http';
import type { HttpBindings } from '@hono/node-server';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import type { BlobRecord } from '../store/blob-index.js';
import { extensionOf } from '../store/content-type.js';
import type { HttpRefusal } from './refusal.js';
import { discardBody } from './request-body.js';

export type HeaderValues = Readonly<Record<string, string>>;

/** BUD-01 wants CORS on every response. The other two keep a browser from running what we send. */
export const COMMON_HEADERS: HeaderValues = {
  'Access-Control-Allow-Origin': '*',
  'Access-Control-Expose-Headers': 'X-Reason, Content-Range, Accept-Ranges, ETag, Retry-After',
  'X-Content-Type-Options': 'nosniff',
  'Content-Security-Policy': "default-src 'none'; media-src 'self'; style-src 'unsafe-inline'; sandbox",
};

/** Tells Hono that the response went straight to the socket. It does not work for HEAD. */
export function alreadySent(): Response {
  // The adapter's stand-in for `Response` is written out blindly until its body has been looked at.
  void RESPONSE_ALREADY_SENT.body;
  return RESPONSE_ALREADY_SENT;
}

export function emptyReply(status: number, headers: HeaderValues = {}): Response {
  return new Response(null, { status, headers: { ...COMMON_HEADERS, ...headers } });
}

export function jsonReply(status: number, value: unknown): Response {
  const headers = { ...COMMON_HEADERS, 'Content-Type': 'application/json', 'Cache-Control': 'no-store' };
  return new Response(JSON.stringify(value), { status, headers });
}

export interface BlobDescriptor extends BlobRecord {
  url: string;
}

export function descriptorOf({ sha256, size, type, uploaded }: BlobRecord, origin: string): BlobDescriptor {
  return { url: `${origin}/${sha256}.${extensionOf(type)}`, sha256, size, type, uploaded };
}

function hasUnreadBody({ headers, readableEnded, destroyed }: IncomingMessage): boolean {
  const hasBody = headers['transfer-encoding'] !== undefined || Number(headers['content-length']) > 0;
  return hasBody && !readableEnded && !destroyed;
}

/** Closing on unread bytes resets the connection, which can wipe the answer out before the client reads it. */
function answerThenLinger(incoming: IncomingMessage, outgoing: ServerResponse, body: string): void {
  outgoing.write(body);
  void discardBody(incoming).then(() => outgoing.end());
}

export function refusalReply({ incoming, outgoing }: HttpBindings, refusal: HttpRefusal): Response {
  const reason = refusal.message.slice(0, 300).replace(/[^\x20-\x7e]/g, '?');
  const body = `${reason}\n`;
  const headers = {
    ...COMMON_HEADERS,
    ...refusal.headers,
    'X-Reason': reason,
    'Cache-Control': 'no-store',
    'Content-Type': 'text/plain; charset=utf-8',
    'Content-Length': String(body.length),
  };
  if (incoming.method === 'HEAD' || !hasUnreadBody(incoming)) {
    return new Response(body, { status: refusal.status, headers });
  }
  answerThenLinger(incoming, outgoing.writeHead(refusal.status, { ...headers, Connection: 'close' }), body);
  return alreadySent();
}
