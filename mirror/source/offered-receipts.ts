// The receipts that a source offers for its games, and which of them an archive has room for.

import { eventId, type NostrEvent } from '../../shared/nostr/event.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import { MAX_READ_RECEIPTS } from '../../shared/receipt/evidence.js';
import { type Receipt, readReceipt, receiptFilter } from '../../shared/receipt/format.js';
import { readIfAllowed } from './read.js';
import type { Source } from './source.js';

/** For each game, beside the keys that count. Anyone can make a key. */
const MAX_OTHER_KEYS = 8;
/** A true one takes some 700 bytes, and 4,500 with all the gaps that it may list. */
const MAX_RECEIPT_BYTES = 8192;

/** It is authentic. */
export interface Offered extends Receipt {
  event: NostrEvent;
}

/**
 * By session. Of the keys that matter to a game it keeps the latest, and of all others the first few, so that neither
 * strangers nor forgers can crowd a true one out. The timer that such a key's receipt records matters too.
 */
export class OfferedReceipts {
  private readonly games = new Map<
    string,
    { keys: Set<string>; known: Offered[]; others: Offered[]; checks: number }
  >();

  constructor(
    private readonly keysOf: (session: string) => readonly (string | undefined)[],
    private readonly checkSignature: SignatureCheck,
  ) {}

  async add(events: readonly NostrEvent[]): Promise<void> {
    const receipts = events.flatMap((event) => {
      const receipt = readReceipt(event);
      const isSound =
        receipt && JSON.stringify(event).length <= MAX_RECEIPT_BYTES && eventId(event) === event.id;
      return isSound ? { ...receipt, event } : [];
    });
    const isGiven = ({ session, key }: Offered): boolean => this.keysOf(session).includes(key);
    const given = receipts.filter(isGiven);
    const verdicts = await Promise.all(given.map(({ event }) => this.checkSignature(event)));
    for (const receipt of [
      ...given.filter((_, index) => verdicts[index]),
      ...receipts.filter((one) => !isGiven(one)),
    ]) {
      const { id, session, key, timerKey, event } = receipt;
      const game = this.games.get(session) ?? { keys: new Set(), known: [], others: [], checks: 0 };
      this.games.set(session, game);
      const kept = isGiven(receipt) || game.keys.has(key) ? game.known : game.others;
      if (kept.some((one) => one.id === id)) continue;
      if (kept === game.others && ++game.checks > MAX_READ_RECEIPTS) continue;
      if (!isGiven(receipt) && !(await this.checkSignature(event))) continue;
      if (isGiven(receipt) && timerKey) game.keys.add(timerKey);
      if (kept.push(receipt) > MAX_READ_RECEIPTS) kept.sort(latestFirst).pop();
    }
  }

  /** The latest first. */
  of(session: string): Offered[] {
    const { known = [], others = [] } = this.games.get(session) ?? {};
    return [...known, ...others].sort(latestFirst);
  }
}

/** Those that the store lacks. `keys` gives, for each session to ask about, the keys that matter to it. */
export async function readReceipts(
  source: Source,
  keys: ReadonlyMap<string, readonly (string | undefined)[]>,
): Promise<OfferedReceipts> {
  const offered = new OfferedReceipts((id) => keys.get(id) ?? [], source.store.checkSignature);
  await readIfAllowed(source, 'receipts', receiptFilter([...keys.keys()]), (events) => offered.add(events));
  return offered;
}

function latestFirst(a: Receipt, b: Receipt): number {
  return b.until - a.until;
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
