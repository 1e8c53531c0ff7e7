// Takes an administrator's NIP-86 calls over HTTP, and checks their tokens.

import { hash } from 'node:crypto';
import type { HttpBindings } from '@hono/node-server';
import { unixSeconds } from '../../shared/clock.js';
import { Failure } from '../../shared/failure.js';
import { parseJson } from '../../shared/json.js';
import { isRecord, type NostrEvent, tagValue } from '../../shared/nostr/event.js';
import { decodeToken } from '../../shared/nostr/http-token.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { checkAuthenticity } from '../../shared/nostr/signature.js';
import { ROOT_CORS } from '../http/root-routes.js';
import { readSmallBody } from '../http/small-body.js';
import type { App, BackendParts } from '../parts.js';
import { callMethod } from './management-methods.js';

export const MANAGEMENT_TYPE = 'application/nostr+json+rpc';
const MAX_BODY_BYTES = 16 * 1024;
const MAX_SKEW_SECONDS = 60;

function reply(status: number, answer: { result: unknown } | { error: string }): Response {
  const challenge: Record<string, string> = status === 401 ? { 'WWW-Authenticate': 'Nostr' } : {};
  const headers = { ...ROOT_CORS, ...challenge, 'Content-Type': 'application/json' };
  return new Response(JSON.stringify({ result: null, ...answer }), { status, headers });
}

/** NIP-98, all but the payload, so that a stranger's body is never read. */
async function faultOf(token: NostrEvent, parts: BackendParts, address: string): Promise<string | undefined> {
  if (token.kind !== Kind.httpAuth) return `the token must be kind ${Kind.httpAuth}`;
  if (Math.abs(token.created_at - unixSeconds(parts.clock)) > MAX_SKEW_SECONDS) {
    return `the token must be signed within ${MAX_SKEW_SECONDS} seconds of now; check your clock`;
  }
  if (!parts.urls.isOwn(tagValue(token, 'u') ?? ''))
    return "the token's u tag is not this relay's --public-url";
  if (tagValue(token, 'method')?.toUpperCase() !== 'POST') return "the token's method tag must be POST";
  if (!parts.moderation.admins.has(token.pubkey)) return 'this key is not named by --admin';
  return (await checkAuthenticity(token, () => parts.signatures.check(token, { address })))?.reason;
}

function parseCall(body: Uint8Array): { method: string; params: unknown[] } | undefined {
  const call = parseJson(new TextDecoder().decode(body));
  if (!isRecord(call) || typeof call.method !== 'string') return undefined;
  const params = call.params ?? [];
  return Array.isArray(params) ? { method: call.method, params } : undefined;
}

async function manage(parts: BackendParts, env: HttpBindings): Promise<Response> {
  const { headers } = env.incoming;
  if (headers['content-type']?.split(';')[0]?.trim().toLowerCase() !== MANAGEMENT_TYPE) {
    return reply(415, { error: `a management call has the Content-Type ${MANAGEMENT_TYPE}` });
  }
  const token = decodeToken(headers.authorization, Kind.httpAuth);
  if (token instanceof Refusal) return reply(401, { error: token.reason });
  const fault = await faultOf(token, parts, parts.addressOf(env.incoming));
  if (fault !== undefined) return reply(401, { error: fault });
  const body = await readSmallBody(env, MAX_BODY_BYTES);
  if (!body) return reply(413, { error: `a call takes at most ${MAX_BODY_BYTES} bytes` });
  if (tagValue(token, 'payload')?.toLowerCase() !== hash('sha256', body)) {
    return reply(401, { error: "the token's payload tag must be the SHA-256 of the body" });
  }
  const call = parseCall(body);
  if (!call) return reply(400, { error: 'a call is a JSON object with a method and a list of params' });
  try {
    return reply(200, {
      result: await callMethod(parts, { ...call, admin: token.pubkey, nowMs: parts.clock() }),
    });
  } catch (error) {
    if (error instanceof Failure && error.kind === 'usage') return reply(200, { error: error.message });
    throw error;
  }
}

/** NIP-86. */
export function addManagementRoute(parts: BackendParts, app: App): void {
  app.post('/', ({ env }) => manage(parts, env));
}
