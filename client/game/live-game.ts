// Follows one game on the relay, and keeps its view fresh.

import { Failure, messageOf } from '../../shared/failure.js';
import type { Seat } from '../../shared/module/abi.js';
import { NoAnswer } from '../../shared/module/errors.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import { oldestFirst } from '../../shared/session/earliest.js';
import { type FoundedSession, playFilter } from '../../shared/session/events.js';
import type { GameSession } from '../../shared/session/session.js';
import { seatOf, timingKeyOf } from '../../shared/session/tags.js';
import type { SubscriptionHandlers } from '../network/relay/follow.js';
import type { GameView, Rules } from './api.js';
import { type Context, PRESSING_SILENCE_MS, settledTime, TICK_MS } from './context.js';
import { playableSession, sessionsFilter } from './sessions.js';
import { demandNoOtherKey } from './timing-key.js';
import { type Assessment, type Picture, type Settlement, ViewMaker } from './view-maker.js';

const REREAD_MS = 1_000;
/** With so much time for a move, the connection's own slow probes will do. */
const LEISURE_SECONDS = 3_600;

export class LiveGame {
  event!: NostrEvent;
  session!: GameSession;
  seat: Seat | null = null;
  maker!: ViewMaker;
  assessment!: Assessment;
  view!: GameView;
  /** Why the game is no longer followed. */
  ended?: unknown;

  /** The subscriptions that are behind, each with why. */
  private readonly paused: Map<'sessions' | 'plays', unknown> = new Map();
  private hasPlays: boolean = false;
  private settled: number = 0;
  /** What the view rests on, so that a view is made anew only for news. */
  private shown?: { maker: ViewMaker; text: string };
  private judging: Promise<void> = Promise.resolve();
  private isJudgingDue: boolean = false;
  private reading?: Promise<void>;
  private readAtMs: number = Number.NEGATIVE_INFINITY;
  private readonly watchers: Set<() => void> = new Set();
  private stopPlays?: () => void;
  private readonly stops: (() => void)[];

  constructor(
    private readonly context: Context,
    readonly founded: FoundedSession,
    /** The founding, and the Open Challenges behind it. */
    private readonly origins: readonly NostrEvent[],
    readonly rules: Rules,
    private readonly onEnd: () => void,
  ) {
    const { link } = context.connection;
    // Both paired players may found the game, and only the earliest session counts.
    const stopSessions = this.follow('sessions', sessionsFilter(founded.founding), {
      onEvent: (event) => this.event && this.consider(event),
      onSync: (stored) => {
        const first = stored.find((event) => playableSession(event, founded.founding, rules));
        if (!first) throw link.failure(`the session ${founded.session.id} is not there`);
        this.consider(first);
      },
    });
    const ticker = setInterval(() => this.tick(), TICK_MS);
    this.stops = [stopSessions, link.listen({ onChange: () => this.show() }), () => clearInterval(ticker)];
  }

  /** Calls `onChange` after each assessment, with each new view, and when the game is no longer followed. */
  listen(onChange: () => void): () => void {
    this.watchers.add(onChange);
    return () => void this.watchers.delete(onChange);
  }

  /** Resolves with the first view that is wanted, which may be the present one. */
  until(isWanted: (view: GameView) => boolean): Promise<GameView> {
    return new Promise((resolve, reject) => {
      const check = (): void => {
        if (this.view && isWanted(this.view)) resolve(this.view);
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

  /** Asks the relay for its time and then for the game, and resolves once the view holds both. */
  async reread(): Promise<void> {
    const { maker, session, context } = this;
    const settled = settledTime(context, await context.connection.readClock(true));
    for (const event of await context.connection.query(playFilter(session))) maker.add(event);
    if (maker === this.maker) this.settled = settled;
    await this.refresh();
  }

  /** Rereads if the relay should by now have what the view waits for. */
  async catchUp(): Promise<void> {
    const { settled = Infinity, closed = Infinity } = this.assessment.awaits;
    if (!this.ended && this.mayHaveClosed(Math.min(settled, closed), closed < Infinity))
      await this.tryReading();
  }

  /** Resolves once no ply can take the place of the last move, or the game is no longer followed. Rejects if a reading fails. */
  async whenLastMoveStands(): Promise<void> {
    const isOpen = (): boolean => !this.ended && this.evidence.closed < this.assessment.anchor;
    while (isOpen()) {
      if (this.mayHaveClosed(this.assessment.anchor, true)) await this.reread();
      if (isOpen()) await this.context.connection.link.waitFor(TICK_MS);
    }
  }

  close(reason: unknown = new Failure('usage', 'the game is closed')): void {
    if (this.ended) return;
    this.ended = reason;
    for (const stop of [...this.stops, this.stopPlays]) stop?.();
    this.onEnd();
    for (const watcher of [...this.watchers]) watcher();
  }

  private get evidence(): Settlement {
    const { terms } = this.context.connection;
    // The clock of `dev` may have been set back.
    this.settled = Math.min(this.settled, settledTime(this.context, terms.toldTime));
    const { settled } = this;
    return { settled, closed: terms.standsStill && settled > 0 ? Infinity : settled };
  }

  private mayHaveClosed(second: number, isMerelyWaiting: boolean): boolean {
    return (
      settledTime(this.context) >= second || (isMerelyWaiting && this.context.connection.terms.standsStill)
    );
  }

  /** A reading that fails leaves the view as cautious as it was, and another follows. */
  private tryReading(): Promise<void> {
    this.reading ??= this.reread()
      .catch(() => {})
      .then(() => {
        [this.reading, this.readAtMs] = [undefined, performance.now()];
      });
    return this.reading;
  }

  private follow(name: 'sessions' | 'plays', filter: WireFilter, handlers: SubscriptionHandlers): () => void {
    this.paused.set(name, undefined);
    return this.context.connection.subscribe(filter, {
      onEvent: (event) => !this.paused.has(name) && handlers.onEvent?.(event),
      onSync: (stored) => {
        handlers.onSync?.(stored);
        this.paused.delete(name);
        void this.refresh();
      },
      onPause: (why) => {
        this.paused.set(name, why);
        this.show();
      },
      // Before the first view, it is the opener who hears of it.
      onRefusal: (failure) => this.view || this.close(failure),
      onError: (error) => this.fail(error),
    });
  }

  private fail(error: unknown): void {
    // A concluded game was about to close anyway.
    if (this.view && this.view.status !== 'concluded' && !this.ended) {
      this.view = { ...this.view, connection: 'stopped', trouble: messageOf(error) };
      this.context.inBackground(() => Promise.reject(error));
    }
    this.close(error);
  }

  private consider(event: NostrEvent): void {
    if (this.event && oldestFirst(event, this.event) >= 0) return;
    const session = playableSession(event, this.founded.founding, this.rules);
    if (!session) return;
    this.event = event;
    this.session = session;
    this.seat = seatOf(session.players, this.context.player?.pubkey ?? '') ?? null;
    this.maker = new ViewMaker({ ...this.founded, session, founder: event.pubkey }, this.rules, this.seat);
    [this.hasPlays, this.settled] = [false, 0];
    this.stopPlays?.();
    this.stopPlays = this.follow('plays', playFilter(session), {
      onEvent: (play) => void this.absorb(play),
      onSync: (stored) => {
        this.hasPlays = true;
        this.maker.replaceAll(stored);
      },
    });
  }

  /** A player who has signed the session or a move plays on in any case, since to leave would be to lose on time. */
  private demandOwnKey({ moves, conclusions }: Picture): void {
    const { seat, event, session, origins } = this;
    if (!seat || event.pubkey === session.players[seat]) return;
    if ([...moves, ...conclusions].some((one) => one.seat === seat)) return;
    const own = origins.find(({ pubkey }) => pubkey === session.players[seat]);
    const theirs = [...origins, event].filter(({ pubkey }) => pubkey === event.pubkey);
    demandNoOtherKey(theirs, own && timingKeyOf(own));
  }

  private tick(): void {
    if (!this.view) return;
    const { link } = this.context.connection;
    const { first = 0, second = 0 } = this.view.allowances ?? {};
    if (Math.min(first, second) < LEISURE_SECONDS) void link.check(PRESSING_SILENCE_MS);
    if (link.trusted && performance.now() - this.readAtMs >= REREAD_MS) void this.catchUp();
  }

  /** One assessment at a time, and one more for all that came meanwhile. */
  private refresh(): Promise<void> {
    if (!this.isJudgingDue) this.judging = this.judging.then(() => this.reassess());
    this.isJudgingDue = true;
    return this.judging;
  }

  private async reassess(): Promise<void> {
    this.isJudgingDue = false;
    if (this.ended || !this.hasPlays) return;
    const { maker, evidence } = this;
    const isBehind = this.paused.has('plays');
    try {
      // A worker can miss its time because the machine slept.
      const next = await maker.assess(evidence).catch((error: unknown) => {
        if (error instanceof NoAnswer && !this.ended) return maker.assess(evidence);
        throw error;
      });
      if (this.ended || maker !== this.maker) return;
      this.demandOwnKey(next.picture);
      // Our own last move may end the game on the board, while a claim from before it is still to be read.
      const isUnsure = isBehind && next.picture.status === 'over' && !this.view?.verdict;
      this.assessment = isUnsure ? { ...next, picture: { ...next.picture, verdict: null } } : next;
    } catch (error) {
      return this.fail(error);
    }
    this.show(maker);
    // Until then, an event that was on its way can still overtake the Conclusion.
    if (this.view.status === 'concluded' && evidence.closed >= (this.assessment.awaits.closed ?? 0))
      this.close();
  }

  private condition(): Pick<GameView, 'connection' | 'trouble'> {
    const { link } = this.context.connection;
    if (!link.client) return { connection: 'offline', trouble: 'the connection to the relay is lost' };
    if (link.isDoubted) return { connection: 'stale', trouble: 'the relay does not answer' };
    if (this.paused.size === 0) return { connection: 'live', trouble: null };
    const why = [...this.paused.values()].find(Boolean);
    return { connection: 'stale', trouble: why ? messageOf(why) : 'the game is being read again' };
  }

  private show(maker: ViewMaker | undefined = this.shown?.maker): void {
    if (!maker || this.ended) return;
    const view = { ...this.assessment.picture, ...this.condition() };
    const text = JSON.stringify(view);
    if (maker !== this.shown?.maker || text !== this.shown.text)
      [this.view, this.shown] = [view, { maker, text }];
    for (const watcher of [...this.watchers]) watcher();
  }
}
