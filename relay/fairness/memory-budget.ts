// All the memory that clients can make the relay hold, counted by address.

import { Capacity } from '../../shared/capacity.js';
import { KIB, MIB } from '../../shared/limit.js';
import type { RelayLimits } from '../limits.js';

/** The size of each of the budget's parts. */
export const PART_BYTES: number = 128 * MIB;
/** An address with more than this share of the buffers is a hoarder. */
const HOARDED_SHARE = 1 / 16;
/** What an unanswered event costs beside its frame. */
export const EVENT_OVERHEAD_BYTES: number = 4 * KIB;

/** Something of a client's that holds memory, such as one direction of its connection. */
export interface Buffered {
  /** Ends it, unless it turns out to hold nothing any more. */
  giveUp(): void;
}

/** Memory that is asked for before it is used. An address gets no more than it leaves free for the others. */
export class Reservations {
  private total: number = 0;
  private readonly byAddress: Map<string, number> = new Map();

  /** Whoever stays within `assuredBytes` is never refused, so that hoarders cannot lock players out. */
  constructor(private readonly assuredBytes: number) {}

  /** `ownBytes` is what the asker holds already, where the assurance is for each connection and not each address. */
  hasRoom(address: string, bytes: number, ownBytes: number = this.heldBy(address)): boolean {
    if (ownBytes + bytes <= this.assuredBytes) return true;
    return this.heldBy(address) + bytes <= PART_BYTES - this.total - bytes;
  }

  /** Takes the bytes whether there is room or not. A negative number gives them back. */
  add(address: string, bytes: number): void {
    const held = this.heldBy(address) + bytes;
    if (held > 0) this.byAddress.set(address, held);
    else this.byAddress.delete(address);
    this.total += bytes;
  }

  heldBy(address: string): number {
    return this.byAddress.get(address) ?? 0;
  }
}

/** The parts are kept apart so that idle hoarding, which costs nothing, stops neither writes nor deliveries. */
export class MemoryBudget {
  /** Events that are not answered yet, each as its frame and `EVENT_OVERHEAD_BYTES`. A bot may send some fifty moves at once. */
  readonly events: Reservations = new Reservations(256 * KIB);
  /** Open filters, and the sets of NIP-77. A player's connection needs a few filters. */
  readonly requests: Reservations = new Reservations(16 * KIB);
  /**
   * What cannot be refused beforehand: unfinished messages, unread output, and events that wait for a subscription.
   * When it is full, whoever has held bytes for longest gives way: among a hoarder's, if there is a hoarder.
   */
  readonly buffers: Capacity<Buffered>;

  constructor({ maxFrameBytes, maxBacklogBytes }: Pick<RelayLimits, 'maxFrameBytes' | 'maxBacklogBytes'>) {
    // Frames of up to twice the limit are read, and there is room for two of those.
    const max = Math.max(PART_BYTES, 4 * maxFrameBytes, maxBacklogBytes);
    this.buffers = new Capacity({
      max,
      victim: (buffers) => {
        const { amount, holders } = buffers.largestShare();
        return (amount > max * HOARDED_SHARE ? holders.values() : buffers.holders()).next().value;
      },
      evict: (buffered) => buffered.giveUp(),
    });
  }
}
