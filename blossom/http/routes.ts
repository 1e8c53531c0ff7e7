// Leads each Blossom path and method to its handler.

import type { HttpBindings } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { Downloads } from './downloads.js';
import { listBlobs } from './listing.js';
import { HttpRefusal, refusalFor } from './refusal.js';
import { descriptorOf, emptyReply, type HeaderValues, jsonReply, refusalReply } from './replies.js';
import type { BlossomSettings } from './settings.js';
import { Uploads } from './uploads.js';

export type { BlossomSettings } from './settings.js';

type Env = { Bindings: HttpBindings };

export const BLOB_PATH: RegExp = /^\/([0-9a-f]{64})(?:\.[^/]*)?$/i;
/** What was probably meant as a digest. */
const DIGEST_LIKE_PATH = /^\/(?:[0-9a-f]{8,}|\w{64})(?:\.[^/]*)?$/i;

const PREFLIGHT_HEADERS: HeaderValues = {
  // The wildcard does not cover Authorization.
  'Access-Control-Allow-Headers': 'Authorization, *',
  'Access-Control-Allow-Methods': 'GET, HEAD, PUT, DELETE',
  'Access-Control-Max-Age': '86400',
};

function onlyAllows(methods: string): HttpRefusal {
  return new HttpRefusal(405, `this path takes only ${methods}`, { Allow: `${methods}, OPTIONS` });
}

/**
 * The Blossom routes. They answer every path, so mount them last. Some responses are written straight to the
 * socket, so middleware in front of them cannot add headers.
 */
export function blossomRoutes(settings: BlossomSettings): Hono<Env> {
  const downloads = new Downloads(settings);
  const uploads = new Uploads(settings);

  async function list({ req, env }: Context<Env>): Promise<Response> {
    const records = await listBlobs(settings, req.path.slice('/list/'.length).toLowerCase(), req.query());
    const origin = settings.publicUrl(env.incoming);
    return jsonReply(
      200,
      records.map((record) => descriptorOf(record, origin)),
    );
  }

  // One handler for all: Hono runs a lone match without its middleware chain, and would route HEAD as GET.
  function route(context: Context<Env>): Response | Promise<Response> {
    const { env, req } = context;
    const { method } = env.incoming;
    const isRead = method === 'GET' || method === 'HEAD';
    if (method === 'OPTIONS') return emptyReply(204, PREFLIGHT_HEADERS);
    const sha256 = BLOB_PATH.exec(req.path)?.[1];
    if (sha256 !== undefined) {
      if (isRead) return downloads.serve(env, sha256.toLowerCase());
      if (method !== 'DELETE') throw onlyAllows('GET, HEAD');
      throw new HttpRefusal(
        403,
        'this store is append-only: games depend on its blobs, so nobody can delete one',
      );
    }
    if (req.path === '/upload') {
      if (method === 'PUT') return uploads.upload(env);
      if (method === 'HEAD') return uploads.preflight(env);
      throw onlyAllows('PUT, HEAD');
    }
    if (req.path === '/mirror' && settings.fetchUrl) {
      if (method === 'PUT') return uploads.mirror(env, settings.fetchUrl);
      throw onlyAllows('PUT');
    }
    if (req.path.startsWith('/list/')) {
      if (isRead) return list(context);
      throw onlyAllows('GET, HEAD');
    }
    if (DIGEST_LIKE_PATH.test(req.path)) throw new HttpRefusal(400, 'a SHA-256 is 64 hex characters');
    throw new HttpRefusal(404, 'there is nothing at this path');
  }

  return new Hono<Env>().all('*', (context) => {
    const refuse = (error: unknown): Response => {
      const refusal = refusalFor(error, settings.logger);
      settings.onRefusal?.(context.env.incoming, refusal);
      return refusalReply(context.env, refusal);
    };
    try {
      const response = route(context);
      return response instanceof Promise ? response.catch(refuse) : response;
    } catch (error) {
      return refuse(error);
    }
  });
}
