import { constants } from 'node:os';
import { messageOf } from '../../shared/failure.js';
import type { Logger } from '../../shared/logger.js';
import { Refusal } from '../../shared/nostr/refusal.js';

const { ENOSPC, EDQUOT, EFBIG, EIO } = constants.errno;
const LOG_INTERVAL_MS = 5000;

/** Turns a store's failure into a refusal for the client, and tells the operator without flooding the log. */
export class StoreFaults {
  private loggedAtMs: number = Number.NEGATIVE_INFINITY;

  constructor(private readonly logger: Logger) {}

  refusalFor(error: unknown): Refusal {
    if (performance.now() - this.loggedAtMs > LOG_INTERVAL_MS) {
      this.loggedAtMs = performance.now();
      this.logger('error', 'the event store failed', { cause: messageOf(error) });
    }
    const code = (error as { code?: unknown } | undefined)?.code;
    // LMDB reports a write that a full disk cut short as EIO.
    const isDiskFull = code === ENOSPC || code === EDQUOT || code === EFBIG || code === EIO;
    const reason = isDiskFull ? "the relay's disk is full or failing" : 'the event store is unavailable';
    return new Refusal('error', `${reason}; try again later`);
  }
}
