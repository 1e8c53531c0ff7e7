// Keeps each signer under a relay's rate, with a reserve for the events of a running game.

import { setBounded } from '../set-bounded.js';

/** A relay's minute, and a little for the way there. */
const WINDOW_MS = 62_000;
const FIRST_PAUSE_MS = 2_000;
const LAST_PAUSE_MS = 8_000;
const MAX_SIGNERS = 10_000;

interface Pace {
  /** When all that was sent has been paid off. */
  clearAtMs: number;
  /** Those whose turn has come, and who are still being signed. */
  admitted: Set<object>;
  /** After a refusal. */
  pausedUntilMs: number;
  pauseMs: number;
}

/**
 * A quarter of the rate may go at once, and the rest at even steps, so that no minute holds more than the rate. Spending it
 * all at once would be allowed too, but the next move would then wait for most of a minute. Every send counts, since some
 * relays count what they refuse.
 */
export class Pacer {
  private readonly paces: Map<string, Pace> = new Map();

  constructor(private readonly eventsPerMinute: () => number) {}

  /** Until the next event may go. One that is not urgent leaves half of the burst. */
  waitMs(pubkey: string, isUrgent: boolean): number {
    const { clearAtMs, admitted, pausedUntilMs } = this.paceOf(pubkey);
    const { burst, stepMs } = this.shape();
    const room = (isUrgent ? burst : Math.ceil(burst / 2)) - admitted.size;
    const nowMs = performance.now();
    const owedMs = Math.max(clearAtMs - nowMs, 0);
    return Math.max(pausedUntilMs - nowMs, stepMs === 0 ? 0 : owedMs - (room - 1) * stepMs);
  }

  isIdle(pubkey: string): boolean {
    const { clearAtMs, admitted } = this.paceOf(pubkey);
    return admitted.size === 0 && clearAtMs <= performance.now();
  }

  /** Keeps a place until the returned function is called, or else all who wait would go at once. */
  admit(pubkey: string): () => void {
    const [{ admitted }, place] = [this.paceOf(pubkey), {}];
    admitted.add(place);
    return () => void admitted.delete(place);
  }

  noteSend(pubkey: string): void {
    const pace = this.paceOf(pubkey);
    pace.clearAtMs = Math.max(pace.clearAtMs, performance.now()) + this.shape().stepMs;
  }

  /** Another device, or an earlier run, may have spent the rate. Each refusal in a row makes the pause longer. */
  noteAnswer(pubkey: string, wasTooFast: boolean): void {
    const pace = this.paceOf(pubkey);
    if (wasTooFast) pace.pausedUntilMs = performance.now() + pace.pauseMs;
    pace.pauseMs = wasTooFast ? Math.min(2 * pace.pauseMs, LAST_PAUSE_MS) : FIRST_PAUSE_MS;
  }

  private shape(): { burst: number; stepMs: number } {
    const rate = this.eventsPerMinute();
    const burst = Math.ceil(rate / 4);
    return { burst, stepMs: Number.isFinite(rate) ? WINDOW_MS / Math.max(rate - burst, 1) : 0 };
  }

  private paceOf(pubkey: string): Pace {
    const pace = this.paces.get(pubkey) ?? {
      clearAtMs: 0,
      admitted: new Set(),
      pausedUntilMs: 0,
      pauseMs: FIRST_PAUSE_MS,
    };
    setBounded(this.paces, MAX_SIGNERS, pubkey, pace);
    return pace;
  }
}
