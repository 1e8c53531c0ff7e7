// Which queries a lost event could have answered. An answer may be "yes" in error, and never "no".

import type { Filter } from '../../../shared/nostr/filter.js';
import { type EventEntry, gameNumber, traitBits } from './entry.js';

/** One lost event, or all the further ones of a kind. */
export interface Shadow extends Pick<EventEntry, 'kind' | 'createdAt' | 'references' | 'traits'> {
  id?: string;
}

/** Each query is held against this many events. Further ones are taken together, kind by kind. */
const MAX_SINGLE_SHADOWS = 1000;

function covers(bits: number, wanted: readonly number[]): boolean {
  return wanted.some((mask) => (bits & mask) === mask);
}

function bitsOf(name: string, values: ReadonlySet<string>): number[] {
  return [...values].map((value) => traitBits(name, value));
}

export class Shadows {
  private readonly open: Shadow[] = [];
  private readonly openById: Map<string, Shadow> = new Map();
  /** Also the accepted ones, since a game that lacks a move stays so. */
  private readonly byGame: Map<number, Shadow[]> = new Map();

  constructor(open: Iterable<EventEntry>, accepted: Iterable<EventEntry>) {
    const merged = new Map<number, Shadow>();
    for (const entry of open) {
      this.openById.set(entry.id, entry);
      this.addToGame(entry);
      if (this.open.length < MAX_SINGLE_SHADOWS) {
        this.open.push(entry);
        continue;
      }
      const { kind, createdAt, references, traits } = merged.get(entry.kind) ?? entry;
      merged.set(kind, {
        kind,
        createdAt: Math.max(createdAt, entry.createdAt),
        references: references | entry.references,
        traits: traits | entry.traits,
      });
    }
    this.open.push(...merged.values());
    for (const entry of accepted) this.addToGame(entry);
  }

  get isEmpty(): boolean {
    return this.open.length + this.byGame.size === 0;
  }

  /** The newest lost event that the filter could match. */
  newestOver(filter: Filter, only?: 'parts'): Shadow | undefined {
    const { kinds, authors, tags, since = 0, until = Number.POSITIVE_INFINITY } = filter;
    const wanted = [...tags].flatMap(([name, values]) => (name === 'e' ? [] : [bitsOf(name, values)]));
    if (authors) wanted.push(bitsOf('', authors));
    let newest: Shadow | undefined;
    for (const shadow of this.candidatesFor(filter, only)) {
      const { id, kind, createdAt, traits } = shadow;
      const isInTime = createdAt >= since && (createdAt <= until || id === undefined);
      if (!isInTime || kinds?.has(kind) === false || createdAt <= (newest?.createdAt ?? -1)) continue;
      if (wanted.every((masks) => covers(traits, masks))) newest = shadow;
    }
    return newest;
  }

  private candidatesFor({ ids, tags }: Filter, only?: 'parts'): Shadow[] {
    if (ids) return [...ids].flatMap((id) => this.openById.get(id) ?? []);
    const named = tags.get('e');
    if (!named) return this.open;
    const masks = only ? [] : bitsOf('e', named);
    return [
      ...[...named].flatMap((id) => this.byGame.get(gameNumber(id)) ?? []),
      ...this.open.filter(({ references }) => references !== 0 && covers(references, masks)),
    ];
  }

  private addToGame(entry: EventEntry): void {
    if (entry.game === 0) return;
    const others = this.byGame.get(entry.game);
    if (others) others.push(entry);
    else this.byGame.set(entry.game, [entry]);
  }
}
