// Keeps a flood of events in bounded memory, by giving up its latest.

interface Timed {
  id: string;
  created_at: number;
}

export function oldestFirst(a: Timed, b: Timed): number {
  return a.created_at - b.created_at || (a.id < b.id ? -1 : Number(a.id > b.id));
}

interface Group<T> {
  items: T[];
  /** Items of this second and later are given up. */
  horizon: number;
}

/** Items in numbered groups. When they are too many, the largest group loses its later half. */
export class Earliest<T extends Timed> {
  givenUp: number = 0;
  private size: number = 0;
  private readonly groups: Map<number, Group<T>> = new Map();

  constructor(private readonly max: number) {}

  add(item: T, number: number = 0): void {
    const group = this.groups.get(number) ?? { items: [], horizon: Number.POSITIVE_INFINITY };
    this.groups.set(number, group);
    if (item.created_at >= group.horizon) {
      this.givenUp++;
      return;
    }
    group.items.push(item);
    if (++this.size > this.max) this.shrink();
  }

  /** Of all that were added. */
  count(): number {
    return this.size + this.givenUp;
  }

  /** Oldest first, then by id, each once. */
  sorted(): T[] {
    const all = [...this.groups.values()].flatMap(({ items }) => items).sort(oldestFirst);
    return all.filter(({ id }, index) => id !== all[index - 1]?.id);
  }

  /** The others, each once and in its group. */
  without(isLeftOut: (item: T) => boolean): Earliest<T> {
    const rest = new Earliest<T>(this.max);
    for (const [number, { items, horizon }] of this.groups) {
      const kept = new Map(items.filter((item) => !isLeftOut(item)).map((item) => [item.id, item]));
      rest.groups.set(number, { items: [...kept.values()], horizon });
      rest.size += kept.size;
    }
    rest.givenUp = this.givenUp;
    return rest;
  }

  /** The groups up to `lastGroup` lack nothing that is dated before this. */
  horizon(lastGroup: number = 0): number {
    const horizons = [...this.groups].flatMap(([number, { horizon }]) =>
      number <= lastGroup ? horizon : [],
    );
    return Math.min(...horizons);
  }

  private shrink(): void {
    const group = [...this.groups.values()].reduce((a, b) => (b.items.length > a.items.length ? b : a));
    const all = group.items.sort(oldestFirst);
    group.horizon = (all[all.length >> 1] as T).created_at;
    group.items = all.filter(({ created_at }) => created_at < group.horizon);
    this.givenUp += all.length - group.items.length;
    this.size -= all.length - group.items.length;
  }
}
