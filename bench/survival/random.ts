// Choices that follow from a seed alone.

import { createCipheriv, hash } from 'node:crypto';

export class Random {
  private pool: Buffer = Buffer.alloc(0);
  private used: number = 0;
  private readonly stream: ReturnType<typeof createCipheriv>;

  constructor(seed: string) {
    this.stream = createCipheriv('aes-256-ctr', hash('sha256', seed, 'buffer'), Buffer.alloc(16));
  }

  bytes(length: number): Buffer {
    return this.stream.update(Buffer.alloc(length));
  }

  hex(bytes: number = 32): string {
    return this.bytes(bytes).toString('hex');
  }

  /** From 0 to `bound - 1`. */
  below(bound: number): number {
    if (this.used === this.pool.length) [this.pool, this.used] = [this.bytes(4096), 0];
    this.used += 4;
    return Math.floor((this.pool.readUInt32LE(this.used - 4) / 2 ** 32) * bound);
  }

  oneIn(times: number): boolean {
    return this.below(times) === 0;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)] as T;
  }

  /** Deals every item once, in any order, before it deals one again. */
  deck<T>(items: readonly T[]): () => T {
    const left: T[] = [];
    return () => {
      if (left.length === 0) left.push(...items);
      return left.splice(this.below(left.length), 1)[0] as T;
    };
  }

  /** A stream of its own, for work whose length depends on timing. */
  fork(): Random {
    return new Random(this.hex());
  }
}
