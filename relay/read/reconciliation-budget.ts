export const MAX_SET_EVENTS = 1_000_000;

const MIB = 1024 * 1024;
/** What any session counts as, which bounds their number too: 512 in all, 192 for an address. */
const SESSION_BYTES = MIB / 4;
const MAX_BYTES = 128 * MIB;
/** Room for one set of the largest size, so that one address cannot shut out the others. */
const MAX_BYTES_PER_ADDRESS = 48 * MIB;

/** The memory that one session holds. */
export interface Claim {
  /** False, and nothing is taken, if there is no room. */
  grow(bytes: number): boolean;
  release(): void;
}

/** The memory of all NIP-77 sessions of one relay. */
export class ReconciliationBudget {
  private readonly byAddress: Map<string, number> = new Map();
  private bytes: number = 0;

  claim(address: string, frameBytes: number): Claim | undefined {
    let held = 0;
    const grow = (bytes: number): boolean => {
      const ofAddress = (this.byAddress.get(address) ?? 0) + bytes;
      if (this.bytes + bytes > MAX_BYTES || ofAddress > MAX_BYTES_PER_ADDRESS) return false;
      if (ofAddress > 0) this.byAddress.set(address, ofAddress);
      else this.byAddress.delete(address);
      this.bytes += bytes;
      held += bytes;
      return true;
    };
    return grow(Math.max(SESSION_BYTES, frameBytes)) ? { grow, release: () => void grow(-held) } : undefined;
  }
}
