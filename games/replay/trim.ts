// Keeps a game's record within a size. A loser can go on sending, so it is the latest play that is given up.

import { type NostrEvent, weightOf } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { type Receipt, readReceipt } from '../../shared/receipt/format.js';
import { MAX_KEPT_BYTES } from '../../shared/session/source.js';

function isPlay({ kind }: NostrEvent): boolean {
  return kind === Kind.ply || kind === Kind.conclusion;
}

export class Trim {
  /** The play of this second and later is given up, with the receipts that cover any of it. */
  horizon: number = Number.POSITIVE_INFINITY;
  private readonly bytesBySecond: Map<number, number> = new Map();
  private bytes: number = 0;

  constructor(private readonly maxBytes: number = MAX_KEPT_BYTES) {}

  /** False if the other events alone are too many. */
  get fits(): boolean {
    return this.bytes <= this.maxBytes;
  }

  keeps(event: NostrEvent): boolean {
    return (isPlay(event) ? event.created_at : (readReceipt(event)?.until ?? -1)) < this.horizon;
  }

  /** Says whether the horizon has moved. */
  add(event: NostrEvent): boolean {
    const { bytesBySecond } = this;
    const [at, weight] = [event.created_at, weightOf(event)];
    if (!this.keeps(event)) return false;
    if (isPlay(event)) bytesBySecond.set(at, (bytesBySecond.get(at) ?? 0) + weight);
    this.bytes += weight;
    if (this.fits) return false;
    for (const [second, bytes] of [...bytesBySecond].sort(([a], [b]) => b - a)) {
      // With room to spare, so that not every event calls for this.
      if (this.bytes <= this.maxBytes * 0.75) break;
      bytesBySecond.delete(second);
      this.bytes -= bytes;
      this.horizon = second;
    }
    return true;
  }

  /** Whether what is kept is still the game: all of it, or as much as a receipt covers, with the conclusion. */
  isWhole(receipts: readonly Receipt[], closedAt: number = Number.POSITIVE_INFINITY): boolean {
    const { horizon } = this;
    return !Number.isFinite(horizon) || receipts.some(({ until }) => closedAt <= until && until < horizon);
  }
}
