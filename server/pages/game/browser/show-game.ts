// Draws and checks a whole game from its events and its module. It fetches nothing, and needs no markup.

import { unixSeconds } from '../../../../shared/clock.js';
import type { Sandbox } from '../../../../shared/module/worker.js';
import type { NostrEvent } from '../../../../shared/nostr/event.js';
import { type Judgement, judgeFailure, judgeGame } from '../../../../shared/receipt/judgement.js';
import type { Trust } from '../../../../shared/receipt/trust.js';
import type { SessionEvents } from '../../../../shared/session/events.js';
import { stepIn } from '../../browser/steps.js';
import type { PlayerNames } from '../../names.js';
import { GameChecks, type Replayed } from './game-checks.js';
import { GameLayout } from './game-layout.js';
import { AWAITING_CONSENT, CHECKING, failureOutcome, type Vantage } from './outcome.js';

export interface GameToShow {
  /** The id of its Game Session. */
  session: string;
  /** All its events, unchecked and in any order. This may be called again. */
  events(): AsyncGenerator<NostrEvent>;
  /** Gives what should be the module with that digest. */
  module(digest: string): Promise<Uint8Array>;
  sandbox: Sandbox;
  namesOf(keys: string[]): Promise<PlayerNames>;
  ratings?: Record<string, number | undefined>;
  /** The address that a key is added to, for its player's page. */
  playerPages?: string;
  /** What the server of this page knows. A saved file has none. */
  trust?: Trust;
  /** The events are fresh, and new ones will be passed to `add`. */
  isLive?: boolean;
  /** Whether the module may run without a click. By default it may. */
  mayRun?(digest: string): boolean;
  /** Milliseconds since the Unix epoch, where a better clock is known than the reader's. */
  clock?: () => number;
  /** Called after each check that the module has finished. */
  onJudged?(findings: CheckedGame): void;
}

export interface CheckedGame extends Replayed {
  /** Of the module. */
  digest: string;
  /** As in a judgement, whichever key the reader has named. */
  dueAt: Judgement['dueAt'];
  /** The second at which the game was judged. */
  now: number;
  /** The last `refresh` has failed. */
  isUnread: boolean;
}

export class ShownGame {
  private readonly layout: GameLayout;
  private readonly checks: GameChecks;
  private namedKeys: readonly string[] = [];
  private hasConsent: boolean = false;
  private connection: Vantage['connection'];
  private isUnread: boolean = false;
  private names?: PlayerNames;
  private isChecking: boolean = false;
  private isStale: boolean = false;

  constructor(
    root: HTMLElement,
    private readonly game: GameToShow,
  ) {
    this.layout = new GameLayout(root, game.playerPages, {
      onAsked: () => {
        this.hasConsent = true;
        this.layout.say(CHECKING);
        void this.check();
      },
      onNamed: (keys) => {
        this.namedKeys = keys;
        this.layout.say(CHECKING);
        // A game that goes on has a newer receipt by now.
        void (this.connection === 'live' ? this.refresh() : this.check());
      },
    });
    this.connection = game.isLive ? 'live' : undefined;
    this.checks = new GameChecks(game.session, game.events, stepIn(this.layout.steps));
    this.layout.say(CHECKING);
  }

  /** Says whether new events are being passed to `add`, so that the clocks can run. */
  setConnection(connection: Vantage['connection']): void {
    if (connection === this.connection) return;
    this.connection = connection;
    void this.check();
  }

  add(event: NostrEvent): void {
    if (this.checks.hasVerified(event)) return;
    this.checks.added.push(event);
    void this.check();
  }

  /** Reads the game's events again. */
  async refresh(): Promise<void> {
    this.isUnread = !(await this.checks.readAgain());
    return this.check();
  }

  /** One check runs at a time, and one more follows it for all that has happened meanwhile. */
  async check(): Promise<void> {
    this.isStale = true;
    if (this.isChecking) return;
    this.isChecking = true;
    while (this.isStale) {
      this.isStale = false;
      let events: SessionEvents | undefined;
      const trust = { ...this.game.trust, named: this.namedKeys };
      try {
        events = await this.checks.readGame(trust);
        this.names ??= await this.game.namesOf(Object.values(events.session.players));
        this.layout.introduce(events, this.names, this.game.ratings);
        await this.replay(events, trust);
      } catch (error) {
        this.layout.showUnjudged(events, failureOutcome(error), 'Try again');
        this.checks.forget();
        await this.checks.rest();
      }
    }
    this.isChecking = false;
  }

  private async replay(events: SessionEvents, trust: Trust): Promise<void> {
    const { game, checks, layout } = this;
    const { sandbox, module, clock = Date.now } = game;
    const rules = await checks.readRules(events);
    if (!this.hasConsent && game.mayRun?.(rules.digest) === false) {
      return layout.showUnjudged(events, AWAITING_CONSENT, 'Replay in this browser');
    }
    this.hasConsent = true;
    const run = {
      sandbox,
      module,
      ownModule: layout.ownModule,
      offerOwnModule: () => layout.offerOwnModule(),
    };

    // While moves may be missing, the passing of time must make nobody lose.
    const { isUnread } = this;
    const connection = isUnread ? 'offline' : this.connection;
    const now = unixSeconds(clock);
    const isCutOff = connection !== undefined && connection !== 'live';
    const judged = await checks
      .replay(events, rules, run, isCutOff ? 0 : now)
      .catch((error: unknown) => Promise.reject(judgeFailure(error, events, trust)));
    const { replay } = judged;

    const judgement = judgeGame(events, replay, trust);
    const isRunning = connection === 'live' && now >= replay.session.start;
    // The reader may have named a key while the module ran, and the check that follows goes by it.
    if (trust.named === this.namedKeys)
      layout.showJudged(
        events,
        judged,
        judgement,
        { trust, now, connection },
        isRunning ? () => clock() / 1000 : undefined,
      );
    const { dueAt } = trust.named?.length ? judgeGame(events, replay, { ...game.trust }) : judgement;
    game.onJudged?.({ ...judged, digest: rules.digest, dueAt, now, isUnread });
    if (!connection || replay.conclusions.some(({ canonical }) => canonical)) await checks.rest();
  }
}

/** Takes over `root`. It also takes the arrow keys and the address's fragment, so a page has room for one game. */
export function showGame(root: HTMLElement, game: GameToShow): ShownGame {
  const view = new ShownGame(root, game);
  void view.check();
  return view;
}
