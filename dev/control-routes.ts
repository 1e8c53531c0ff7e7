// The HTTP routes under /dev, through which a page or a script steers the backend.

import { randomUUID } from 'node:crypto';
import type { HttpBindings } from '@hono/node-server';
import type { Context } from 'hono';
import { decodeText } from '../disk/user-text.js';
import { readerOf } from '../games/stored-games.js';
import { readSmallBody } from '../server/http/small-body.js';
import type { App, BackendParts, Extension } from '../server/parts.js';
import { Failure } from '../shared/failure.js';
import { isHex64 } from '../shared/hex.js';
import { parseJson } from '../shared/json.js';
import { MAX_REQUEST_BYTES } from '../shared/module/abi.js';
import { isRecord } from '../shared/nostr/event.js';
import { Kind } from '../shared/nostr/kinds.js';
import type { Dev } from './api.js';
import { checkControlAccess } from './control-guard.js';
import type { Fault } from './faults/shapes.js';
import type { GameDesk } from './game-desk.js';
import type { DevState } from './state.js';
import type { SwappableBackend } from './swappable-backend.js';

type Call = Context<{ Bindings: HttpBindings }>;
type Body = Record<string, unknown>;
/** What it returns is added to the state in the answer. */
type Action = (dev: Dev, body: Body) => unknown;

const MAX_BODY_BYTES = 64 * 1024;
const STATUSES = { usage: 400, failed: 422, unavailable: 503 } as const;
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
async function readText(http: HttpBindings, maxBytes: number): Promise<string> {
  const bytes = await readSmallBody(http, maxBytes);
  if (!bytes) throw new Failure('usage', `the body is over ${maxBytes} bytes`);
  return decodeText(bytes, 'the body');
}

async function readBody(http: HttpBindings): Promise<Body> {
  const body = parseJson((await readText(http, MAX_BODY_BYTES)).trim() || '{}');
  if (isRecord(body)) return body;
  throw new Failure('usage', 'the body must be a JSON object');
}

/** Gives what `work` does, or else its `Failure` as JSON. */
async function answer({ json }: Call, work: () => Promise<Response>): Promise<Response> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return json({ error: error.message }, STATUSES[error.kind], HEADERS);
  }
}

/** A game's view and a module's answers. Their code is loaded with the first question. */
function addDeskRoutes(dev: Dev, parts: BackendParts, app: App): () => Promise<void> {
  let loading: Promise<GameDesk> | undefined;
  const about =
    (kind: number, what: string, ask: (desk: GameDesk, id: string, call: Call) => Promise<string>) =>
    (call: Call): Promise<Response> =>
      answer(call, async () => {
        const id = call.req.param('id');
        if (!isHex64(id))
          throw new Failure('usage', `give the id of a ${what} as 64 lowercase hex characters`);
        if ((await readerOf(parts.stores).find(id))?.kind !== kind)
          return call.json({ error: `there is no ${what} (kind ${kind}) with the id ${id}` }, 404, HEADERS);
        loading ??= import('./game-desk.js').then(({ GameDesk }) => new GameDesk(parts, dev.clock));
        const text = await ask(await loading, id, call);
        return call.body(text, 200, { ...HEADERS, 'Content-Type': 'application/json' });
      });
  app.get(
    '/dev/games/:id',
    about(Kind.gameSession, 'Game Session', async (desk, id) => JSON.stringify(await desk.view(id))),
  );
  app.post(
    '/dev/rules/:id',
    about(Kind.ruleSystem, 'Rule System', async (desk, id, { env }) =>
      desk.call(id, await readText(env, MAX_REQUEST_BYTES)),
    ),
  );
  return async () => (await loading)?.close();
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

  async function act(call: Call): Promise<Response> {
    const { req, env, json } = call;
    const name = req.path.slice('/dev/'.length);
    const action = Object.hasOwn(ACTIONS, name) ? ACTIONS[name] : undefined;
    if (!action) {
      const error = `GET /dev/state, /dev/log or /dev/games/ID, or POST /dev/ and one of rules/ID, ${Object.keys(ACTIONS).join(', ')}`;
      return json({ error }, 404, HEADERS);
    }
    if (req.method !== 'POST')
      return json({ error: 'this takes a POST' }, 405, { ...HEADERS, Allow: 'POST' });
    return answer(call, async () => {
      const result = (await action(dev, await readBody(env))) as Body | undefined;
      return json({ ...result, ...state() }, 200, HEADERS);
    });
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
    const closeDesk = addDeskRoutes(dev, parts, app);
    app.all('/dev/*', act);
    return closeDesk;
  };
}
