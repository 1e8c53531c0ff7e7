import { LRUCache } from 'lru-cache';
import { Refusal } from '../../shared/nostr/refusal.js';
import { formatBytes } from '../../shared/printable.js';
import type { RelayLimits } from '../limits.js';
import type { ReserveAccounts } from './fair-writer.js';

const WINDOW_MS = 60_000;
const DAY_MS = 86_400_000;
/** Beyond this many signers or addresses, the one that has been quiet longest is forgotten. */
const MAX_TRACKED = 200_000;
/** Moves may go this many times as far as other permanent events, so that a spent allowance ends no game. */
const MOVES_OVERDRAFT = 2;

// Sized by `maxSize`, since `max` would allocate every slot at start-up.
function tracked<T extends object | number>(): LRUCache<string, T> {
  return new LRUCache({ maxSize: MAX_TRACKED, sizeCalculation: () => 1 });
}

/** What an address has added in the day that began with its first event. */
interface DaySpending {
  endsAtMs: number;
  permanent: number;
  ordinary: number;
}

export interface Charge {
  pubkey: string;
  address: string;
  /** Which of the address's allowances pays, if any does. A move is permanent. */
  allowance: 'permanent' | 'move' | 'ordinary' | undefined;
  bytes: number;
}

/** Ends a charge, given what the store has grown by. Nothing means that the event was not taken. */
export type Settle = (addedBytes: number | undefined) => void;

/** What senders may write: events by signer, and bytes by address. A `rateLimit` of 0 lifts both. */
export class RateLimits implements ReserveAccounts {
  /** A sliding minute for each signer. */
  private readonly times: LRUCache<string, number[]> = tracked();
  private readonly days: LRUCache<string, DaySpending> = tracked();
  private readonly reserveTaken: LRUCache<string, number> = tracked();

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

  charge({ pubkey, address, allowance, bytes }: Charge, nowMs: number): Refusal | Settle {
    const { rateLimit, dailyPermanentBytes, dailyOrdinaryBytes } = this.limits;
    if (rateLimit === 0) return () => {};
    const tooFast = this.checkSigner(pubkey, nowMs);
    if (tooFast) return tooFast;

    const known = this.days.peek(address);
    const day =
      known && nowMs < known.endsAtMs ? known : { endsAtMs: nowMs + DAY_MS, permanent: 0, ordinary: 0 };
    const account = allowance === 'ordinary' ? allowance : 'permanent';
    const maxBytes = account === 'ordinary' ? dailyOrdinaryBytes : dailyPermanentBytes;
    const charged = allowance ? bytes : 0;
    if (allowance && day[account] + charged > maxBytes * (allowance === 'move' ? MOVES_OVERDRAFT : 1)) {
      return new Refusal(
        'rate-limited',
        `over ${formatBytes(maxBytes)} of ${account} events per day from this address`,
      );
    }

    const times = this.times.get(pubkey) ?? [];
    times.push(nowMs);
    this.times.set(pubkey, times);
    day[account] += charged;
    if (allowance) this.days.set(address, day);
    return (addedBytes) => {
      day[account] -= charged - Math.max(0, Math.min(addedBytes ?? 0, charged));
      const index = addedBytes === undefined ? times.lastIndexOf(nowMs) : -1;
      if (index >= 0) times.splice(index, 1);
    };
  }

  reserveTakenBy(address: string): number {
    return this.reserveTaken.get(address) ?? 0;
  }

  takeReserve(address: string, bytes: number): void {
    this.reserveTaken.set(address, this.reserveTakenBy(address) + bytes);
  }
}
