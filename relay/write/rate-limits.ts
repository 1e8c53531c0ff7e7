// What senders may write: events by signer, and bytes by address. A `rateLimit` of 0 lifts both.

import { LRUCache } from 'lru-cache';
import { Refusal } from '../../shared/nostr/refusal.js';
import { retentionOf } from '../../shared/nostr/retention.js';
import { formatBytes } from '../../shared/printable.js';
import type { RelayLimits } from '../limits.js';
import type { SentEvent } from './admission.js';

const WINDOW_MS = 60_000;
const DAY_MS = 86_400_000;
/** Beyond this many signers or addresses, the one that has been quiet longest is forgotten. */
const MAX_TRACKED = 200_000;
/** Moves have an allowance of their own, so that no other event ends a game. It is this many times the permanent one. */
const MOVES_FACTOR = 2;

type Allowance = 'permanent events' | 'moves' | 'ordinary events';

// Sized by `maxSize`, since `max` would allocate every slot at start-up.
export function tracked<T extends object | number>(): LRUCache<string, T> {
  return new LRUCache({ maxSize: MAX_TRACKED, sizeCalculation: () => 1 });
}

/** So that memory follows those who send now, and not all who ever did. */
function forgetLapsed<T extends object>(counts: LRUCache<string, T>, hasLapsed: (count: T) => boolean): void {
  for (let [quietest] = counts.rvalues(); quietest && hasLapsed(quietest); [quietest] = counts.rvalues())
    counts.pop();
}

/** What an address has added in the day that began with its first event. */
interface DaySpending {
  endsAtMs: number;
  bytes: Record<Allowance, number>;
}

/** An event that counts against its signer's rate. */
interface Counted {
  atMs: number;
  /** Absent for a timed event, which only its signer has in time. Anybody may pass on any other. */
  sentBy: string | undefined;
}

/** Ends a charge, given what the store has grown by. Nothing means that the event was not taken. */
type Settle = (addedBytes: number | undefined) => void;

export class RateLimits {
  /** A sliding minute for each signer. */
  private readonly minutes: LRUCache<string, Counted[]> = tracked();
  private readonly days: LRUCache<string, DaySpending> = tracked();

  constructor(
    private readonly limits: RelayLimits,
    private readonly sessionKinds: ReadonlySet<number>,
  ) {}

  /** Charges nothing, so it may be asked before the signature is known to be good. */
  checkSigner({ event, sender: { address }, atMs }: SentEvent): Refusal | undefined {
    const { rateLimit } = this.limits;
    const minute = this.minutes.peek(event.pubkey);
    if (!minute) return undefined;
    while (minute[0] !== undefined && minute[0].atMs <= atMs - WINDOW_MS) minute.shift();
    if (minute.length < rateLimit) return undefined;
    // Or a stranger with a player's old notes could keep that player from moving.
    const isTimed = this.sessionKinds.has(event.kind);
    if (isTimed && minute.filter(({ sentBy = address }) => sentBy === address).length < rateLimit)
      return undefined;
    return new Refusal('rate-limited', `over ${rateLimit} events per 60s from this signer`, 'signer-rate');
  }

  charge(sent: SentEvent, bytes: number): Refusal | Settle {
    if (this.limits.rateLimit === 0) return () => {};
    const { event, sender, atMs } = sent;
    const refund = this.checkSigner(sent) ?? this.spend(sent, bytes);
    if (refund instanceof Refusal) return refund;
    const minute = this.minutes.get(event.pubkey) ?? this.beginMinute(event.pubkey, atMs);
    const counted = { atMs, sentBy: this.sessionKinds.has(event.kind) ? undefined : sender.address };
    minute.push(counted);
    return (addedBytes) => {
      refund?.(bytes - Math.max(0, addedBytes ?? 0));
      const index = addedBytes === undefined ? minute.lastIndexOf(counted) : -1;
      if (index >= 0) minute.splice(index, 1);
    };
  }

  private beginMinute(signer: string, atMs: number): Counted[] {
    forgetLapsed(this.minutes, (minute) => (minute.at(-1)?.atMs ?? 0) <= atMs - WINDOW_MS);
    const minute: Counted[] = [];
    this.minutes.set(signer, minute);
    return minute;
  }

  /** Takes the bytes from the allowance that pays, if any does. Returns the function that gives some back. */
  private spend(sent: SentEvent, bytes: number): Refusal | ((bytes: number) => void) | undefined {
    const { event, sender, atMs } = sent;
    const retention = retentionOf(event.kind, this.sessionKinds);
    if (sent.isPublisher || retention === 'ephemeral') return undefined;
    const { dailyPermanentBytes, dailyOrdinaryBytes } = this.limits;
    const [allowance, maxBytes]: [Allowance, number] = sent.seat
      ? ['moves', dailyPermanentBytes * MOVES_FACTOR]
      : retention === 'permanent'
        ? ['permanent events', dailyPermanentBytes]
        : ['ordinary events', dailyOrdinaryBytes];
    let day = this.days.get(sender.address);
    if (!day || atMs >= day.endsAtMs) {
      forgetLapsed(this.days, ({ endsAtMs }) => atMs >= endsAtMs);
      day = { endsAtMs: atMs + DAY_MS, bytes: { 'permanent events': 0, moves: 0, 'ordinary events': 0 } };
      this.days.set(sender.address, day);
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
