// The HTTP routes under /dev, through which a page or a script steers the backend.

import { randomUUID } from 'node:crypto';
import type { HttpBindings } from '@hono/node-server';
import type { Context } from 'hono';
import { decodeText } from '../disk/user-text.js';
import { readSmallBody } from '../server/http/small-body.js';
import type { Extension } from '../server/parts.js';
import { Failure } from '../shared/failure.js';
import { parseJson } from '../shared/json.js';
import { isRecord } from '../shared/nostr/event.js';
import type { Dev } from './api.js';
import { checkControlAccess } from './control-guard.js';
import type { Fault } from './faults/shapes.js';
import type { DevState } from './state.js';
import type { SwappableBackend } from './swappable-backend.js';

type Body = Record<string, unknown>;
/** What it returns is added to the state in the answer. */
type Action = (dev: Dev, body: Body) => unknown;

const MAX_BODY_BYTES = 64 * 1024;
const HEADERS: Readonly<Record<string, string>> = {
  'Cache-Control': 'no-store',
  'X-Content-Type-Options': 'nosniff',
};

function member(body: Body, name: string): number {
  const value = body[name];
  if (typeof value === 'number' && Object.keys(body).length === 1) return value;
  throw new Failure('usage', `the body must be {"${name}": a number}`);
}

const ACTIONS: Readonly<Record<string, Action>> = {
  'clock/set': (dev, body) => dev.clock.set(member(body, 'time')),
  'clock/advance': (dev, body) => dev.clock.advance(member(body, 'seconds')),
  'clock/freeze': (dev) => dev.clock.freeze(),
  'clock/resume': (dev) => dev.clock.resume(),
  snapshot: async (dev) => ({ id: await dev.snapshot() }),
  revert: (dev, body) => dev.revert(member(body, 'id')),
  reset: (dev) => dev.reset(),
  disconnect: (dev) => dev.disconnect(),
  'faults/add': (dev, body) => ({ id: dev.faults.add(body as Fault) }),
  'faults/remove': (dev, body) => dev.faults.remove(member(body, 'id')),
  'faults/clear': (dev) => dev.faults.clear(),
  'opponent/script': (dev, body) => dev.scriptOpponent(body),
};

/** Any content type will do, so that `curl -d` needs no header. */
async function readBody(http: HttpBindings): Promise<Body> {
  const bytes = await readSmallBody(http, MAX_BODY_BYTES);
  if (!bytes) throw new Failure('usage', `the body is over ${MAX_BODY_BYTES} bytes`);
  const body = parseJson(decodeText(bytes, 'the body').trim() || '{}');
  if (isRecord(body)) return body;
  throw new Failure('usage', 'the body must be a JSON object');
}

/** What stays the same for the life of a backend, as JSON. */
export function describeDev(dev: Dev): Body {
  const { relayUrl, httpUrl, port, caFile, cacheDirectory, example, ruleSystems, opponent, matchmaker } = dev;
  const accounts = dev.accounts.map(({ pubkey, npub, nsec }) => ({ pubkey, npub, nsec }));
  return {
    relayUrl,
    httpUrl,
    port,
    caFile,
    cacheDirectory,
    accounts,
    example,
    ruleSystems,
    opponent,
    matchmaker,
  };
}

/** The routes under /dev. Only `startDev` adds them, so `serve` has none. */
export function controlRoutes(dev: Dev, backend: () => SwappableBackend): Extension {
  const run = randomUUID();
  const state = (): DevState => ({
    clock: { now: dev.clock.now(), isFrozen: dev.clock.isFrozen },
    faults: dev.faults.list(),
    snapshots: backend().snapshotIds,
    connections: backend().openConnections,
    keepsData: backend().keepsData,
  });

  async function act({ req, env, json }: Context<{ Bindings: HttpBindings }>): Promise<Response> {
    const name = req.path.slice('/dev/'.length);
    const action = Object.hasOwn(ACTIONS, name) ? ACTIONS[name] : undefined;
    if (!action) {
      const error = `GET /dev/state or /dev/log, or POST /dev/ and one of ${Object.keys(ACTIONS).join(', ')}`;
      return json({ error }, 404, HEADERS);
    }
    if (req.method !== 'POST')
      return json({ error: 'this takes a POST' }, 405, { ...HEADERS, Allow: 'POST' });
    try {
      const result = (await action(dev, await readBody(env))) as Body | undefined;
      return json({ ...result, ...state() }, 200, HEADERS);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return json({ error: error.message }, error.kind === 'usage' ? 400 : 503, HEADERS);
    }
  }

  return async (parts, app) => {
    app.use('/dev/*', async ({ env, json }, next) => {
      const error = checkControlAccess(env.incoming);
      return error === undefined ? next() : json({ error }, 403, { ...HEADERS, 'X-Reason': error });
    });
    app.on('GET', ['/dev', '/dev/'], async () => (await import('./page.js')).devPage(parts, dev));
    app.get('/dev/play', async () => (await import('./play-page.js')).devPlayPage(parts, dev));
    app.get('/dev/state', ({ json }) => json({ ...describeDev(dev), ...state() }, 200, HEADERS));
    app.get('/dev/log', ({ req, json }) => {
      const after = req.query('after') ?? '0';
      if (!/^\d+$/.test(after)) return json({ error: '"after" is the seq of an entry' }, 400, HEADERS);
      return json({ run, entries: dev.log(Number(after)), ...state() }, 200, HEADERS);
    });
    app.all('/dev/*', act);
    return undefined;
  };
}
