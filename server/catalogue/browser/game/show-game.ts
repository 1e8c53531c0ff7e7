// Draws and checks a whole game from its events and its module. It fetches nothing, and needs no markup.

import { unixSeconds } from '../../../../shared/clock.js';
import type { Sandbox } from '../../../../shared/module/worker.js';
import type { NostrEvent } from '../../../../shared/nostr/event.js';
import {
  allowsVerdict,
  inLightOfReceipts,
  type TrustedKeys,
  vouchFor,
} from '../../../../shared/receipt/vouching.js';
import type { SessionEvents } from '../../../../shared/session/events.js';
import { report, stepIn } from '../steps.js';
import type { PlayerNames } from './cards.js';
import { GameLayout } from './game-layout.js';
import { Judge, type Judged } from './judge.js';
import { AWAITING_CONSENT, CHECKING, failureOutcome, replayOutcome } from './outcome.js';
import { receiptTone, withheldOutcome, withReceipt } from './receipt.js';

export interface GameToShow {
  /** The id of its Game Session. */
  session: string;
  /** All its events, unchecked and in any order. This may be called again. */
  events(): AsyncGenerator<NostrEvent>;
  /** Gives what should be the module with that digest. */
  module(digest: string): Promise<Uint8Array>;
  sandbox: Sandbox;
  names?: PlayerNames;
  /** The timing relay's own word on its key, if the events come from there. Never take it from a copy of the game. */
  relayKey?: string;
  /** The events are fresh, and new ones will be passed to `add`. */
  isLive?: boolean;
  /** Whether the module may run without a click. By default it may. */
  mayRun?(digest: string): boolean;
  /** Milliseconds since the Unix epoch, where a better clock is known than the reader's. */
  clock?: () => number;
  /** Called after each check that the module has finished. */
  onJudged?(findings: Findings): void;
}

export interface Findings extends Judged {
  /** Of the module. */
  digest: string;
  isVouched: boolean;
}

export class GameView {
  private readonly layout: GameLayout;
  private readonly judge: Judge;
  private namedKeys: readonly string[] = [];
  private hasConsent: boolean = false;
  private isLive: boolean;
  private isChecking: boolean = false;
  private isStale: boolean = false;

  constructor(
    root: HTMLElement,
    private readonly game: GameToShow,
  ) {
    this.layout = new GameLayout(root, game.names ?? {}, {
      onAsked: () => {
        this.hasConsent = true;
        this.layout.say(CHECKING);
        void this.check();
      },
      onNamed: (keys) => {
        this.namedKeys = keys;
        this.layout.say(CHECKING);
        void this.check();
      },
    });
    this.isLive = game.isLive === true;
    this.judge = new Judge(game.session, game.events, stepIn(this.layout.steps));
    this.layout.say(CHECKING);
  }

  /** Says whether new events are being passed to `add`, so that the clocks can run. */
  setLive(isLive: boolean): void {
    if (isLive === this.isLive) return;
    this.isLive = isLive;
    void this.check();
  }

  add(event: NostrEvent): void {
    if (this.judge.hasVerified(event)) return;
    this.judge.added.push(event);
    void this.check();
  }

  /** Reads the game's events again. */
  async refresh(): Promise<void> {
    await this.judge.readAgain();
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
      try {
        events = await this.judge.readGame();
        this.layout.introduce(events);
        await this.replay(events);
      } catch (error) {
        this.layout.showUnjudged(events, failureOutcome(error), 'Try again');
        this.judge.forget();
        await this.judge.rest();
      }
    }
    this.isChecking = false;
  }

  /** As they are now: the reader may name one while the module runs. */
  private keys(): TrustedKeys {
    return { relay: this.game.relayKey, named: this.namedKeys };
  }

  private async replay(events: SessionEvents): Promise<void> {
    const { game, judge, layout } = this;
    const { sandbox, module, clock = Date.now } = game;
    const rules = await judge.readRules(events);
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

    const judged = await judge
      .replay(events, rules, run, unixSeconds(clock))
      .catch((error: unknown) => Promise.reject(inLightOfReceipts(error, events, this.keys())));
    const { replay } = judged;

    const keys = this.keys();
    const vouching = vouchFor(events, replay, keys);
    const isRunning = this.isLive && replay.verdict === null;
    const now = isRunning ? (): number => clock() / 1000 : undefined;
    report(layout.steps, 'Receipt', receiptTone(vouching), vouching.text);
    if (allowsVerdict(vouching, replay, keys)) {
      const outcome = withReceipt(replayOutcome(replay, isRunning), vouching, game.relayKey !== undefined);
      layout.showJudged(events, judged, outcome, now);
    } else layout.showWithheld(events, judged, withheldOutcome(vouching));
    game.onJudged?.({ ...judged, digest: rules.digest, isVouched: vouching.status === 'vouched' });
    if (replay.verdict || !this.isLive) await judge.rest();
  }
}

/** Takes over `root`. It also takes the arrow keys and the address's fragment, so a page has room for one game. */
export function showGame(root: HTMLElement, game: GameToShow): GameView {
  const view = new GameView(root, game);
  void view.check();
  return view;
}
