export interface Holder {
  /** Ends its connection, unless it turns out to hold nothing any more. */
  giveUp(): void;
}

/** Bounds what all connections hold of one kind. Beyond it, whoever has held bytes for longest gives way. */
export class HeldBytes {
  total: number = 0;
  private readonly oldestFirst: Map<Holder, number> = new Map();

  constructor(private readonly maxBytes: number) {}

  set(holder: Holder, bytes: number): void {
    this.total += bytes - (this.oldestFirst.get(holder) ?? 0);
    if (bytes === 0) this.oldestFirst.delete(holder);
    else this.oldestFirst.set(holder, bytes);
    if (this.total <= this.maxBytes) return;
    for (const [oldest, held] of this.oldestFirst) {
      this.oldestFirst.delete(oldest);
      this.total -= held;
      oldest.giveUp();
      if (this.total <= this.maxBytes) return;
    }
  }
}
