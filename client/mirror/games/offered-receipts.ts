// The receipts that a source offers for its games, and which of them an archive has room for.

import { eventId, type NostrEvent } from '../../../shared/nostr/event.js';
import { type Receipt, readReceipt } from '../../../shared/receipt/format.js';

/** For each game, beside the keys that count. Anyone can make a key. */
const MAX_OTHER_KEYS = 8;
/** A true one takes some 700 bytes. */
const MAX_RECEIPT_BYTES = 2048;
const MAX_OFFERED = 256;

/** Its signature has not been checked. */
export interface Offered extends Receipt {
  event: NostrEvent;
}

/** By session. Those of other keys than `keys` cannot crowd theirs out. */
export class OfferedReceipts {
  private readonly lists = new Map<string, Offered[]>();

  constructor(private readonly keys: readonly string[]) {}

  add(event: NostrEvent): void {
    const receipt = readReceipt(event);
    if (!receipt || JSON.stringify(event).length > MAX_RECEIPT_BYTES || eventId(event) !== event.id) return;
    const name = receipt.session + this.keys.includes(receipt.key);
    const list = this.lists.get(name) ?? [];
    if (list.length < MAX_OFFERED) list.push({ ...receipt, event });
    this.lists.set(name, list);
  }

  /** The latest first. */
  of(session: string): Offered[] {
    return [true, false]
      .flatMap((isKnown) => this.lists.get(session + isKnown) ?? [])
      .sort((a, b) => b.until - a.until);
  }
}

/**
 * Those of `wanted` that are later than any held receipt of their key, the earliest first. Beside `keys`, a game has
 * room for a few others.
 */
export function worthKeeping(
  wanted: readonly Offered[],
  held: readonly Receipt[],
  keys: readonly string[],
): Offered[] {
  const others = new Set(held.map(({ key }) => key).filter((key) => !keys.includes(key)));
  const isWorthKeeping = ({ key, until }: Offered): boolean => {
    if (held.some((other) => other.key === key && other.until >= until)) return false;
    if (!keys.includes(key) && others.size < MAX_OTHER_KEYS) others.add(key);
    return keys.includes(key) || others.has(key);
  };
  return wanted.filter(isWorthKeeping).reverse();
}
