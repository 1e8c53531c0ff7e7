// A seeded search for the combination of stored events, subscriptions and frames that holds the main thread longest.
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { type Account, account, now, sign } from '../../../test/support/events.js';
import type { RelayPeer } from '../../../test/support/relay-peer.js';
import { frame } from '../../speed/wire.js';
import { connectPeer } from '../peers.js';
import type { Server } from '../processes.js';
import { MIB, type Trial, times, until } from '../trial.js';
import { frames, openWebSockets, strangerAt } from './bad-client.js';
import { startPlayer } from './player.js';
import { BODIES, FILTERS, JUNK, KINDS } from './shapes.js';
import { watchedServer } from './watched-server.js';

/** The aim is about 50 ms. A turn of the event loop can also hold a few short slices of other work. */
const MAX_HOLD_MS = 75;
const MAX_REQUEST_BYTES_PER_SOCKET: number = 2 * MIB;

interface Scene {
  author: Account;
  writer: RelayPeer;
  sockets: Socket[];
  stored: NostrEvent[];
  filters: object[];
  junk: string;
  /** More events like the stored ones. */
  more(): NostrEvent[];
}

const sendAll = ({ sockets }: Scene, bytes: Buffer): void => {
  for (const socket of sockets) socket.write(bytes);
};
const publish = ({ writer }: Scene, events: NostrEvent[]): Promise<unknown> =>
  Promise.all(events.map((event) => writer.publish(event)));

const ACTIONS: Readonly<Record<string, (scene: Scene) => unknown>> = {
  publish: (scene) => publish(scene, scene.more()),
  delete: (scene) =>
    publish(scene, [
      sign(scene.author, { kind: Kind.deletion, tags: scene.stored.map(({ id }) => ['e', id]) }),
    ]),
  vanish: (scene) =>
    publish(scene, [sign(scene.author, { kind: Kind.vanish, tags: [['relay', 'ALL_RELAYS']] })]),
  'log in': (scene) =>
    sendAll(
      scene,
      frames(2, () => ['AUTH', { ...scene.stored[0], kind: Kind.relayAuth }]),
    ),
  query: (scene) =>
    sendAll(
      scene,
      frames(4, (n) => ['REQ', `query ${n}`, ...scene.filters]),
    ),
  count: (scene) =>
    sendAll(
      scene,
      frames(4, (n) => ['COUNT', `${n}`, ...scene.filters]),
    ),
  reconcile: (scene) =>
    sendAll(
      scene,
      frames(4, (n) => ['NEG-OPEN', `${n}`, scene.filters[0], '6100000200']),
    ),
  unsubscribe: (scene) =>
    sendAll(
      scene,
      frames(250, (n) => ['CLOSE', `${n}`]),
    ),
  junk: (scene) => sendAll(scene, frame(scene.junk)),
};

const CHOICES = {
  body: Object.keys(BODIES),
  kind: KINDS,
  events: [2, 8],
  filters: Object.keys(FILTERS),
  subscriptions: [1, 250],
  sockets: [1, 8],
  addresses: [1, 3],
  action: Object.keys(ACTIONS),
  junk: Object.keys(JUNK),
} as const;

type Combination = { [Name in keyof typeof CHOICES]: (typeof CHOICES)[Name][number] };

function describe(one: Combination): string {
  const readers = `${one.addresses} × ${one.sockets} × ${one.subscriptions} subscriptions to ${one.filters}`;
  return `${one.action === 'junk' ? one.junk : one.action}, with ${one.events} of kind ${one.kind} (${one.body}) and ${readers}`;
}

/** A moment, or less if the server has nothing more to do. */
async function letItWork(trial: Trial, server: Server): Promise<void> {
  for (let round = 0; round < trial.size(8, 1); round++) {
    const before = server.cpuSeconds();
    await sleep(100);
    if (server.cpuSeconds() - before < 0.03) return;
  }
}

async function perform(trial: Trial, server: Server, one: Combination, round: number): Promise<void> {
  const from = (index: number): string => strangerAt((round * 3 + index) % 250);
  const author = account(`stranger ${round}`);
  let createdAt = now() - 100;
  const more = (): NostrEvent[] =>
    times(one.events, () => sign(author, { ...BODIES[one.body], kind: one.kind, created_at: createdAt++ }));
  const handles = server.handles();
  const writer = await connectPeer(server.port, from(0));
  const groups = await Promise.all(
    times(one.addresses, (n) => openWebSockets(trial, server, one.sockets, from(n))),
  );
  const sockets = groups.flat().map((socket) => socket.resume());
  const filters = FILTERS[one.filters] as object[];
  const scene = { author, writer, sockets, stored: more(), filters, junk: JUNK[one.junk] as string, more };

  const live = filters.map((filter) => ({ ...filter, limit: 0 }));
  const room = Math.floor(MAX_REQUEST_BYTES_PER_SOCKET / JSON.stringify(live).length);
  sendAll(
    scene,
    frames(Math.min(one.subscriptions, room), (n) => ['REQ', `${n}`, ...live]),
  );
  await letItWork(trial, server);
  await publish(scene, scene.stored);
  await ACTIONS[one.action]?.(scene);
  await letItWork(trial, server);
  writer.close();
  for (const socket of sockets) socket.resetAndDestroy();
  await until('the sockets are closed', () => server.handles() < handles + 15);
  await letItWork(trial, server);
}

/** Tries combinations at random, and then changes the slowest one choice at a time. All share one server and its store. */
export async function slowestFrame(trial: Trial): Promise<void> {
  const { server, peakMib, takeLongestHoldMs } = await watchedServer(trial);
  const stopPlayer = await startPlayer(trial, { port: server.port });
  const { random } = trial;
  const names = Object.keys(CHOICES) as (keyof Combination)[];
  const choose = (name: keyof Combination): [string, unknown] => [name, random.pick<unknown>(CHOICES[name])];
  const [atRandom, rounds] = [trial.size(80, 3), trial.size(120, 4)];
  const tried: { one: Combination; heldMs: number }[] = [];
  for (let round = 0; round < rounds; round++) {
    const changed = round < atRandom ? names : [random.pick(names)];
    const one = { ...tried[0]?.one, ...Object.fromEntries(changed.map(choose)) } as Combination;
    takeLongestHoldMs();
    await perform(trial, server, one, round);
    tried.push({ one, heldMs: takeLongestHoldMs() });
    tried.sort((a, b) => b.heldMs - a.heldMs);
  }
  const player = await stopPlayer();
  await server.expectCleanStop(trial);
  for (const { one, heldMs } of tried.slice(0, 5)) {
    trial.report(`held ${heldMs} ms: ${describe(one)}`);
    trial.expect(trial.isShort || heldMs <= MAX_HOLD_MS, `the main thread was held for ${heldMs} ms`);
  }
  const median = tried[tried.length >> 1]?.heldMs;
  trial.report(`${rounds} combinations, median hold ${median} ms; peak ${peakMib()} MiB; ${player}`);
}
