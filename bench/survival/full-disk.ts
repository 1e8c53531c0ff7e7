// The part of the campaign that fills a small file system under a running server.

import { appendFileSync, rmSync, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { account, sign } from '../../test/support/events.js';
import { Ledger } from './ledger.js';
import { connectPeer } from './peers.js';
import { expectCleanCheck, Server, startProgram } from './processes.js';
import { KIB, type Trial, times } from './trial.js';

const FLAGS: string[] = ['--rate-limit', '0'];
const MAX_ATTEMPTS = 500;

interface Disk {
  data: string;
  leave(pages: number): void;
  makeRoom(): void;
}

/** A small file system, mounted in a child's own namespace so that it ends with the child. */
async function smallDisk(trial: Trial): Promise<Disk> {
  const point = trial.directory();
  const script = 'mount -t tmpfs -o size=64m none "$0" && echo mounted && exec cat';
  const holder = startProgram(trial, 'unshare', ['-rm', 'sh', '-c', script, point]);
  await holder.waitFor(/mounted\n/);
  const root = `/proc/${holder.child.pid}/root${point}`;
  const filler = join(root, 'filler');
  return {
    data: join(root, 'data'),
    leave(pages): void {
      const { bavail, bsize } = statfsSync(root);
      appendFileSync(filler, Buffer.alloc(Math.max(bavail - pages, 0) * bsize));
    },
    makeRoom: () => rmSync(filler),
  };
}

/** Writes events and blobs until both are refused, and says how many were. With `hasRoom`, none may be. */
async function write(trial: Trial, { port }: Server, ledger: Ledger, hasRoom: boolean): Promise<number> {
  const { random } = trial;
  const peer = await connectPeer(port);
  let [events, blobs] = [0, 0];
  for (let attempt = 0; attempt < (hasRoom ? 1 : MAX_ATTEMPTS) && (events === 0 || blobs === 0); attempt++) {
    const notes = times(8, () => sign(account('writer'), { content: random.hex(1 + random.below(8 * KIB)) }));
    const reply = ledger.upload(port, random.bytes(1 + random.below(32 * KIB)));
    for (const { ok, message } of await Promise.all(notes.map((note) => ledger.publish(peer, note)))) {
      trial.expect(ok || (!hasRoom && /^error: .*disk is full/.test(message)), `an event got "${message}"`);
      if (!ok) events++;
    }
    const { status, body } = await reply;
    trial.expect(
      status === 201 || (!hasRoom && status === 507 && /disk/.test(`${body}`)),
      `an upload got ${status} ${body}`,
    );
    if (status !== 201) blobs++;
  }
  peer.close();
  trial.expect(hasRoom || (events > 0 && blobs > 0), 'the disk never filled');
  return events + blobs;
}

async function fillAndFree(trial: Trial): Promise<void> {
  const disk = await smallDisk(trial);
  const ledger = new Ledger();
  const rounds = trial.size(40, 4);
  let server = await Server.start(trial, disk.data, FLAGS);
  let refusals = 0;
  for (let round = 0; round < rounds; round++) {
    await write(trial, server, ledger, true);
    disk.leave(trial.random.below(40));
    refusals += await write(trial, server, ledger, false);
    if (round % 4 === 1) {
      disk.leave(0);
      if (round % 8 === 1) await server.program.stop('SIGKILL');
      else await server.expectCleanStop(trial);
      server = await Server.start(trial, disk.data, FLAGS);
      refusals += await write(trial, server, ledger, false);
    }
    await ledger.audit(trial, server.port, `on the full disk in round ${round}`);
    disk.makeRoom();
  }
  await write(trial, server, ledger, true);
  await server.expectCleanStop(trial);
  await expectCleanCheck(trial, disk.data, 'once there was room');
  const restarts = Math.ceil((rounds - 1) / 4);
  trial.report(
    `${rounds} fillings, ${restarts} starts while full: ${ledger.acknowledged.size} writes kept, ${refusals} refused`,
  );
}

async function firstStart(trial: Trial): Promise<void> {
  const disk = await smallDisk(trial);
  let refused = 0;
  for (let pages = 0, hasStarted = false; !hasStarted; pages += trial.size(32, 256)) {
    disk.leave(pages);
    await Server.start(trial, disk.data).then(
      async (server) => {
        hasStarted = true;
        await server.expectCleanStop(trial);
      },
      ({ message }: Error) => {
        refused++;
        const isClear = /^ended with [23] .*: rulekeep: .*(disk is full|no space).*\n$/is.test(message);
        trial.expect(isClear, `a first start with ${pages} free pages ${message}`);
      },
    );
    disk.makeRoom();
    const server = await Server.start(trial, disk.data);
    await write(trial, server, new Ledger(), true);
    await server.expectCleanStop(trial);
    rmSync(disk.data, { recursive: true });
    if (pages > MAX_ATTEMPTS) throw new Error('the server never started');
  }
  trial.report(`${refused} first starts without room, each followed by one with room`);
}

export async function fullDisk(trial: Trial): Promise<void> {
  await trial.case('filling', fillAndFree);
  await trial.case('first start', firstStart);
}
