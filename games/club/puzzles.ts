// Answers each Composition that names the club, once. The relay is its only memory, so a restart misses none.

import { LRUCache } from 'lru-cache';
import { queryPages } from '../../client/network/relay/paged-query.js';
import { processSandbox } from '../../client/rules/run/sandbox.js';
import {
  type Composition,
  draftValidation,
  type PuzzleStatus,
  readComposition,
} from '../../shared/club/composition.js';
import { messageOf } from '../../shared/failure.js';
import { linkedAbort } from '../../shared/linked-abort.js';
import { NoAnswer } from '../../shared/module/errors.js';
import { withHost } from '../../shared/module/worker.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { checkAuthenticity, hasValidSignature } from '../../shared/nostr/signature.js';
import { tryReading } from '../../shared/session/sifter.js';
import { marked, NonConforming } from '../../shared/session/tags.js';
import type { Desk } from './desk.js';
import { judgePuzzle } from './puzzles-walk.js';

type PuzzleDesk = Pick<Desk, 'connection' | 'signer' | 'pubkey' | 'modules' | 'logger' | 'timeoutMs'>;

/** For one puzzle in all. */
const TIMEOUT_MS = 20_000;
/** Further ones are left on the relay, for the next look through all. */
const MAX_WAITING = 64;
const PAGE_SIZE = 100;
/** In one run. */
const MAX_TRIES = 3;
const MAX_REMEMBERED = 10_000;
const RETRY_MS = 60_000;
const TICK_MS = 250;

export class PuzzleValidator {
  private readonly arrivals: NostrEvent[] = [];
  private readonly failures: LRUCache<string, number> = new LRUCache({ max: MAX_REMEMBERED });
  private readonly stopping: AbortController = new AbortController();
  private readonly filter: WireFilter;
  private readonly unsubscribe: () => void;
  private readonly working: Promise<void>;
  private lookAtMs: number = Infinity;

  constructor(private readonly desk: PuzzleDesk) {
    this.filter = { kinds: [Kind.composition], '#p': [desk.pubkey] };
    // A Composition may have any date, so what was missed is found only by a look through all.
    this.unsubscribe = desk.connection.subscribe(
      { ...this.filter, limit: 0 },
      {
        onEvent: (event) => (this.arrivals.length < MAX_WAITING ? this.arrivals.push(event) : this.lookIn(0)),
        onSync: () => this.lookIn(0),
        onRefusal: () => {},
      },
    );
    this.working = this.work();
  }

  /** Resolves once its module has stopped. An answer that is on its way ends with the connection. */
  stop(): Promise<void> {
    this.unsubscribe();
    this.stopping.abort();
    return this.working;
  }

  private lookIn(waitMs: number): void {
    this.lookAtMs = Math.min(this.lookAtMs, performance.now() + waitMs);
  }

  private async work(): Promise<void> {
    const { connection, logger } = this.desk;
    const isOver = (): boolean => this.stopping.signal.aborted || connection.link.isClosed;
    while (!isOver()) {
      try {
        await connection.link.waitFor(TICK_MS);
        await this.answerArrivals();
        if (performance.now() >= this.lookAtMs && connection.isOnline) await this.lookThroughAll();
      } catch (error) {
        if (!isOver()) logger('warn', 'puzzles could not be read or answered', { cause: messageOf(error) });
        this.lookIn(RETRY_MS);
      }
    }
  }

  private async answerArrivals(): Promise<void> {
    for (const event of this.arrivals.splice(0)) await this.answer(event);
  }

  private async lookThroughAll(): Promise<void> {
    const { connection, logger } = this.desk;
    this.lookAtMs = Infinity;
    const answerPage = async (events: NostrEvent[]): Promise<void> => {
      const own = events.filter((event) => this.puzzleIn(event));
      const answered = await this.answeredAmong(own);
      for (const event of own) {
        await this.answerArrivals();
        if (!answered.has(event.id) && !(await checkAuthenticity(event, hasValidSignature)))
          await this.answer(event);
      }
    };
    const relay = await connection.link.whenTrusted();
    const { gaps } = await queryPages(relay, this.filter, answerPage, { pageSize: PAGE_SIZE });
    if (gaps[0]) logger('warn', 'some puzzles could not be read', { cause: gaps[0] });
  }

  private puzzleIn(event: NostrEvent): Composition | undefined {
    const puzzle = tryReading(event, readComposition);
    if (puzzle instanceof NonConforming || !this.desk.modules.has(puzzle.rules)) return undefined;
    return marked(event, 'p', 'validator').includes(this.desk.pubkey) ? puzzle : undefined;
  }

  private async answeredAmong(events: readonly NostrEvent[]): Promise<Set<string>> {
    const { connection, pubkey } = this.desk;
    const filter = { kinds: [Kind.validation], authors: [pubkey], '#e': events.map(({ id }) => id) };
    const answers = events.length === 0 ? [] : await connection.query(filter);
    return new Set(answers.flatMap((answer) => marked(answer, 'e', 'composition')));
  }

  private async answer(event: NostrEvent): Promise<void> {
    const { connection, signer, pubkey, logger } = this.desk;
    const { signal } = this.stopping;
    signal.throwIfAborted();
    const puzzle = this.puzzleIn(event);
    const failures = this.failures.get(event.id) ?? 0;
    if (!puzzle || failures === MAX_TRIES || (await this.answeredAmong([event])).size > 0) return;
    const status = await this.judge(puzzle).catch((error: unknown) => {
      signal.throwIfAborted();
      logger('warn', 'a puzzle got no answer', { composition: event.id, cause: messageOf(error) });
      this.failures.set(event.id, failures + 1);
      this.lookIn(RETRY_MS);
    });
    if (!status) return;
    // The key has one rate, of which puzzles get only what pairings and ratings leave.
    while (!connection.isIdle(pubkey) && !signal.aborted) await connection.link.waitFor(TICK_MS);
    signal.throwIfAborted();
    await connection.publish(draftValidation(event, status), signer);
    logger('info', 'validated', { composition: event.id, status });
  }

  /** In a process of its own, so that no other work of the club waits for it. */
  private async judge(puzzle: Composition): Promise<PuzzleStatus | undefined> {
    const { modules, timeoutMs = TIMEOUT_MS } = this.desk;
    const module = modules.get(puzzle.rules);
    const late = new NoAnswer(`the puzzle took over ${timeoutMs} ms`);
    const { signal, release } = linkedAbort(this.stopping.signal, timeoutMs, late);
    try {
      const sandbox = processSandbox({ signal });
      return (
        module && (await withHost(sandbox, module.bytes, (host) => judgePuzzle(host, module.game, puzzle)))
      );
    } finally {
      release();
    }
  }
}
