// Gathers calls that arrive while one batch is in flight into the next.

interface Waiting<Item, Result> {
  item: Item;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

export interface BatchOptions<Item> {
  /** A batch ends with the item that brings it to this weight. */
  maxWeight?: number;
  weigh?(item: Item): number;
  /** When an idle batcher begins. By default, once this turn's other sockets have been read. */
  schedule?(begin: () => void): void;
}

/**
 * Does the work of many calls at once. One batch is in flight, and the next is whatever arrived meanwhile: so
 * there is no timer to wait for, and a result is never older than its call. Callers bound what they leave waiting.
 */
export class Batcher<Item = void, Result = void> {
  private readonly waiting: Waiting<Item, Result>[] = [];
  private isBusy: boolean = false;

  constructor(
    /** Gives a result for each item, in order, or nothing. If it throws, the whole batch fails. */
    private readonly work: (items: Item[]) => Promise<readonly Result[]> | Promise<void>,
    private readonly options: BatchOptions<Item> = {},
  ) {}

  /** Items are worked on in the order of the calls. */
  add(item: Item): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ item, resolve, reject });
      if (this.isBusy) return;
      this.isBusy = true;
      (this.options.schedule ?? setImmediate)(() => this.workAll());
    });
  }

  private async workAll(): Promise<void> {
    while (this.waiting.length > 0) {
      const batch = this.takeBatch();
      try {
        const results = (await this.work(batch.map(({ item }) => item))) ?? [];
        for (const [index, { resolve }] of batch.entries()) resolve(results[index] as Result);
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.isBusy = false;
  }

  private takeBatch(): Waiting<Item, Result>[] {
    const { maxWeight = Number.POSITIVE_INFINITY, weigh = () => 1 } = this.options;
    let weight = 0;
    const last = this.waiting.findIndex(({ item }) => {
      weight += weigh(item);
      return weight >= maxWeight;
    });
    return this.waiting.splice(0, last < 0 ? this.waiting.length : last + 1);
  }
}
