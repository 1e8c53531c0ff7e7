// Turns a store's failure into a refusal for the client, and tells the operator without flooding the log.

import { messageOf } from '../../shared/failure.js';
import type { Logger } from '../../shared/logger.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { diskFault, isCorruption } from '../../shared/system-errors.js';
import { type Losses, LostEvent } from '../losses.js';
import { DamagedEvent } from './damaged-event.js';

const LOG_INTERVAL_MS = 5000;

export class StoreFaults {
  private loggedAtMs: number = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly logger: Logger,
    private readonly losses?: Losses,
  ) {}

  refusalFor(error: unknown): Refusal {
    // As for a withheld move, so that a mirror leaves out that game and copies the rest.
    if (error instanceof LostEvent) return new Refusal('blocked', error.message);
    if (error instanceof DamagedEvent) this.losses?.notice(error);
    if (performance.now() - this.loggedAtMs > LOG_INTERVAL_MS) {
      this.loggedAtMs = performance.now();
      const advice = isCorruption(error) ? '; its file is damaged, so run "rulekeep check"' : '';
      this.logger('error', 'the event store failed', { cause: messageOf(error) + advice });
    }
    if (error instanceof DamagedEvent)
      return new Refusal('error', 'a stored event is damaged, so the answer would be incomplete');
    const disk = diskFault(error);
    const reason = disk ? `the relay's disk is ${disk}` : 'the event store is unavailable';
    return new Refusal('error', `${reason}; try again later`);
  }
}
