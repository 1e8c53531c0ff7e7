// The well-behaved client. It has a process of its own, so that its times leave out the work of making the load.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../shared/failure.js';
import { account, sha256, sign } from '../../test/support/events.js';
import { ask, connectPeer, upload } from './peers.js';
import type { PlayerRecord } from './player.js';

const port = Number(process.argv[2]);
const record: PlayerRecord = { okMs: [], queryMs: [], visitMs: [], failures: [] };
const peer = await connectPeer(port);
const RANGED_BLOB = process.argv[3];
let isPlaying = true;

async function move(turn: number): Promise<void> {
  // A new key now and then keeps the player within the rate limit.
  const event = sign(account(`player ${turn >> 6}`), { kind: 7, content: `move ${turn}` });
  const startMs = performance.now();
  const { ok, message } = await peer.publish(event);
  record.okMs.push(performance.now() - startMs);
  if (!ok) throw new Error(`an event was refused: ${message}`);
}

/** What a newcomer does: connects, reads, uploads and downloads. */
async function visit(turn: number): Promise<void> {
  const startMs = performance.now();
  const visitor = await connectPeer(port);
  const connectedMs = performance.now();
  const events = await visitor.query({ authors: [account('player 0').pubkey], limit: 1 });
  record.queryMs.push(performance.now() - connectedMs);
  visitor.close();
  if (events.length !== 1) throw new Error('a query missed an acknowledged event');
  const blob = Buffer.from(`visit ${turn}`);
  const { status } = await upload(port, blob);
  if (status !== 201) throw new Error(`an upload got ${status}`);
  if (!(await ask(port, `/${sha256(blob)}`)).body.equals(blob)) throw new Error('a download failed');
  const part = RANGED_BLOB && (await ask(port, `/${RANGED_BLOB}`, { headers: { range: 'bytes=0-99' } }));
  if (part && part.status !== 206) throw new Error(`a streamed download got ${part.status}`);
  record.visitMs.push(performance.now() - startMs);
}

async function repeat(step: (turn: number) => Promise<void>, pauseMs: number): Promise<void> {
  // The last step begins after the load is at its height.
  for (let turn = 1, isLast = false; !isLast; turn++) {
    if (isPlaying) await sleep(pauseMs);
    isLast = !isPlaying;
    await step(turn).catch((error: unknown) => record.failures.push(messageOf(error)));
  }
}

await move(0);
await visit(0);
record.okMs.length = record.queryMs.length = record.visitMs.length = 0;
console.log('ready');
const playing = Promise.all([repeat(move, 50), repeat(visit, 300)]);
await once(process.stdin.resume(), 'end');
isPlaying = false;
await playing;
peer.close();
console.log(JSON.stringify(record));
