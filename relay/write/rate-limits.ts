import { LRUCache } from 'lru-cache';
import { Refusal } from '../../shared/nostr/refusal.js';
import { formatBytes } from '../../shared/printable.js';
import type { RelayLimits } from '../limits.js';
import type { ReserveAccounts } from './fair-writer.js';

const WINDOW_MS = 60_000;
const DAY_MS = 86_400_000;
/** Beyond this many signers or addresses, the one that has been quiet longest is forgotten. */
const MAX_TRACKED = 200_000;
/** Moves have an allowance of their own, so that no other event ends a game. It is this many times the permanent one. */
const MOVES_FACTOR = 2;

type Allowance = 'permanent events' | 'moves' | 'ordinary events';

// Sized by `maxSize`, since `max` would allocate every slot at start-up.
function tracked<T extends object | number>(): LRUCache<string, T> {
  return new LRUCache({ maxSize: MAX_TRACKED, sizeCalculation: () => 1 });
}

/** What an address has added in the day that began with its first event. */
interface DaySpending {
  endsAtMs: number;
  bytes: Record<Allowance, number>;
}

/** Who signed an event, and who sent it. */
export interface Sending {
  pubkey: string;
  address: string;
  /** It is of a kind that the time window binds. */
  isTimed: boolean;
}

/** An event that counts against its signer's rate. */
interface Counted {
  atMs: number;
  /** Absent for a timed event, which only its signer has in time. Anybody may pass on any other. */
  sentBy: string | undefined;
}

export interface Charge {
  /** Which of the address's allowances pays, if any does. */
  allowance: Allowance | undefined;
  bytes: number;
}

/** Ends a charge, given what the store has grown by. Nothing means that the event was not taken. */
export type Settle = (addedBytes: number | undefined) => void;

/** What senders may write: events by signer, and bytes by address. A `rateLimit` of 0 lifts both. */
export class RateLimits implements ReserveAccounts {
  /** A sliding minute for each signer. */
  private readonly minutes: LRUCache<string, Counted[]> = tracked();
  private readonly days: LRUCache<string, DaySpending> = tracked();
  private readonly reserveTaken: LRUCache<string, number> = tracked();

  constructor(private readonly limits: RelayLimits) {}

  /** Charges nothing, so it may be asked before the signature is known to be good. */
  checkSigner({ pubkey, address, isTimed }: Sending, nowMs: number): Refusal | undefined {
    const { rateLimit } = this.limits;
    const minute = this.minutes.peek(pubkey);
    if (!minute) return undefined;
    while (minute[0] !== undefined && minute[0].atMs <= nowMs - WINDOW_MS) minute.shift();
    if (minute.length < rateLimit) return undefined;
    // Or a stranger with a player's old notes could keep that player from moving.
    if (isTimed && minute.filter(({ sentBy = address }) => sentBy === address).length < rateLimit)
      return undefined;
    return new Refusal('rate-limited', `over ${rateLimit} events per 60s from this signer`, 'signer-rate');
  }

  charge(sending: Sending, { allowance, bytes }: Charge, nowMs: number): Refusal | Settle {
    if (this.limits.rateLimit === 0) return () => {};
    const { pubkey, address, isTimed } = sending;
    const refund =
      this.checkSigner(sending, nowMs) ?? (allowance && this.spend(address, allowance, bytes, nowMs));
    if (refund instanceof Refusal) return refund;
    const minute = this.minutes.get(pubkey) ?? [];
    const counted = { atMs: nowMs, sentBy: isTimed ? undefined : address };
    minute.push(counted);
    this.minutes.set(pubkey, minute);
    return (addedBytes) => {
      refund?.(bytes - Math.max(0, addedBytes ?? 0));
      const index = addedBytes === undefined ? minute.lastIndexOf(counted) : -1;
      if (index >= 0) minute.splice(index, 1);
    };
  }

  reserveTakenBy(address: string): number {
    return this.reserveTaken.get(address) ?? 0;
  }

  takeReserve(address: string, bytes: number): void {
    this.reserveTaken.set(address, this.reserveTakenBy(address) + bytes);
  }

  /** Returns the function that gives some of it back. */
  private spend(
    address: string,
    allowance: Allowance,
    bytes: number,
    nowMs: number,
  ): Refusal | ((bytes: number) => void) {
    const { dailyPermanentBytes, dailyOrdinaryBytes } = this.limits;
    const maxBytes =
      allowance === 'ordinary events'
        ? dailyOrdinaryBytes
        : dailyPermanentBytes * (allowance === 'moves' ? MOVES_FACTOR : 1);
    let day = this.days.get(address);
    if (!day || nowMs >= day.endsAtMs) {
      day = { endsAtMs: nowMs + DAY_MS, bytes: { 'permanent events': 0, moves: 0, 'ordinary events': 0 } };
      this.days.set(address, day);
    }
    const spent = day.bytes;
    if (spent[allowance] + bytes > maxBytes) {
      return new Refusal(
        'rate-limited',
        `over ${formatBytes(maxBytes)} of ${allowance} per day from this address`,
      );
    }
    spent[allowance] += bytes;
    return (unused) => {
      spent[allowance] -= unused;
    };
  }
}
