// The tables of a damaged event store, as far as they can still be followed.

import { nodeKey, valueAt } from '../pages/nodes.js';
import { type PageFile, pageHeaderOf, type Tree } from '../pages/page-file.js';
import { tablesOn, Walk } from '../pages/walk.js';

export type TableName = 'events' | 'ids' | 'notes' | 'meta';

/** Whether the store had a key when it was last written. */
export type Presence = 'held' | 'absent' | 'unknown';

export class OldTables {
  /** The tables are those of the last commit. Otherwise they are of the one before, or there are none. */
  readonly isLatest: boolean = false;
  /** The pages that a table leads to and that are not sound. Known once the table has been read. */
  readonly brokenPages: Set<number> = new Set();
  private readonly trees: Map<string, Tree> = new Map();
  /** Known once the table has been read. */
  readonly broken: Set<TableName> = new Set();
  private readonly walk: Walk | undefined;

  constructor(readonly file: PageFile) {
    for (const snapshot of file.snapshots()) {
      const walk = new Walk(file, snapshot);
      const found = [...walk.leaves(snapshot.main)];
      const tables = found.flatMap((leaf) => ('problem' in leaf ? [] : tablesOn(leaf)));
      if (tables.length === 0 || found.some((leaf) => 'problem' in leaf)) continue;
      this.trees = new Map(tables);
      this.walk = walk;
      this.isLatest = snapshot.transaction === file.latest()?.transaction;
      break;
    }
  }

  /** The number of entries at the last commit, if that is known. */
  sizeOf(name: TableName): number | undefined {
    return this.isLatest ? this.trees.get(name)?.entries : undefined;
  }

  /** Whether `entries` has given all that the table held at the last commit. */
  wasReadWhole(name: TableName): boolean {
    return this.isLatest && !this.broken.has(name);
  }

  /** The entries on sound pages, in order. A table is read once. */
  *entries(name: TableName): Generator<[key: Buffer, value: Buffer]> {
    const tree = this.trees.get(name);
    if (!tree || !this.walk) return void this.broken.add(name);
    for (const found of this.walk.leaves(tree)) {
      if ('problem' in found) {
        this.broken.add(name);
        if (found.number !== undefined) this.brokenPages.add(found.number);
        continue;
      }
      for (const at of found.nodes) yield [nodeKey(found.page, at), valueAt(this.file, found.page, at)];
    }
  }

  /** Tells what is loose on a freed page, and was removed, from what has only lost its place in the tree. */
  presence(name: TableName, key: Buffer, foundOn: Buffer): Presence {
    const tree = this.trees.get(name);
    if (!tree || !this.walk) return 'unknown';
    const leaf = tree.root === undefined ? undefined : this.walk.leafFor(tree, key);
    if (leaf && 'problem' in leaf) return 'unknown';
    if (leaf?.nodes.some((at) => nodeKey(leaf.page, at).equals(key))) return 'held';
    const mayBeNewer = !this.isLatest && pageHeaderOf(foundOn).transaction > this.walk.snapshot.transaction;
    return mayBeNewer ? 'unknown' : 'absent';
  }
}
