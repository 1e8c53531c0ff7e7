// What the relay must mind so that Sashité's own clients can play on it.

import { Refusal } from '../shared/nostr/refusal.js';

/**
 * Sashité's web app takes `error:` on a move for a stale stamp, and sets its clock ahead each time. Every other standard
 * prefix says that the event is not stored. An unknown one leaves it in doubt, so clients send it again.
 */
export class FaultInGame extends Refusal {
  constructor({ prefix, reason, code }: Refusal) {
    super(prefix, reason, code);
  }

  override toString(): string {
    return `unavailable: ${this.reason}`;
  }
}

const WEB_APP_MAX_BITS = 12;
const BOT_MAX_PAST_SECONDS = 5;

/** One line for each setting that keeps those clients from playing. */
export function obstaclesToSashite(limits: {
  minPow: number;
  maxPastSeconds: number;
  maxFutureSeconds: number;
}): string[] {
  const { minPow, maxPastSeconds, maxFutureSeconds } = limits;
  return [
    minPow > WEB_APP_MAX_BITS &&
      `Sashité's web app cannot move with --min-pow ${minPow}: it mines at most ${WEB_APP_MAX_BITS} bits`,
    (maxPastSeconds < 1 || maxPastSeconds > BOT_MAX_PAST_SECONDS) &&
      `Sashité's bot will not start with --max-past-seconds ${maxPastSeconds}: it needs 1 to ${BOT_MAX_PAST_SECONDS}`,
    maxFutureSeconds < 1 &&
      `Sashité's clients cannot play with --max-future-seconds ${maxFutureSeconds}: they stamp a second ahead`,
  ].filter((line) => line !== false);
}
