// The part of the campaign that keeps up a mixed load and looks for drift.

import { setTimeout as sleep } from 'node:timers/promises';
import { account, now, ruleSystem, ruleSystemTags, sha256, sign } from '../../test/support/events.js';
import { uploadToken } from '../../test/support/tokens.js';
import { frame } from '../speed/wire.js';
import { STRANGER } from './crowd/bad-client.js';
import { startPlayer } from './crowd/player.js';
import { ask, connectPeer, HANDSHAKE, rawSocket, requestText, statusOn, UPLOADER, upload } from './peers.js';
import { Server } from './processes.js';
import type { Random } from './random.js';
import { KIB, MIB, quantile, type Trial, times, until } from './trial.js';

/** Small enough to be full within the warm-up, so that filling it is not taken for a leak. */
const FLAGS: string[] = ['--blob-cache-bytes', '4MiB'];
const MAX_GROWTH_MIB = 16;
const MAX_HANDLE_GROWTH = 4;

type Activity = [pauseMs: number, step: (random: Random) => Promise<unknown>];

async function activities(trial: Trial, port: number): Promise<Activity[]> {
  const authors = times(200, (n) => account(`soak ${n}`));
  const writer = await connectPeer(port);
  const watchers = await Promise.all(times(20, () => connectPeer(port)));
  trial.atEnd(() => [writer, ...watchers].map((peer) => peer.close()));
  for (const [n, watcher] of watchers.entries()) {
    watcher.divert(() => {});
    watcher.send('REQ', 'live', { '#t': [`topic ${n}`] });
  }
  const large = trial.random.bytes(8 * MIB);
  const [largePath, abandonedToken] = [`/${sha256(large)}`, uploadToken(UPLOADER, 'abandoned')];
  await upload(port, large);
  const digests = [sha256(large)];

  const expectStatus = async (reply: ReturnType<typeof ask>, wanted: number): Promise<void> => {
    const { status, body } = await reply;
    trial.expect(status === wanted, `${status} for ${wanted}: ${body.subarray(0, 100)}`);
  };
  const abandon = async (text: string, more: Buffer | string): Promise<void> => {
    const socket = await rawSocket(trial, port, STRANGER, text);
    if (!text.startsWith('PUT')) await statusOn(socket);
    socket.write(more);
    await sleep(20);
    socket.resetAndDestroy();
  };
  const write = async (random: Random): Promise<void> => {
    const kind = random.pick([1, 1, 1, 20_001, 30_001]);
    const tags = [
      ['t', `topic ${random.below(20)}`],
      ['d', random.hex(8)],
      ['expiration', `${now() + 90}`],
    ];
    const event = sign(random.pick(authors), { kind, tags, content: random.hex(random.below(KIB)) });
    const { ok, message } = await writer.publish(event);
    trial.expect(ok, `an event got "${message}"`);
  };
  const read = async (random: Random): Promise<void> => {
    const reader = await connectPeer(port);
    reader.send('REQ', 'left open', { '#t': [random.hex(8)] }, { authors: [random.hex()] });
    reader.send('COUNT', 'count', { authors: [random.pick(authors).pubkey] });
    reader.send('NEG-OPEN', 'left open too', { kinds: [3417] }, '6100000200');
    reader.socket.send(random.hex(20));
    await reader.query({ kinds: [1], limit: 20 });
    if (random.oneIn(2)) reader.close();
    else reader.socket.close();
  };
  const publishModule = async (random: Random): Promise<void> => {
    const blob = random.bytes(1 + random.below(200 * KIB));
    await expectStatus(upload(port, blob), 201);
    digests.push(sha256(blob));
    if (!random.oneIn(5)) return;
    const { ok, message } = await writer.publish(
      ruleSystem(random.pick(authors), { tags: ruleSystemTags(sha256(blob)) }),
    );
    trial.expect(ok, `a Rule System got "${message}"`);
  };
  const range = { headers: { range: 'bytes=0-99999' } };
  return [
    [20, write],
    [100, read],
    [400, publishModule],
    [100, (random) => expectStatus(ask(port, `/${random.pick(digests)}`, range), 206)],
    [1000, () => expectStatus(ask(port, '/', { headers: { accept: 'text/html' } }), 200)],
    [500, () => abandon(requestText(`GET ${largePath}`), requestText(`GET ${largePath}`))],
    [
      500,
      () =>
        abandon(requestText('PUT /upload', { Authorization: abandonedToken, 'Content-Length': MIB }), 'x'),
    ],
    [500, () => abandon(HANDSHAKE, frame(' '.repeat(100 * KIB)).subarray(0, -1))],
  ];
}

/** Paced mixed load. The second fifth of the run is compared with the last; the first is the warm-up. */
export async function soak(trial: Trial): Promise<void> {
  const seconds = trial.size(600, 4);
  const server = await Server.start(trial, trial.directory(), FLAGS);
  const mix = await activities(trial, server.port);
  const stopPlayer = await startPlayer(trial, { port: server.port });
  const [handlesBefore, threadsBefore] = [server.handles(), server.threads()];
  const samples: { mib: number; handles: number }[] = [];
  const sampler = setInterval(
    () => server.program.isRunning() && samples.push({ mib: server.memoryMib(), handles: server.handles() }),
    200,
  );
  trial.atEnd(() => clearInterval(sampler));
  const endMs = Date.now() + seconds * 1000;
  let steps = 0;
  await Promise.all(
    mix.map(async ([pauseMs, step]) => {
      for (const random = trial.random.fork(); Date.now() < endMs; steps++) {
        await Promise.all([step(random), sleep(pauseMs)]);
      }
    }),
  );
  clearInterval(sampler);
  const fifths = (field: 'mib' | 'handles'): number[] =>
    times(5, (n) => {
      const fifth = samples.slice((samples.length * n) / 5, (samples.length * (n + 1)) / 5);
      return Math.round(
        quantile(
          fifth.map((sample) => sample[field]),
          0.5,
        ),
      );
    });
  const [memory, handles] = [fifths('mib'), fifths('handles')];
  const growth = (values: number[]): number => Number(values[4]) - Number(values[1]);
  trial.expect(trial.isShort || growth(memory) <= MAX_GROWTH_MIB, `memory grew by ${growth(memory)} MiB`);
  trial.expect(trial.isShort || growth(handles) <= MAX_HANDLE_GROWTH, `handles grew by ${growth(handles)}`);
  trial.report(`${seconds} s, ${steps} steps, ${(server.cpuSeconds() / seconds).toFixed(2)} of a core`);
  trial.report(`medians by fifth: ${memory.join(', ')} MiB; ${handles.join(', ')} handles`);
  trial.report(await stopPlayer());
  // A thread that starts on demand holds a few handles of its own.
  const threads = (): number => Math.max(server.threads() - threadsBefore, 0);
  await until('the handles are given back', () => server.handles() <= handlesBefore + 4 * threads());
  await server.expectCleanStop(trial);
}
