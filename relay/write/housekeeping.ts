// Removes what has expired (NIP-40) or was asked to vanish (NIP-62). The store spares permanent events.
// It also makes the rolls of games that were stored without one.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { unixSeconds } from '../../shared/clock.js';
import { messageOf } from '../../shared/failure.js';
import { filterOf, type WireFilter } from '../../shared/nostr/filter.js';
import { vanishes } from '../../shared/nostr/retention.js';
import { Batcher } from '../batcher.js';
import type { RelayContext } from '../context.js';
import { Note, notesUnder, readNote, writeNote } from '../store/notes.js';
import { enrolEarlier } from '../store/rolls.js';
import { vanishingFilters } from './freed-room.js';

const INTERVAL_MS = 60_000;
/** In one round, since a request to vanish waits for its end. */
const ENROLLING_STEPS = 400;

export class Housekeeping {
  private readonly timer: NodeJS.Timeout | undefined;
  private readonly rounds: Batcher = new Batcher(() => this.round());
  private lastRun: Promise<void> = Promise.resolve();
  private isStopped: boolean = false;

  constructor(
    private readonly context: Pick<RelayContext, 'log' | 'clock' | 'logger' | 'leavesSweeps'>,
    private readonly remover: { remove(ids: readonly string[]): Promise<unknown> } = context.log,
  ) {
    this.timer = context.leavesSweeps ? undefined : setInterval(() => this.run(), INTERVAL_MS).unref();
  }

  /** Resolves after a round that began after this call. What a failed round leaves, the next one finishes. */
  run(): Promise<void> {
    this.lastRun = this.rounds.add();
    return this.lastRun;
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    clearInterval(this.timer);
    await this.lastRun;
  }

  private async round(): Promise<void> {
    try {
      await this.eraseVanished();
      await this.sweepExpired();
      for (let step = 0; step < ENROLLING_STEPS && !this.isStopped; step++)
        if (!(await enrolEarlier(this.context.log))) break;
    } catch (error) {
      this.context.logger('warn', 'housekeeping failed and will be retried', { cause: messageOf(error) });
    }
  }

  private async sweepExpired(): Promise<void> {
    const { log, clock } = this.context;
    for await (const ids of log.expired(unixSeconds(clock))) {
      if (this.isStopped) return;
      await this.remover.remove(ids);
      await nextTurn();
    }
  }

  private async eraseVanished(): Promise<void> {
    const { log } = this.context;
    for await (const [pubkey, upTo] of notesUnder(log, Note.vanishing)) {
      for (const filter of vanishingFilters(pubkey, Number(upTo))) await this.erase(filter);
      if (this.isStopped) return;
      // A later request may have arrived meanwhile; its note stays for the next round.
      const key = Note.vanishing + pubkey;
      if ((await readNote(log, key)) === upTo) await writeNote(log, key, undefined);
    }
  }

  private async erase(filter: WireFilter): Promise<void> {
    const { log } = this.context;
    for await (const heads of log.scan(filterOf(filter), await log.head())) {
      if (this.isStopped) return;
      const ids = heads.filter(({ kind }) => vanishes(kind, log.sessionKinds)).map(({ id }) => id);
      await this.remover.remove(ids);
    }
  }
}
