// What a reader gathers in order to check a game's receipts.

import { Failure } from '../failure.js';
import type { NostrEvent } from '../nostr/event.js';
import { Refusal } from '../nostr/refusal.js';
import { checkAuthenticity, type SignatureCheck } from '../nostr/signature.js';
import type { Earliest } from '../session/earliest.js';
import type { GameSession } from '../session/session.js';
import type { EventSource } from '../session/source.js';
import { type Receipt, readReceipt, receiptFilter, type Stamped } from './format.js';
import { isRetirement, retirementFilter } from './retirement.js';
import { timingRelayOf } from './selection.js';

/** Of the keys that count, the latest so many. Of other keys the first so many, since anyone can make a key. */
export const MAX_READ_RECEIPTS = 256;
/** Beside the keys that count, so many are asked about, since a page's reader may name one later. */
const MAX_OTHER_SIGNERS = 16;

export interface Evidence {
  /** Authentic, and by any key. */
  receipts: Receipt[];
  /** Authentic: of the keys that count, and of those that have signed the receipts. */
  retirements: NostrEvent[];
  /** Why there may be more receipts than these. */
  doubt?: string;
  /** The events that `isSelected`, well formed or not. */
  selected: Earliest<Stamped>;
}

async function gatherRetirements(
  keys: readonly string[],
  source: EventSource,
  checkSignature: SignatureCheck,
): Promise<NostrEvent[]> {
  const byKey = new Map<string, NostrEvent>();
  await source(retirementFilter(keys), async (found) => {
    if ('reason' in found || !isRetirement(found) || !keys.includes(found.pubkey) || byKey.has(found.pubkey))
      return;
    if (!(await checkAuthenticity(found, checkSignature))) byKey.set(found.pubkey, found);
  });
  return [...byKey.values()];
}

/** A game can be replayed without receipts, so a source that fails at this is only a doubt. */
export async function gatherReceipts(
  session: GameSession,
  keys: readonly string[],
  source: EventSource,
  checkSignature: SignatureCheck,
): Promise<Omit<Evidence, 'selected'>> {
  const counting: Receipt[] = [];
  const others: Receipt[] = [];
  let otherChecks = 0;
  let doubt: string | undefined;
  await source(receiptFilter([session.id]), async (found) => {
    if ('reason' in found) return;
    const receipt = readReceipt(found);
    if (receipt?.session !== session.id || receipt.timingRelay !== timingRelayOf(session)) return;
    const kept = keys.includes(receipt.key) ? counting : others;
    if (kept.some(({ id }) => id === receipt.id)) return;
    if (kept === others && ++otherChecks > MAX_READ_RECEIPTS) return;
    if ((await checkAuthenticity(found, checkSignature)) instanceof Refusal)
      doubt = 'a receipt is forged or damaged';
    else if (kept.push(receipt) > MAX_READ_RECEIPTS) kept.sort((a, b) => b.until - a.until).pop();
  }).catch((error: unknown) => {
    if (!(error instanceof Failure)) throw error;
    doubt = `the receipts could not be read: ${error.message}`;
  });
  const receipts = [...counting, ...others];
  if (receipts.length === 0) return { receipts, retirements: [], doubt };
  const signers = [...new Set([...keys, ...receipts.map(({ key }) => key)])];
  try {
    const asked = signers.slice(0, keys.length + MAX_OTHER_SIGNERS).sort();
    return { receipts, retirements: await gatherRetirements(asked, source, checkSignature), doubt };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return {
      receipts: [],
      retirements: [],
      doubt: `it is unknown whether a key is retired: ${error.message}`,
    };
  }
}
