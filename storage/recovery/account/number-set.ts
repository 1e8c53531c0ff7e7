// Remembers millions of record numbers in little memory.

const BITS_PER_BLOCK = 32_768;

/** A set of whole numbers at one bit each, for those that lie close together. */
export class NumberSet {
  private readonly blocks: Map<number, Uint8Array> = new Map();

  add(number: number): void {
    const index = Math.floor(number / BITS_PER_BLOCK);
    const block = this.blocks.get(index) ?? new Uint8Array(BITS_PER_BLOCK / 8);
    this.blocks.set(index, block);
    const bit = number % BITS_PER_BLOCK;
    block[bit >> 3] = (block[bit >> 3] ?? 0) | (1 << (bit & 7));
  }

  has(number: number): boolean {
    const bit = number % BITS_PER_BLOCK;
    const byte = this.blocks.get(Math.floor(number / BITS_PER_BLOCK))?.[bit >> 3] ?? 0;
    return (byte & (1 << (bit & 7))) !== 0;
  }

  *[Symbol.iterator](): Generator<number> {
    for (const index of this.blocks.keys()) {
      const start = index * BITS_PER_BLOCK;
      for (let number = start; number < start + BITS_PER_BLOCK; number++) if (this.has(number)) yield number;
    }
  }
}
