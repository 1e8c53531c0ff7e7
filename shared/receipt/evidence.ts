// What a reader gathers in order to check a game's receipts.

import { Failure } from '../failure.js';
import { Kind } from '../nostr/kinds.js';
import { Refusal } from '../nostr/refusal.js';
import { checkAuthenticity, type SignatureCheck } from '../nostr/signature.js';
import type { Earliest } from '../session/earliest.js';
import type { EventSource } from '../session/source.js';
import { type Receipt, readReceipt, receiptFilter, type Stamped } from './format.js';

/** Anyone can make a key, and a relay that knows nothing of receipts takes them all. */
export const MAX_READ_RECEIPTS = 256;

export interface Evidence {
  /** Authentic, and by any key. */
  receipts: Receipt[];
  /** Why there may be more receipts than these. */
  doubt?: string;
  /** The events that `isSelected`, well formed or not. */
  selected: Earliest<Stamped>;
}

/** A game can be replayed without receipts, so a source that fails at this is only a doubt. */
export async function gatherReceipts(
  session: string,
  source: EventSource,
  checkSignature: SignatureCheck,
): Promise<Omit<Evidence, 'selected'>> {
  const receipts = new Map<string, Receipt>();
  let checks = 0;
  let doubt: string | undefined;
  await source(receiptFilter([session]), async (found) => {
    if ('reason' in found || found.kind !== Kind.receipt || receipts.has(found.id)) return;
    const receipt = readReceipt(found);
    if (receipt?.session !== session) return;
    if (++checks > MAX_READ_RECEIPTS) doubt = `only the first ${MAX_READ_RECEIPTS} receipts were read`;
    else if ((await checkAuthenticity(found, checkSignature)) instanceof Refusal)
      doubt = 'a receipt is forged or damaged';
    else receipts.set(receipt.id, receipt);
  }).catch((error: unknown) => {
    if (!(error instanceof Failure)) throw error;
    doubt = `the receipts could not be read: ${error.message}`;
  });
  return { receipts: [...receipts.values()], doubt };
}
