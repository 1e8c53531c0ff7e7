// `serve --workers`, through real processes.

import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect as dial } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Note, readNote } from '../../../relay/store/notes.js';
import { MAX_PLIES_PER_STEP } from '../../../relay/store/room.js';
import {
  ask,
  expectToCover,
  gameAt,
  gapsIn,
  RECEIPT,
  RELAY,
  selfOf,
  timer,
} from '../../relay/receipts/support.js';
import { unpackDirectory } from '../../released/stores/packed-directory.js';
import { newPath } from '../../storage/support.js';
import { eventually } from '../../support/cluster.js';
import { rulekeep, serveCommand, startCommand } from '../../support/command.js';
import { account, now, ruleSystem, sha256, sign } from '../../support/events.js';
import { listening } from '../../support/program.js';
import { testServer } from '../../support/server.js';
import { describeWithServices, newDatabase } from '../../support/services.js';
import { connect } from '../../support/socket.js';
import { putBlob } from '../../support/tokens.js';

const TIMERS = new URL('timers.mjs', import.meta.url).href;
const [alice, admin] = [account('alice'), account('admin')];
const hexOf = (key: Uint8Array) => Buffer.from(key).toString('hex');

async function twoWorkers(flags: string[], timers?: 'none' | 'short') {
  const env = timers && { NODE_OPTIONS: `--import=${TIMERS}`, TIMERS: timers };
  const common = ['--workers', '2', '--public-url', RELAY, '--min-pow', '0', '--ping-seconds', '600'];
  const running = startCommand(['serve', '--port', '0', ...common, ...flags], { env });
  // A mirror's log may name its source before the banner comes.
  await running.waitFor(/is listening\n.*\n/);
  const server = await listening(running);
  /** Waits until this worker has started so many times. */
  const pidOf = (worker: number, life = 1) =>
    eventually(() => {
      const starts = [
        ...server.output.stderr.matchAll(new RegExp(`started worker=${worker} pid=(\\d+)`, 'g')),
      ];
      expect(starts.length).toBeGreaterThanOrEqual(life);
      return Number(starts[life - 1][1]);
    });
  const page = async (path: string) => (await fetch(server.httpUrl + path)).text();
  const metrics = async () =>
    Object.fromEntries(
      [...(await page('/metrics')).matchAll(/^(?:rulekeep_)?([^#\s]+) (\S+)$/gm)].map(([, name, value]) => [
        name,
        Number(value),
      ]),
    );
  // The first connection goes to worker 1, and the second to worker 2.
  const peers = [await connect(server.relayUrl), await connect(server.relayUrl)];
  return { ...server, pidOf, page, metrics, peers };
}

function oneRelay(newStore: () => Promise<string[]>) {
  it('deliver to each other without polling, add up their figures, and share all limits but rates', async () => {
    const limits = [
      '--rate-limit',
      '40',
      '--event-quota-bytes',
      '256KiB',
      '--max-blobs',
      '1',
      '--publisher',
      'any',
    ];
    const store = await newStore();
    const server = await twoWorkers([...store, ...limits, '--max-past-seconds', '3600'], 'none');
    const { peers } = server;
    for (const peer of peers) await peer.subscribe('live', { kinds: [1, 20_001] });
    for (const [index, sender] of peers.entries()) {
      for (const kind of [1, 20_001]) {
        const event = sign(alice, { kind, content: `${index}` });
        await sender.publishAll([event]);
        for (const peer of peers) expect(await peer.nextEvent('live')).toEqual(event);
      }
    }
    await expect.poll(server.metrics).toMatchObject({
      workers: 2,
      connections: 2,
      subscriptions: 2,
      events_accepted_total: 4,
      events_sent_total: 8,
      stored_events: 2,
      'quota_bytes{store="events"}': 256 * 1024,
    });
    const status = (await server.page('/status')).replace(/<[^>]*>/g, ' ').replace(/\s+/g, ' ');
    for (const figure of ['with 2 workers', 'Relay connections 2 open', 'Events accepted 4 ', ' 2 events'])
      expect(status).toContain(figure);

    const game = gameAt(now(), { moves: [], verdict: null });
    const ply = (n: number) => game.ply({ seat: 'first', step: 1, move: `${n}`, createdAt: now() });
    await peers[0].publishAll(game.events);
    for (let n = 0; n < MAX_PLIES_PER_STEP; n++) await peers[n % 2].publishAll([ply(n)]);
    for (const peer of peers) expect((await peer.publish(ply(-1))).message).toContain('plies for one step');

    // Only a node with a shorter window can seal a time for which the workers would still take a move.
    const old = gameAt(now() - 100, { moves: ['a'], verdict: null });
    await peers[0].publishAll(old.events);
    const strict = await timer({ data: store[1], database: store[3] });
    strict.peer.send('REQ', 'seal', { kinds: [RECEIPT], '#e': [old.session.id] });
    await eventually(async () =>
      expect(await readNote(strict.backend.stores.log, Note.sealed + old.session.id)).toBeDefined(),
    );
    const late = old.ply({ seat: 'second', step: 1, move: 'b', createdAt: old.session.created_at });
    for (const peer of peers)
      expect((await peer.publish(late)).message).toContain('has made this game final');

    const hasty = (n: number) => sign(account('hasty'), { kind: 20_002, content: `${n}` });
    const answers = await Promise.all(Array.from({ length: 80 }, (_, n) => peers[0].publish(hasty(n))));
    expect(answers.at(-1)?.message).toMatch(/^rate-limited/);
    await peers[1].publishAll([hasty(-1)]);

    const large = (letter: string) => sign(alice, { kind: 7, content: letter.repeat(90_000) });
    await peers[0].publishAll([large('a')]);
    expect((await peers[1].publish(large('b'))).message).toContain('quota');
    const uploads = await Promise.all(
      ['a', 'b', 'c', 'd'].map((body) => putBlob(server.httpUrl, alice, body)),
    );
    expect(uploads.map(({ status }) => status).sort()).toEqual([201, 507, 507, 507]);
  });

  it('play on when one dies, with a pause on record, and share their key and bans', async () => {
    const store = await newStore();
    const server = await twoWorkers([...store, '--rate-limit', '0', '--admin', admin.pubkey]);
    const [one, other] = server.peers;
    const game = await eventually(async () => {
      const founded = gameAt(now(), { moves: [], verdict: null });
      await one.publishAll(founded.events);
      return founded;
    });
    const taken = [game.session];
    const receiptAfterMove = async () => {
      const ply = await eventually(async () => {
        const made = game.ply({ seat: 'first', step: taken.length, move: 'x', createdAt: now() });
        await other.publishAll([made]);
        return made;
      });
      taken.push(ply);
      return eventually(async () => {
        const [receipt] = await ask(other, game);
        expectToCover(receipt, taken);
        return receipt;
      });
    };
    expect((await receiptAfterMove()).pubkey).toBe(await selfOf(server));

    const env = { RULEKEEP_KEY: hexOf(admin.secretKey) };
    const ban = ['admin', 'banpubkey', alice.pubkey, '--relay', server.relayUrl];
    expect(await rulekeep(ban, { env })).toMatchObject({ code: 0 });
    for (const peer of server.peers)
      await eventually(async () =>
        expect((await peer.publish(sign(alice, { content: `${Math.random()}` }))).ok).toBe(false),
      );

    const before = await server.metrics();
    const aliveAt = now();
    process.kill(await server.pidOf(1), 'SIGKILL');
    await one.closed;
    const diedAt = now();
    await server.pidOf(1, 2);
    const after = await server.metrics();
    await expect.poll(server.metrics).toMatchObject({
      workers: 2,
      connections: 1,
      process_start_time_seconds: before.process_start_time_seconds,
    });
    for (const name of Object.keys(before).filter((each) => each.includes('_total')))
      expect(after[name], name).toBeGreaterThanOrEqual(before[name]);
    await sleep(1000 * (diedAt + 1) - Date.now());
    const gaps = gapsIn(await receiptAfterMove());
    const telling = gaps.filter(([kind, from, to]) => kind === 'break' || (from <= diedAt && aliveAt < to));
    expect(new Set(telling.map(([kind]) => kind))).toEqual(new Set(['pause']));

    expect((await server.stop()).code).toBe(0);
    expect(await rulekeep(['check', '--allow-missing', ...store])).toMatchObject({ code: 0 });
  });

  it('withhold a game together, from subscriptions, queries and pages', async () => {
    const server = await twoWorkers([...(await newStore()), '--rate-limit', '0', '--admin', admin.pubkey]);
    const { peers } = server;
    const game = await eventually(async () => {
      const founded = gameAt(now(), { moves: [], verdict: null });
      await peers[0].publishAll(founded.events);
      return founded;
    });
    const { id } = game.session;
    const moves = { kinds: [3423, 3425], '#e': [id] };
    for (const peer of peers) await peer.subscribe('moves', moves);
    const call = async (method: string) => {
      const env = { RULEKEEP_KEY: hexOf(admin.secretKey) };
      expect((await rulekeep(['admin', method, id, '--relay', server.relayUrl], { env })).code).toBe(0);
    };
    await call('withholdgame');
    for (const peer of peers) {
      expect((await peer.take(([verb]) => verb === 'CLOSED'))[2]).toContain(id);
      expect((await peer.ask('REQ', 'again', moves))[2]).toContain(id);
      expect(await peer.query({ kinds: [3420, 3422] })).toEqual([]);
    }
    for (const path of ['', '/events.jsonl', '/game.html'])
      expect((await fetch(`${server.httpUrl}/games/${id}${path}`)).status).toBe(451);
    await call('releasegame');
    for (const peer of peers)
      await eventually(async () => expect(await peer.query({ kinds: [3422] })).toEqual([game.session]));
  });

  it('sweep, scrub and mirror in one worker, and in its replacement', async () => {
    const store = await newStore();
    const source = await testServer({ limits: { minPow: 0 } });
    const publisher = await source.connect();
    const first = await serveCommand([...store, '--publisher', 'any']);
    await putBlob(first.httpUrl, alice, 'a blob');
    await first.stop();
    const server = await twoWorkers([...store, '--mirror', source.relayUrl, '--from', alice.pubkey], 'short');
    const [, other] = server.peers;
    const leads: number[] = [];
    for (const life of [1, 2]) {
      if (life > 1) process.kill(leads[0], 'SIGKILL');
      leads.push(await server.pidOf(1, life));
      const rules = ruleSystem(alice, { content: `${life}` });
      await publisher.publishAll([rules]);
      await eventually(async () => expect(await other.query({ ids: [rules.id] })).toEqual([rules]));
      await eventually(() => other.publishAll([sign(alice, { tags: [['expiration', `${now() + 2}`]] })]));
      await eventually(async () =>
        expect(await server.metrics()).toMatchObject({ stored_events: life, scrubbed_blobs_total: life }),
      );
      expect((await server.page('/metrics')).match(/^rulekeep_mirror_gaps/gm)).toHaveLength(1);
    }
    expect(new Set(server.output.stdout.match(/sweep in \d+/g))).toEqual(
      new Set(leads.map((pid) => `sweep in ${pid}`)),
    );
    expect(await server.page(`/${sha256('a blob')}`)).toBe('a blob');
  });
}

describe('two workers on the embedded store', () => oneRelay(async () => ['--data', newPath()]));

describeWithServices('two workers on PostgreSQL', () =>
  oneRelay(async () => ['--data', newPath(), '--database', await newDatabase()]),
);

describe('the primary', () => {
  it('lets one worker migrate a store, announces once, and stops at a Ctrl-C that all get', async () => {
    const fixture = fileURLToPath(new URL('../../released/stores/format-2/embedded', import.meta.url));
    const data = unpackDirectory(fixture, newPath());
    const key = account('server');
    const server = await twoWorkers(['--data', data, '--server-key', hexOf(key.secretKey), '--accept-clock']);
    const counts = await Promise.all(server.peers.map((peer) => peer.count({})));
    expect(counts[0]).toBeGreaterThan(0);
    expect([counts[1], await selfOf(server)]).toEqual([counts[0], key.pubkey]);
    for (const pid of [await server.pidOf(1), await server.pidOf(2)]) process.kill(pid, 'SIGINT');
    const { code, stdout } = await server.stop('SIGINT');
    expect([code, stdout.match(/is listening/g)?.length]).toEqual([0, 1]);
    expect(await Promise.all(server.peers.map(({ closed }) => closed))).toEqual([1001, 1001]);
  });

  it('answers beside a worker that stands still, keeps its port when all die, and leaves no orphan', async () => {
    const server = await twoWorkers(['--data', newPath()]);
    const pids = [await server.pidOf(1), await server.pidOf(2)];
    await expect.poll(server.metrics).toMatchObject({ connections: 2 });
    process.kill(pids[0], 'SIGSTOP');
    let isStopped = true;
    onTestFinished(() => void (isStopped && process.kill(pids[0], 'SIGKILL')));
    // One of them is handed to that worker, and waits.
    const sockets = [0, 1, 2].map(() =>
      dial(server.port, '127.0.0.1')
        .on('error', () => {})
        .resume(),
    );
    const closed = sockets.map((socket) => new Promise((resolve) => socket.on('close', resolve)));
    onTestFinished(() => void sockets.map((socket) => socket.destroy()));
    await Promise.all(sockets.map((socket) => once(socket, 'connect')));
    const metrics = await new Promise<string>((resolve) => {
      const last = dial(server.port, '127.0.0.1')
        .setEncoding('utf8')
        .on('error', () => {});
      last.write('GET /metrics HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n');
      void last.toArray().then((chunks) => resolve(chunks.join('')));
    });
    expect(metrics).toContain('\nrulekeep_connections 2\n');

    for (const pid of pids) process.kill(pid, 'SIGKILL');
    isStopped = false;
    await Promise.all([...closed, server.pidOf(1, 2), server.pidOf(2, 2)]);
    const peer = await connect(server.relayUrl);
    // Its output closes only when no worker holds it any more.
    await server.stop('SIGKILL');
    await peer.closed;
  });

  it('gives one error and its exit code if a worker cannot start, at first or later', async () => {
    const data = newPath();
    const server = await twoWorkers(['--data', data]);
    const second = await startCommand(['serve', '--workers', '3', '--data', data, '--port', `${server.port}`])
      .finished;
    expect(second).toEqual({
      code: 2,
      stdout: '',
      stderr: expect.stringMatching(/^rulekeep: .*the port is in use.*\n$/),
    });

    writeFileSync(join(data, 'blobs', 'format'), '9\n');
    process.kill(await server.pidOf(2), 'SIGKILL');
    const { code, stderr } = await server.finished;
    expect([code, stderr.match(/^rulekeep: .*/gm)]).toEqual([
      3,
      [expect.stringContaining('upgrade rulekeep')],
    ]);
    expect(await server.peers[0].closed).toBe(1001);
  });
});
