// Follows one game on the relay, and keeps its view fresh.

import { Failure } from '../../shared/failure.js';
import type { Seat } from '../../shared/module/abi.js';
import { NoAnswer } from '../../shared/module/errors.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { oldestFirst } from '../../shared/session/earliest.js';
import { type FoundedSession, pairingOf, playFilter } from '../../shared/session/events.js';
import type { Founding } from '../../shared/session/founding.js';
import { type GameSession, readGameSession } from '../../shared/session/session.js';
import { tryReading } from '../../shared/session/sifter.js';
import { NonConforming, seatOf, timingKeyOf } from '../../shared/session/tags.js';
import type { GameView, Rules } from './api.js';
import { type Context, settledTime, TICK_MS } from './context.js';
import { demandNoOtherKey } from './timing-key.js';
import { type Assessment, ViewMaker } from './view-maker.js';

/** A Conclusion can still be overtaken by an event that was on its way. */
const LINGER_MS = 10_000;

export function sessionsFilter({ id, founders }: Founding): WireFilter {
  return { kinds: [Kind.gameSession], authors: founders, '#e': [id] };
}

/** What an authentic event says, if it is a session of that founding which starts as the module does. */
export function playableSession(
  event: NostrEvent,
  founding: Founding,
  rules: Rules,
): GameSession | undefined {
  const session = tryReading(event, () => readGameSession(event, founding));
  if (session instanceof NonConforming) return undefined;
  return rules.description.positions[pairingOf(session)] === session.position ? session : undefined;
}

export class LiveGame {
  event!: NostrEvent;
  session!: GameSession;
  seat: Seat | null = null;
  maker!: ViewMaker;
  assessment!: Assessment;
  /** Why the game is no longer followed. */
  ended?: unknown;
  private lastMaker?: ViewMaker;

  private isSynced: boolean = false;
  private judging: Promise<void> = Promise.resolve();
  private isJudgingDue: boolean = false;
  private readonly watchers: Set<() => void> = new Set();
  private stopPlays?: () => void;
  private readonly stopSessions: () => void;
  private readonly ticker: ReturnType<typeof setInterval>;
  private lingering?: ReturnType<typeof setTimeout>;

  constructor(
    private readonly context: Context,
    private readonly founded: FoundedSession,
    /** The founding, and the Open Challenges behind it. */
    private readonly origins: readonly NostrEvent[],
    readonly rules: Rules,
    private readonly onEnd: () => void,
  ) {
    const { connection } = context;
    // Both paired players may found the game, and only the earliest session counts.
    let isCaughtUp = false;
    this.stopSessions = connection.subscribe(sessionsFilter(founded.founding), {
      onEvent: (event) => isCaughtUp && this.consider(event),
      onSync: (stored) => {
        isCaughtUp = true;
        const first = stored.find((event) => playableSession(event, founded.founding, rules));
        if (!first) throw connection.socket.failure(`the session ${founded.session.id} is not there`);
        this.consider(first);
      },
      onError: (error) => this.fail(error),
    });
    this.ticker = setInterval(() => this.tick(), TICK_MS);
  }

  get view(): GameView {
    return this.assessment.view;
  }

  /** Calls `onChange` with each new view, and when the game is no longer followed. */
  listen(onChange: () => void): () => void {
    this.watchers.add(onChange);
    return () => void this.watchers.delete(onChange);
  }

  /** Resolves with the first view that is wanted, which may be the present one. */
  until(isWanted: (view: GameView) => boolean): Promise<GameView> {
    return new Promise((resolve, reject) => {
      const check = (): void => {
        if (this.assessment && isWanted(this.view)) resolve(this.view);
        else if (this.ended) reject(this.ended);
        else return;
        stop();
      };
      const stop = this.listen(check);
      check();
    });
  }

  /** Takes in one event, and resolves once the view holds it. */
  async absorb(event: NostrEvent): Promise<GameView> {
    // A player's own event comes twice, with its OK and by the subscription, and is judged once.
    if (this.maker.add(event)) void this.refresh();
    await this.judging;
    return this.view;
  }

  /** Reads the game from the relay again, and resolves once the view is fresh. */
  async reread(): Promise<void> {
    for (const event of await this.context.connection.query(playFilter(this.session))) this.maker.add(event);
    await this.refresh();
  }

  close(reason: unknown = new Failure('usage', 'the game is closed')): void {
    if (this.ended) return;
    this.ended = reason;
    this.stopSessions();
    this.stopPlays?.();
    clearInterval(this.ticker);
    clearTimeout(this.lingering);
    this.onEnd();
    for (const watcher of [...this.watchers]) watcher();
  }

  private fail(error: unknown): void {
    // Before the first view, it is the opener who hears of it. A concluded game was about to close anyway.
    if (this.assessment && this.view.status !== 'concluded' && !this.ended)
      this.context.inBackground(() => Promise.reject(error));
    this.close(error);
  }

  private consider(event: NostrEvent): void {
    if (this.event && oldestFirst(event, this.event) >= 0) return;
    const session = playableSession(event, this.founded.founding, this.rules);
    if (!session) return;
    this.event = event;
    this.session = session;
    this.seat = seatOf(session.players, this.context.player?.pubkey ?? '') ?? null;
    this.maker = new ViewMaker({ ...this.founded, session }, this.rules, this.seat);
    this.isSynced = false;
    this.stopPlays?.();
    this.stopPlays = this.context.connection.subscribe(playFilter(session), {
      onEvent: (play) => this.isSynced && void this.absorb(play),
      onSync: (stored) => {
        this.isSynced = true;
        this.maker.replaceAll(stored);
        void this.refresh();
      },
      onError: (error) => this.fail(error),
    });
  }

  /** A player who has signed the session or a move plays on in any case, since to leave would be to lose on time. */
  private demandOwnKey({ moves, conclusions }: GameView): void {
    const { seat, event, session, origins } = this;
    if (!seat || event.pubkey === session.players[seat]) return;
    if ([...moves, ...conclusions].some((one) => one.seat === seat)) return;
    const own = origins.find(({ pubkey }) => pubkey === session.players[seat]);
    const theirs = [...origins, event].filter(({ pubkey }) => pubkey === event.pubkey);
    demandNoOtherKey(theirs, own && timingKeyOf(own));
  }

  private tick(): void {
    // Offline, a move may have been made that we do not know of.
    const { connection } = this.context;
    if (connection.isOnline && connection.now() > this.assessment?.validUntil) void this.refresh();
  }

  /** One assessment at a time, and one more for all that came meanwhile. */
  private refresh(): Promise<void> {
    if (!this.isJudgingDue) this.judging = this.judging.then(() => this.rejudge());
    this.isJudgingDue = true;
    return this.judging;
  }

  private async rejudge(): Promise<void> {
    this.isJudgingDue = false;
    if (this.ended || !this.isSynced) return;
    const { maker, context } = this;
    const now = context.connection.now();
    try {
      const moment = { now, settled: settledTime(context) };
      // A worker can miss its time because the machine slept.
      const next = await maker.assess(moment).catch((error: unknown) => {
        if (error instanceof NoAnswer && !this.ended) return maker.assess(moment);
        throw error;
      });
      if (this.ended || maker !== this.maker) return;
      this.demandOwnKey(next.view);
      const isSame =
        maker === this.lastMaker && JSON.stringify(next.view) === JSON.stringify(this.assessment?.view);
      this.assessment = isSame ? { ...next, view: this.view } : next;
      this.lastMaker = maker;
      if (isSame) return;
    } catch (error) {
      return this.fail(error);
    }
    for (const watcher of [...this.watchers]) watcher();
    clearTimeout(this.lingering);
    const closing = this.view.conclusions.find(({ canonical }) => canonical);
    if (!closing || this.ended) return;
    if (closing.at < now - LINGER_MS / 1000) this.close();
    else this.lingering = setTimeout(() => this.close(), LINGER_MS);
  }
}
