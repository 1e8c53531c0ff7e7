// Finds the games to rate: those that get a claim while the club listens, and in a sweep all that it has missed.

import { Failure, messageOf } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { parentOf } from '../../shared/receipt/selection.js';
import { Earliest, oldestFirst } from '../../shared/session/earliest.js';
import type { Desk } from './desk.js';
import { Judge, RULINGS_AT_ONCE } from './judge.js';
import { RatingLedger } from './ledger.js';

/** A session, with the stamp of its first claim. */
interface Claimed {
  id: string;
  created_at: number;
}

interface Waiting extends Claimed {
  /** By the relay's clock, when a receipt can cover its claim. Infinite while it waits for another claim. */
  dueAt: number;
  /** Each reading doubles the rest before the next, so that a flood of claims buys few. */
  readings: number;
  restsUntilMs: number;
  /** Since its last claim. */
  retries: number;
}

/** Both of games that are heard of and of those that one sweep lists. The rest are left for a later sweep. */
const MAX_WAITING = 10_000;
/** After the relay's window for a claim's stamp has closed. */
const RECEIPT_SECONDS = 3;
const MAX_RETRIES = 8;
const FIRST_REST_MS = 250;
const LAST_REST_MS = 60_000;
const SWEEP_INTERVAL_MS = 600_000;
/** Games that never get a result are read in every sweep, so sweeps get a tenth of the time at most. */
const SWEEP_REST_FACTOR = 9;
const TICK_MS = 100;

const restMs = (times: number): number => Math.min(FIRST_REST_MS * 2 ** times, LAST_REST_MS);

export class Rater {
  /** Resolves once the connection is closed. Rejects if the club's settings do not fit its ratings. */
  readonly ended: Promise<void>;
  private readonly judge: Judge;
  private readonly ledger: RatingLedger;
  private readonly waiting: Map<string, Waiting> = new Map();
  /** The sweep under way: its games, oldest first, and the second from which it has yet to list them. */
  private sweep: { games: Claimed[]; from: number; beganMs: number } | undefined;
  private sweepAtMs: number = Infinity;
  private failedListings: number = 0;
  /** A sweep goes first, since its games are older, but only while it finds something to rate. */
  private isSweepsTurn: boolean = true;

  constructor(private readonly desk: Desk) {
    this.judge = new Judge(desk, false);
    this.ledger = new RatingLedger(desk);
    desk.connection.subscribe(
      { kinds: [Kind.conclusion], limit: 1 },
      {
        onEvent: (claim) => this.hear(claim),
        // Claims may have come while the club was away.
        onSync: () => {
          this.sweepAtMs = 0;
        },
        onRefusal: ({ message }) =>
          desk.logger('warn', 'the relay does not send conclusions', { cause: message }),
      },
    );
    this.ended = this.work().finally(() => this.judge.close());
  }

  private hear(claim: NostrEvent): void {
    const id = parentOf(claim);
    if (id && !this.ledger.has(id)) this.expect({ id, created_at: claim.created_at });
  }

  private expect(claimed: Claimed): void {
    const { terms } = this.desk.connection;
    const stamp = Math.min(claimed.created_at, terms.now() + terms.maxFutureSeconds);
    const game = this.waiting.get(claimed.id) ?? {
      ...claimed,
      dueAt: Infinity,
      readings: 0,
      restsUntilMs: 0,
    };
    const dueAt = Math.min(game.dueAt, stamp + terms.maxPastSeconds + RECEIPT_SECONDS);
    this.waiting.set(game.id, Object.assign(game, { dueAt, retries: 0 }));
    if (this.waiting.size > MAX_WAITING) this.waiting.delete(this.waiting.keys().next().value as string);
  }

  private async work(): Promise<void> {
    const { connection, logger } = this.desk;
    const { link } = connection;
    for (let failures = 0; !link.isClosed; ) {
      try {
        await link.whenTrusted(Infinity);
        await this.ledger.open();
        if (!(await this.step())) await link.waitFor(TICK_MS);
        failures = 0;
      } catch (error) {
        if (link.isClosed) return;
        if (error instanceof Failure && error.kind === 'usage') throw error;
        logger('error', 'ratings are held up', { cause: messageOf(error) });
        await link.waitFor(restMs(failures++)).catch(() => {});
      }
    }
  }

  /** Says whether there was work. If it throws, every game stays where it was. */
  private async step(): Promise<boolean> {
    await this.listGames();
    const [now, nowMs] = [this.desk.connection.now(), performance.now()];
    const due = [...this.waiting.values()].filter((game) => game.dueAt <= now && game.restsUntilMs <= nowMs);
    const swept = this.isSweepsTurn || due.length === 0 ? (this.sweep?.games ?? []) : [];
    const isSwept = swept.length > 0;
    const batch = (isSwept ? swept : due.sort(oldestFirst)).slice(0, RULINGS_AT_ONCE);
    if (batch.length === 0) return false;
    // First, so that a claim which comes during the reading calls for another.
    const taken = isSwept ? [] : (batch as Waiting[]);
    for (const game of taken) game.dueAt = Infinity;
    const { rated, unsure } = await this.rateAmong(batch).catch((error: unknown) => {
      for (const game of taken) game.dueAt = now;
      throw error;
    });
    for (const game of taken) {
      game.restsUntilMs = performance.now() + restMs(game.readings++);
      if (unsure.has(game.id) && game.retries++ < MAX_RETRIES) game.dueAt = now;
    }
    for (const game of swept.splice(0, batch.length))
      if (unsure.has(game.id) && !this.waiting.has(game.id)) this.expect(game);
    this.isSweepsTurn = !isSwept || rated > 0;
    return true;
  }

  private async rateAmong(batch: readonly Claimed[]): Promise<{ rated: number; unsure: Set<string> }> {
    const { judge, ledger } = this;
    const sessions: NostrEvent[] = [];
    const ids = batch.map(({ id }) => id).filter((id) => !ledger.has(id));
    const refused = await judge.eachMatch(
      ids,
      (some) => ({ ids: some, kinds: [Kind.gameSession] }),
      (one) => sessions.push(one),
    );
    const rulings = [...(await judge.rule(sessions))];
    const confirmed = rulings.flatMap(([id, ruling]) =>
      ruling.status === 'confirmed' ? { id, created_at: ruling.concludedAt, game: ruling.game } : [],
    );
    for (const { game } of confirmed.sort(oldestFirst)) await ledger.rate(game);
    for (const { id } of batch) if (ledger.has(id)) this.waiting.delete(id);
    for (const [session, ruling] of rulings) {
      // Once, and not again in every sweep.
      if (ruling.status !== 'confirmed' && this.waiting.get(session)?.readings === 0)
        this.desk.logger('info', 'not rated', { session, cause: ruling.reason });
    }
    const unsure = rulings.filter(([, { status }]) => status === 'unverified' || status === 'unread');
    return { rated: confirmed.length, unsure: new Set([...refused, ...unsure.map(([id]) => id)]) };
  }

  /** Begins a sweep that is due, goes on with one, or ends it. No rated game is replayed, nor one without a claim. */
  private async listGames(): Promise<void> {
    const nowMs = performance.now();
    if (this.sweep?.from === Infinity && this.sweep.games.length === 0) {
      const pauseMs = Math.max(SWEEP_INTERVAL_MS, SWEEP_REST_FACTOR * (nowMs - this.sweep.beganMs));
      [this.sweep, this.sweepAtMs] = [undefined, Math.min(this.sweepAtMs, nowMs + pauseMs)];
    }
    if (!this.sweep && nowMs >= this.sweepAtMs)
      [this.sweep, this.sweepAtMs, this.isSweepsTurn] = [
        { games: [], from: 0, beganMs: nowMs },
        Infinity,
        true,
      ];
    const { sweep, judge } = this;
    if (!sweep || sweep.games.length > 0) return;
    const found = new Earliest<Claimed>(MAX_WAITING);
    const listing = judge.eachPage(async (sessions) => {
      const firstClaims = new Map(
        sessions.flatMap(({ id }) => (this.ledger.has(id) ? [] : [[id, Infinity]])),
      );
      await judge.eachMatch(
        [...firstClaims.keys()],
        (some) => ({ kinds: [Kind.conclusion], '#e': some }),
        (claim) => {
          const id = parentOf(claim) ?? '';
          if (claim.created_at < (firstClaims.get(id) ?? 0)) firstClaims.set(id, claim.created_at);
        },
      );
      for (const [id, created_at] of firstClaims)
        if (Number.isFinite(created_at) && created_at >= sweep.from) found.add({ id, created_at });
    });
    // Neither the games that it has found nor those that end meanwhile wait for a list that cannot be had.
    try {
      await listing;
      this.failedListings = 0;
    } catch (error) {
      if (this.desk.connection.link.isClosed) throw error;
      this.desk.logger('warn', 'not all games could be listed', { cause: messageOf(error) });
      this.sweepAtMs = Math.min(this.sweepAtMs, performance.now() + restMs(this.failedListings++));
    }
    // A second with more games than fit is passed over, or the sweep would never end.
    [sweep.games, sweep.from] = [found.sorted(), Math.max(found.horizon(), sweep.from + 1)];
  }
}
