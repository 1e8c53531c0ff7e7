import { LRUCache } from 'lru-cache';
import { Refusal } from '../../shared/nostr/refusal.js';
import { formatBytes } from '../../shared/printable.js';
import type { RelayLimits } from '../limits.js';

const WINDOW_MS = 60_000;
const DAY_MS = 86_400_000;
/** Beyond this many signers or addresses, the one that has been quiet longest is forgotten. */
const MAX_TRACKED = 200_000;

// Sized by `maxSize`, since `max` would allocate every slot at start-up.
function tracked<T extends object>(): LRUCache<string, T> {
  return new LRUCache({ maxSize: MAX_TRACKED, sizeCalculation: () => 1 });
}

/** What an address has added in the day that began with its first permanent event. */
interface DaySpending {
  endsAtMs: number;
  bytes: number;
}

/** What senders may write: events by signer, and permanent bytes by address. A `rateLimit` of 0 lifts both. */
export class RateLimits {
  /** A sliding minute for each signer. */
  private readonly times: LRUCache<string, number[]> = tracked();
  private readonly days: LRUCache<string, DaySpending> = tracked();

  constructor(private readonly limits: RelayLimits) {}

  /** Charges nothing, so it may be asked before the signature is known to be good. */
  checkSigner(pubkey: string, nowMs: number): Refusal | undefined {
    const { rateLimit } = this.limits;
    const times = this.times.peek(pubkey);
    if (!times) return undefined;
    while (times[0] !== undefined && times[0] <= nowMs - WINDOW_MS) times.shift();
    if (times.length < rateLimit) return undefined;
    return new Refusal('rate-limited', `over ${rateLimit} events per 60s from this signer`, 'signer-rate');
  }

  /** Returns the function that gives the charge back. */
  charge(pubkey: string, address: string, permanentBytes: number, nowMs: number): Refusal | (() => void) {
    const { rateLimit, dailyPermanentBytes } = this.limits;
    if (rateLimit === 0) return () => {};
    const tooFast = this.checkSigner(pubkey, nowMs);
    if (tooFast) return tooFast;
    const known = this.days.peek(address);
    const day = known && nowMs < known.endsAtMs ? known : { endsAtMs: nowMs + DAY_MS, bytes: 0 };
    if (day.bytes + permanentBytes > dailyPermanentBytes) {
      const allowance = formatBytes(dailyPermanentBytes);
      return new Refusal('rate-limited', `over ${allowance} of permanent events per day from this address`);
    }
    const times = this.times.get(pubkey) ?? [];
    times.push(nowMs);
    this.times.set(pubkey, times);
    day.bytes += permanentBytes;
    if (permanentBytes > 0) this.days.set(address, day);
    return () => {
      day.bytes -= permanentBytes;
      const index = times.lastIndexOf(nowMs);
      if (index >= 0) times.splice(index, 1);
    };
  }
}
