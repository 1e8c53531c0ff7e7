// The ways in which a greedy client loads the server while honest players play.

import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { MAX_HTTP_SOCKETS } from '../../../server/http/sockets.js';
import { eventId } from '../../../shared/nostr/event.js';
import { account, sha256, sign } from '../../../test/support/events.js';
import { uploadToken } from '../../../test/support/tokens.js';
import { frame } from '../../speed/wire.js';
import { connectPeer, requestText, statusOn, UPLOADER, upload } from '../peers.js';
import type { Server } from '../processes.js';
import { KIB, MIB, type Trial, times, until } from '../trial.js';
import { type Abuse, frames, open, openWebSockets, pour, write } from './bad-client.js';

async function storeNotes(trial: Trial, { port }: Server, count: number, bytes: number): Promise<undefined> {
  const peer = await connectPeer(port);
  const notes = times(count, (n) =>
    sign(account(`author ${n >> 6}`), { content: trial.random.hex(bytes / 2) }),
  );
  const answers = await Promise.all(notes.map((note) => peer.publish(note)));
  trial.expect(
    answers.every(({ ok }) => ok),
    'a note was refused',
  );
  peer.close();
}

async function storeLargeBlob(trial: Trial, { port }: Server): Promise<string> {
  const blob = trial.random.bytes(16 * MIB);
  trial.expect((await upload(port, blob)).status === 201, 'the large blob was refused');
  return sha256(blob);
}

/** Every socket opens its subscriptions, and reads. */
function hoard(full: number, short: number, requests: (trial: Trial, socket: number) => Buffer): Abuse {
  return {
    async run(trial, server): Promise<string> {
      const sockets = await openWebSockets(trial, server, trial.size(full, short));
      const last = frames(1, () => ['REQ', 'the last', { ids: [] }]);
      const answered = new Set<Socket>();
      for (const [index, socket] of sockets.entries()) {
        socket.on('data', (data: Buffer) => data.includes('the last') && answered.add(socket)).resume();
        await write(socket, Buffer.concat([requests(trial, index), last]));
      }
      await until('every request is answered', () =>
        sockets.every((each) => each.destroyed || answered.has(each)),
      );
      return `${sockets.length} sockets`;
    },
  };
}

export const ABUSES: Readonly<Record<string, Abuse>> = {
  'slow readers of stored events': {
    prepare: (trial, server) => storeNotes(trial, server, 40, 400 * KIB),
    async run(trial, server): Promise<string> {
      const sockets = await openWebSockets(trial, server, trial.size(400, 10));
      const requests = frames(8, (n) => ['REQ', `all ${n}`, { kinds: [1] }]);
      await Promise.all(sockets.map((socket) => write(socket, requests)));
      await sleep(trial.size(4000, 0));
      return `${sockets.length} sockets asked 8 times for 16 MiB, and read nothing`;
    },
  },
  'slow readers of live events': {
    async run(trial, server): Promise<string> {
      const before = server.handles();
      const sockets = await openWebSockets(trial, server, trial.size(100, 10));
      const requests = frames(250, (n) => ['REQ', `live ${n}`, { kinds: [1], limit: 0 }]);
      await Promise.all(sockets.map((socket) => write(socket, requests)));
      for (const socket of sockets) {
        await until('the subscriptions are live', () => String(socket.read()).includes('live 249'), 1);
      }
      await storeNotes(trial, server, 4, 500 * KIB);
      await until('the readers are dropped', () => server.handles() < before + sockets.length / 2);
      return `${sockets.length} sockets with 250 subscriptions each were sent 500 KiB events, and dropped`;
    },
  },
  'unfinished messages': {
    async run(trial, server): Promise<string> {
      const sockets = await openWebSockets(trial, server, trial.size(1000, 100));
      const unfinished = frame(' '.repeat(MIB)).subarray(0, -1);
      await Promise.all(sockets.map((socket) => write(socket, unfinished)));
      return `${sockets.length} sockets sent all but one byte of 1 MiB`;
    },
  },
  'a flood of junk': {
    async run(trial, server): Promise<string> {
      const junk = [frames(20_000, () => []), frame('['.repeat(250_000) + ']'.repeat(250_000))];
      const tiny = Buffer.concat(times(10_000, () => frame('{')));
      return pour(
        trial,
        await openWebSockets(trial, server, trial.size(32, 2)),
        Buffer.concat([tiny, ...junk]),
      );
    },
  },
  'a flood of forged events': {
    async run(trial, server): Promise<string> {
      const genuine = sign(account('victim'));
      const forged = frames(2000, (n) => {
        const event = { ...genuine, content: String(n).padEnd(n % 100 === 0 ? 100 * KIB : 0) };
        return ['EVENT', { ...event, id: eventId(event) }];
      });
      return pour(trial, await openWebSockets(trial, server, trial.size(200, 2)), forged);
    },
  },
  'large filters': hoard(20, 1, (_trial, socket) =>
    frames(4, (n) => {
      const values = times(40_000, (value) => ((socket * 4 + n) * 40_000 + value).toString(36));
      return ['REQ', `large ${n}`, { '#t': values, limit: 0 }];
    }),
  ),
  'many small filters': hoard(500, 10, (trial) =>
    frames(255, (n) => [
      'REQ',
      `${n}`,
      ...times(32, () => ({ '#t': [trial.random.below(1e9).toString(36)], limit: 0 })),
    ]),
  ),
  'many subscriptions to everything': hoard(400, 4, () => frames(255, (n) => ['REQ', `${n}`, { limit: 0 }])),
  'costly queries': {
    prepare: (trial, server) => storeNotes(trial, server, trial.size(2000, 50), 8 * KIB),
    async run(trial, server): Promise<string> {
      const sockets = await openWebSockets(trial, server, trial.size(500, 10));
      const requests = frames(8, (n) => ['REQ', `scan ${n}`, ...times(16, () => ({ search: 'nowhere' }))]);
      await Promise.all(sockets.map((socket) => write(socket.resume(), requests)));
      await sleep(trial.size(4000, 0));
      return `${sockets.length} sockets each asked for 128 searches of every event`;
    },
  },
  'stalled uploads': {
    flags: ['--blob-stall-seconds', '2'],
    async run(trial, server): Promise<string> {
      const headers = { Authorization: uploadToken(UPLOADER, 'never'), 'Content-Length': 32 * MIB };
      const text = requestText('PUT /upload', headers) + 'x'.repeat(20 * KIB);
      const sockets = await open(trial, server, trial.size(500, 50), text);
      const statuses = await Promise.all(sockets.map(statusOn));
      const [stalled = 0, busy = 0, cut = 0] = [408, 429, 0].map(
        (code) => statuses.filter((each) => each === code).length,
      );
      trial.expect(
        stalled > 0 && stalled + busy + cut === sockets.length,
        `they got ${[...new Set(statuses)]}`,
      );
      return `${stalled} got 408, ${busy} got 429, ${cut} lost their place to the player`;
    },
  },
  'slow downloads': {
    prepare: storeLargeBlob,
    async run(trial, server, largeBlob): Promise<string> {
      const sockets = await open(
        trial,
        server,
        trial.size(600, 10),
        requestText(`GET /${largeBlob}`).repeat(8),
      );
      const statuses = await Promise.all(sockets.map(statusOn));
      const served = statuses.filter((status) => status === 200).length;
      trial.expect(
        served > 0 && statuses.every((each) => [0, 200, 503].includes(each)),
        `they got ${[...new Set(statuses)]}`,
      );
      return `${sockets.length} sockets asked 8 times for 16 MiB and stopped reading; ${served} were begun`;
    },
  },
  'pipelined requests': {
    prepare: storeLargeBlob,
    async run(trial, server, largeBlob): Promise<string> {
      const sockets = await open(
        trial,
        server,
        trial.size(200, 5),
        requestText(`GET /${largeBlob}`).repeat(2000),
      );
      await Promise.all(sockets.map(statusOn));
      return `${sockets.length} sockets sent 2,000 requests each`;
    },
  },
  'half-open sockets': {
    flags: ['--ping-seconds', '2'],
    async run(trial, server): Promise<string> {
      const before = server.handles();
      const deaf = await openWebSockets(trial, server, trial.size(1000, 100));
      const silent = await open(trial, server, trial.size(3000, 50), '');
      const halting = await open(trial, server, trial.size(3000, 50), 'GET / HTTP/1.1\r\nHost: a');
      const held = server.handles() - before;
      trial.expect(
        held < MAX_HTTP_SOCKETS * trial.options.workers + deaf.length + 50,
        `the server held ${held} sockets`,
      );
      // The short form does not wait out the 20 s that a request's headers may take.
      const mayStay = trial.isShort ? silent.length + halting.length : 0;
      await until('the sockets are closed', () => server.handles() < before + mayStay + 20, 200);
      return `${deaf.length} answered no ping, ${silent.length} sent nothing, ${halting.length} sent half a request`;
    },
  },
};
