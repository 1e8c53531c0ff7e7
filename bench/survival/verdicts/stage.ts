// One real server that can be stopped and started again at its address, with the games that are played on it.
import { randomInt } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { account, sign } from '../../../test/support/events.js';
import type { Ok, RelayPeer } from '../../../test/support/relay-peer.js';
import { ask, connectPeer } from '../peers.js';
import { run, Server } from '../processes.js';
import type { Trial } from '../trial.js';
import type { Game, Mishaps } from './truth.js';

/** The relay's clock begins so far behind that no jump takes it ahead of the readers'. */
const BEHIND_MS = 86_400_000;
/** Half of the shortest gap that a relay records. */
const SILENCE_SECONDS = 1;
const WATCHER = account('watcher');

export class Stage {
  readonly root: string;
  readonly data: string;
  readonly archive: string;
  readonly games: Game[] = [];
  readonly mishaps: Mishaps = { outages: [], silences: [], breaks: [], isDamaged: false };
  /** Below the ports that the system hands out, so that nobody is given it while the server is down. */
  port: number = 0;
  key: string = '';
  isInPlay: boolean = true;
  server!: Server;
  peer!: RelayPeer;
  private shiftMs: number = -BEHIND_MS;
  private heardAt: number = this.time();

  /** `meet` counts a kind of case. */
  constructor(
    readonly trial: Trial,
    readonly meet: (kind: string) => void,
  ) {
    this.root = trial.directory();
    this.data = join(this.root, 'data');
    this.archive = join(this.root, 'archive');
  }

  get url(): string {
    return `ws://127.0.0.1:${this.port}`;
  }

  /** By the relay's clock, in seconds. */
  time(): number {
    return (Date.now() + this.shiftMs) / 1000;
  }

  stamp(): number {
    return Math.floor(this.time());
  }

  waitUntil(time: number): Promise<void> {
    return sleep(Math.max(0, 1000 * (time - this.time()) + 5));
  }

  /** Only while the server is down. */
  skip(seconds: number): void {
    this.shiftMs += 1000 * seconds;
  }

  async open(): Promise<void> {
    for (let tries = 5; !this.server; tries--) {
      this.port = randomInt(20_000, 32_000);
      await this.start().catch((error: unknown) => (tries > 0 ? undefined : Promise.reject(error)));
    }
    const { body } = await ask(this.port, '/', { headers: { accept: 'application/nostr+json' } });
    this.key = JSON.parse(String(body)).self;
  }

  async start(): Promise<void> {
    const flags = ['--port', String(this.port), '--rate-limit', '0'];
    this.server = await Server.start(this.trial, this.data, flags, this.nodeFlags);
    this.peer = await connectPeer(this.port);
    void this.watch(await connectPeer(this.port));
  }

  /** Runs a command by the relay's clock. */
  async command(...args: string[]): Promise<{ code: number | string | null; output: string }> {
    return run(this.trial, args, this.nodeFlags);
  }

  /** Stamps and signs the event anew for as long as a slow machine makes it late. */
  async send(make: (stamp: number) => NostrEvent): Promise<Ok & { event: NostrEvent }> {
    for (let tries = 20; ; tries--) {
      const event = make(this.stamp());
      const answer = await this.peer.publish(event);
      if (answer.ok || !/in the past/.test(answer.message) || tries === 0) return { ...answer, event };
    }
  }

  /** Asking makes the relay sign what it can. */
  async collectReceipts(games: readonly Game[] = this.games): Promise<void> {
    for (const game of games) {
      const receipts = await this.peer.query({ kinds: [7425], '#e': [game.session.id] }).catch(() => []);
      game.receipts.push(
        ...receipts.reverse().filter(({ id }) => !game.receipts.some((one) => one.id === id)),
      );
    }
  }

  private get nodeFlags(): string[] {
    return ['--import', `${new URL('shifted-clock.mjs', import.meta.url)}?${this.shiftMs}`];
  }

  /** Writes throughout the play, so that a stall of the machine or of its disk is known without asking the relay. */
  private async watch(peer: RelayPeer): Promise<void> {
    const write = (): Promise<Ok> => peer.publish(sign(WATCHER, { content: String(this.time()) }));
    while (this.isInPlay && (await write().catch(() => false))) {
      const [from, to] = [this.heardAt, this.time()];
      if (to - from >= SILENCE_SECONDS) this.mishaps.silences.push({ from: from - 2, to: to + 2 });
      this.heardAt = to;
      await sleep(400);
    }
  }
}
