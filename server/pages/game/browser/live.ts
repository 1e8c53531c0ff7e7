// Follows a game at its timing relay, from the first check that finds it open until its receipt has come.

import { BROWSER_NETWORK } from '../../../../client/game/browser/network.js';
import { RelayConnection } from '../../../../client/network/connection/connection.js';
import { playFilter } from '../../../../shared/session/events.js';
import type { GameSession } from '../../../../shared/session/session.js';
import type { CheckedGame, ShownGame } from './show-game.js';

/** A game of Sanki has at most 600 moves. Beyond this, the page stays as it is until it is loaded again. */
const MAX_LIVE_EVENTS = 5000;
const RETRY_MS = 3000;
const RECEIPT_WAITS_MS: readonly number[] = [2000, 2000, 2000, 5000, 20_000, 60_000];
/** An older conclusion that has no receipt will not get one by waiting. */
const RECEIPT_WITHIN_SECONDS = 600;

export class LiveWatch {
  private connection?: RelayConnection;
  private isStarted: boolean = false;
  private isEnded: boolean = false;
  private isWaiting: boolean = false;
  private waits: number = 0;
  private timer?: ReturnType<typeof setTimeout>;

  /** `aheadMs` is how far the relay's clock was ahead of this browser's when the page was made. */
  constructor(
    private readonly relay: string,
    private readonly aheadMs: number,
  ) {}

  /** The relay's time in milliseconds. */
  clock(): number {
    return this.connection ? this.connection.now() * 1000 : Date.now() + this.aheadMs;
  }

  /** To be called after each check. */
  follow(view: ShownGame, { replay, dueAt, now, isUnread, view: { deadline } }: CheckedGame): void {
    clearTimeout(this.timer);
    if (isUnread) {
      this.timer = setTimeout(() => view.refresh(), RETRY_MS);
      return;
    }
    this.awaitReceipt(view, dueAt);
    if (replay.conclusions.some(({ canonical }) => canonical)) {
      this.end();
      return;
    }
    if (!this.isStarted) void this.start(view, replay.session);
    // No event says that the clocks have started or that one has run out, so the server is asked again by then.
    const next = now < replay.session.start ? replay.session.start : (deadline ?? 0) + 1;
    const watch = (): void => {
      this.timer = setTimeout(() => (this.clock() >= next * 1000 ? view.refresh() : watch()), 1000);
    };
    if (now < next) watch();
  }

  private awaitReceipt(view: ShownGame, dueAt: number | undefined): void {
    if (dueAt === undefined) this.waits = 0;
    const isRecent = dueAt !== undefined && this.clock() / 1000 < dueAt + RECEIPT_WITHIN_SECONDS;
    const waitMs = RECEIPT_WAITS_MS[this.waits];
    if (!isRecent || waitMs === undefined || this.isWaiting) return;
    this.isWaiting = true;
    setTimeout(() => {
      this.isWaiting = false;
      this.waits++;
      void view.refresh();
    }, waitMs);
  }

  private end(): void {
    this.isEnded = true;
    this.connection?.close();
    this.connection = undefined;
  }

  private async start(view: ShownGame, session: GameSession): Promise<void> {
    this.isStarted = true;
    const connection = await RelayConnection.open({ relay: this.relay }, BROWSER_NETWORK).catch(
      () => undefined,
    );
    if (this.isEnded) return connection?.close();
    if (!connection) {
      setTimeout(() => this.start(view, session), RETRY_MS);
      return view.setConnection('offline');
    }
    this.connection = connection;
    const giveUp = (): void => {
      this.end();
      view.setConnection('stopped');
    };
    let count = 0;
    connection.watchOnline((isOnline) => isOnline || this.isEnded || view.setConnection('offline'));
    connection.subscribe(playFilter(session), {
      onEvent: (event) => (++count > MAX_LIVE_EVENTS ? giveUp() : view.add(event)),
      onSync: () => this.isEnded || view.setConnection('live'),
      onError: giveUp,
    });
  }
}
