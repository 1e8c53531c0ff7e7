// The honest players. They have a process of their own, so that their times leave out the work of making the load.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { EXAMPLE_VERDICT } from '../../../client/rules/example-game.js';
import { replay } from '../../../games/replay/replay.js';
import { messageOf } from '../../../shared/failure.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { sha256 } from '../../../test/support/events.js';
import { ask, connectPeer, upload } from '../peers.js';
import { exampleRules, gameEvents, LONG_GAME_PLAYERS, type Players, playersNamed } from './game.js';
import type { PlayerOptions, PlayerRecord } from './player.js';

const { port, largeBlob, stopsNewGames }: PlayerOptions = JSON.parse(process.argv[2] as string);
const record: PlayerRecord = { okMs: [], deliveryMs: [], queryMs: [], visitMs: [], games: 0, failures: [] };
const [sender, opponent] = [await connectPeer(port), await connectPeer(port)];
const rules = await exampleRules(port);
await sender.publishAll([rules]);
let isPlaying = true;

/** One game, whose every event is sent on one connection and awaited on another. */
class Game {
  session: string = '';
  slowestMs: number = 0;
  isOver: boolean = false;
  private readonly events: Generator<NostrEvent, void>;
  private isWatched: boolean = false;

  constructor(private readonly players: Players) {
    this.events = gameEvents(port, rules.id, players);
  }

  async step(): Promise<void> {
    const { first, second } = this.players;
    if (!this.isWatched)
      await opponent.subscribe(first.pubkey, { authors: [first.pubkey, second.pubkey], limit: 0 });
    this.isWatched = true;
    const event = this.events.next().value as NostrEvent;
    if (event.kind === Kind.gameSession) this.session = event.id;
    this.isOver = event.kind === Kind.conclusion;
    const startMs = performance.now();
    const { ok, message } = await sender.publish(event);
    record.okMs.push(performance.now() - startMs);
    if (!ok) throw new Error(`kind ${event.kind} was refused: ${message}`);
    if ((await opponent.nextEvent(first.pubkey)).id !== event.id)
      throw new Error('another event was delivered');
    record.deliveryMs.push(performance.now() - startMs);
    this.slowestMs = Math.max(this.slowestMs, performance.now() - startMs);
    if (this.isOver) opponent.send('CLOSE', first.pubkey);
    if (this.isOver) record.games++;
  }

  async finish(): Promise<void> {
    while (!this.isOver) await this.step();
  }

  async expectRightVerdict(): Promise<void> {
    const { outcome, verdict } = await replay({ session: this.session, relays: [`ws://127.0.0.1:${port}`] });
    const found = [outcome, verdict?.status, verdict?.result.first].join();
    const right = ['confirmed', EXAMPLE_VERDICT.status, EXAMPLE_VERDICT.result.first].join();
    if (found !== right) throw new Error(`a game replayed as ${found}`);
  }
}

/** What a newcomer does: connects, reads, uploads and downloads. */
async function visit(turn: number): Promise<void> {
  const startMs = performance.now();
  const visitor = await connectPeer(port);
  const connectedMs = performance.now();
  const events = await visitor.query({ authors: [LONG_GAME_PLAYERS.first.pubkey], limit: 1 });
  record.queryMs.push(performance.now() - connectedMs);
  visitor.close();
  if (events.length !== 1) throw new Error('a query missed an acknowledged event');

  const blob = Buffer.from(`visit ${turn}`);
  const { status } = await upload(port, blob);
  if (status !== 201) throw new Error(`an upload got ${status}`);
  if (!(await ask(port, `/${sha256(blob)}`)).body.equals(blob)) throw new Error('a download failed');
  const part = largeBlob && (await ask(port, `/${largeBlob}`, { headers: { range: 'bytes=0-99' } }));
  if (part && part.status !== 206) throw new Error(`a streamed download got ${part.status}`);
  record.visitMs.push(performance.now() - startMs);
}

const noted = (work: Promise<unknown>): Promise<unknown> =>
  work.catch((error: unknown) => record.failures.push(messageOf(error)));

async function repeat(step: (turn: number) => Promise<void>, pauseMs: number): Promise<void> {
  // The last step begins after the load is at its height.
  for (let turn = 1, isLast = false; !isLast; turn++) {
    if (isPlaying) await sleep(pauseMs);
    isLast = !isPlaying;
    await noted(step(turn));
  }
}

const longGame = new Game(LONG_GAME_PLAYERS);
let quickGame: Game | undefined;
let slowestGame: Game = longGame;

async function playQuickGames(turn: number): Promise<void> {
  if (!quickGame || quickGame.isOver) quickGame = new Game(playersNamed(`game ${turn}`));
  await quickGame.step();
  if (quickGame.slowestMs > slowestGame.slowestMs) slowestGame = quickGame;
}

// The long game is founded now. It has three moves during the load, and ends after it.
await longGame.step();
await longGame.step();
await visit(0);
record.okMs.length = record.deliveryMs.length = record.queryMs.length = record.visitMs.length = 0;
console.log('ready');
const playing = Promise.all([
  repeat(async (turn) => (turn % 8 === 0 && turn <= 24 ? longGame.step() : undefined), 100),
  stopsNewGames || repeat(playQuickGames, 50),
  repeat(visit, 300),
]);
await once(process.stdin.resume(), 'end');
isPlaying = false;
await playing;
await noted(Promise.all([longGame.finish(), quickGame?.finish()]));
for (const game of new Set([longGame, slowestGame])) await noted(game.expectRightVerdict());
sender.close();
opponent.close();
console.log(JSON.stringify(record));
