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

/** A sliding minute of events for each signer. */
class SignerRate {
  private readonly times: LRUCache<string, number[]> = tracked();

  constructor(private readonly perMinute: number) {}

  check(pubkey: string, nowMs: number): Refusal | undefined {
    const times = this.times.peek(pubkey);
    if (!times) return undefined;
    while (times[0] !== undefined && times[0] <= nowMs - WINDOW_MS) times.shift();
    if (times.length < this.perMinute) return undefined;
    return new Refusal(
      'rate-limited',
      `over ${this.perMinute} events per 60s from this signer`,
      'signer-rate',
    );
  }

  /** Returns the function that gives the charge back. */
  charge(pubkey: string, nowMs: number): () => void {
    const times = this.times.get(pubkey) ?? [];
    times.push(nowMs);
    this.times.set(pubkey, times);
    return () => {
      const index = times.lastIndexOf(nowMs);
      if (index >= 0) times.splice(index, 1);
    };
  }
}

interface DaySpending {
  endsAtMs: number;
  bytes: number;
}

/** The permanent bytes that each address may add in the day that begins with its first. */
class DailyAllowance {
  private readonly days: LRUCache<string, DaySpending> = tracked();

  constructor(private readonly bytesPerDay: number) {}

  check(address: string, bytes: number, nowMs: number): Refusal | undefined {
    if (this.today(address, nowMs).bytes + bytes <= this.bytesPerDay) return undefined;
    const allowance = formatBytes(this.bytesPerDay);
    return new Refusal('rate-limited', `over ${allowance} of permanent events per day from this address`);
  }

  /** Returns the function that gives the charge back. */
  charge(address: string, bytes: number, nowMs: number): () => void {
    const day = this.today(address, nowMs);
    day.bytes += bytes;
    this.days.set(address, day);
    return () => {
      day.bytes -= bytes;
    };
  }

  private today(address: string, nowMs: number): DaySpending {
    const day = this.days.peek(address);
    return day && nowMs < day.endsAtMs ? day : { endsAtMs: nowMs + DAY_MS, bytes: 0 };
  }
}

/** What senders may write: events by signer, and permanent bytes by address. A `rateLimit` of 0 lifts both. */
export class RateLimits {
  private readonly rate: SignerRate | undefined;
  private readonly allowance: DailyAllowance | undefined;

  constructor({ rateLimit, dailyPermanentBytes }: RelayLimits) {
    if (rateLimit === 0) return;
    this.rate = new SignerRate(rateLimit);
    this.allowance = new DailyAllowance(dailyPermanentBytes);
  }

  /** Charges nothing, so it may be asked before the signature is known to be good. */
  checkSigner(pubkey: string, nowMs: number): Refusal | undefined {
    return this.rate?.check(pubkey, nowMs);
  }

  /** Returns the function that gives the charge back. */
  charge(pubkey: string, address: string, permanentBytes: number, nowMs: number): Refusal | (() => void) {
    const allowance = permanentBytes > 0 ? this.allowance : undefined;
    const refusal = this.checkSigner(pubkey, nowMs) ?? allowance?.check(address, permanentBytes, nowMs);
    if (refusal) return refusal;
    const refunds = [this.rate?.charge(pubkey, nowMs), allowance?.charge(address, permanentBytes, nowMs)];
    return () => {
      for (const refund of refunds) refund?.();
    };
  }
}
