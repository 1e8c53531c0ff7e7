// Follows the trees of an LMDB file, and checks each page before it believes it.

import {
  childOf,
  keyBytes,
  keyEnd,
  NODE_HEADER_BYTES,
  nodeKey,
  nodesOf,
  placeOf,
  ValuePlace,
  valueBytes,
} from './nodes.js';
import {
  INTEGER_KEYS,
  PAGE_HEADER_BYTES,
  type PageFile,
  PageType,
  pageHeaderOf,
  type Snapshot,
  TREE_BYTES,
  type Tree,
  treeAt,
  wordAt,
} from './page-file.js';

export interface Leaf {
  page: Buffer;
  nodes: number[];
}

/** The keys from `from` up to but not including `to`. An end that is left out is open. */
interface KeyRange {
  from?: Buffer;
  to?: Buffer;
}

/** A part of a table that cannot be followed. */
export interface Hole {
  /** As in "the file is damaged: …". */
  problem: string;
  /** The page, if one is to blame. */
  number?: number;
}

const MAX_DEPTH = 32;

/** A key that begins the other counts as neither before nor behind it. */
function isBehind(
  a: Buffer,
  aStart: number,
  b: Buffer,
  bStart: number,
  length: number,
  step: 1 | -1,
): boolean {
  for (let at = step > 0 ? 0 : length - 1; at >= 0 && at < length; at += step) {
    const difference = (a[aStart + at] as number) - (b[bStart + at] as number);
    if (difference !== 0) return difference > 0;
  }
  return false;
}

function isOrdered(page: Buffer, nodes: readonly number[], { from, to }: KeyRange, tree: Tree): boolean {
  const step = tree.flags & INTEGER_KEYS ? -1 : 1;
  let [last, start, length] = [from ?? page, 0, from?.length ?? 0];
  for (const at of nodes) {
    const bytes = keyBytes(page, at);
    if (isBehind(last, start, page, at + NODE_HEADER_BYTES, Math.min(length, bytes), step)) return false;
    last = page;
    start = at + NODE_HEADER_BYTES;
    length = bytes;
  }
  return !to || !isBehind(last, start, to, 0, Math.min(length, to.length), step);
}

function branchAt({ page, nodes }: Leaf, index: number, range: KeyRange): [child: number, range: KeyRange] {
  const [at = 0, next] = [nodes[index], nodes[index + 1]];
  const from = index === 0 ? range.from : nodeKey(page, at);
  return [childOf(page, at), { from, to: next === undefined ? range.to : nodeKey(page, next) }];
}

/** One pass over one snapshot. No page is followed twice, so it ends whatever the file holds. */
export class Walk {
  readonly pages: number;
  /** A bit for each page. */
  private readonly claimed: Uint8Array;

  constructor(
    readonly file: PageFile,
    readonly snapshot: Snapshot,
  ) {
    this.pages = Math.min(snapshot.lastPage + 1, Math.floor(file.bytes / file.pageBytes));
    this.claimed = new Uint8Array(Math.ceil(this.pages / 8));
  }

  /** Whether the walk has found the page in use so far. */
  isClaimed(number: number): boolean {
    return ((this.claimed[Math.floor(number / 8)] ?? 0) & (1 << (number % 8))) !== 0;
  }

  /** The sound leaves of a table and the holes between them, in the order of their keys. */
  *leaves(tree: Tree): Generator<Leaf | Hole> {
    let [entries, hasHoles] = [0, false];
    if (tree.depth > MAX_DEPTH || (tree.flags & ~INTEGER_KEYS) !== 0 || !tree.depth !== !tree.root) {
      return yield { problem: 'the record of a table is malformed' };
    }
    for (const found of tree.root === undefined ? [] : this.below(tree, tree.depth, tree.root, {})) {
      if ('problem' in found) hasHoles = true;
      else entries += found.nodes.length;
      yield found;
    }
    if (!hasHoles && entries !== tree.entries)
      yield { problem: `a table has ${entries} of its ${tree.entries} entries` };
  }

  /** The leaf that has the key if the table has it. For tables in the order of their bytes. */
  leafFor(tree: Tree, key: Buffer): Leaf | Hole {
    let range: KeyRange = {};
    for (let number = tree.root ?? 0, depth = Math.min(tree.depth, MAX_DEPTH); ; depth--) {
      const found = this.read(tree, number, depth <= 1, range, false);
      if ('problem' in found || depth <= 1) return found;
      const { page, nodes } = found;
      const index = nodes.findLastIndex((at, index) => index === 0 || nodeKey(page, at).compare(key) <= 0);
      [number, range] = branchAt(found, index, range);
    }
  }

  private *below(tree: Tree, depth: number, number: number, range: KeyRange): Generator<Leaf | Hole> {
    const found = this.read(tree, number, depth === 1, range, true);
    if ('problem' in found || depth === 1) return yield found;
    for (const index of found.nodes.keys())
      yield* this.below(tree, depth - 1, ...branchAt(found, index, range));
  }

  private read(tree: Tree, number: number, isLeaf: boolean, range: KeyRange, claims: boolean): Leaf | Hole {
    const hole = (problem: string): Hole => ({ problem, number });
    const page = this.file.page(number);
    const problem =
      this.headerProblem(page, number, 1, isLeaf ? PageType.leaf : PageType.branch) ??
      (claims ? this.claim(number, 1) : undefined);
    if (problem) return hole(problem);
    const nodes = nodesOf(page, isLeaf);
    if (!nodes) return hole(`the entries on page ${number} are malformed`);
    // The first key of a branch is never read.
    if (!isOrdered(page, isLeaf ? nodes : nodes.slice(1), range, tree))
      return hole(`the keys on page ${number} are out of order`);
    for (const at of isLeaf && claims ? nodes : []) {
      const problem = placeOf(page, at) === ValuePlace.inline ? undefined : this.claimValue(tree, page, at);
      if (problem) return hole(problem);
    }
    return { page, nodes };
  }

  private claimValue(tree: Tree, page: Buffer, at: number): string | undefined {
    const [place, bytes, link] = [placeOf(page, at), valueBytes(page, at), keyEnd(page, at)];
    if (place === ValuePlace.table && tree === this.snapshot.main && bytes === TREE_BYTES) return undefined;
    const malformed = `an entry on page ${pageHeaderOf(page).number} is malformed`;
    if (place !== ValuePlace.overflow || wordAt(page, link + 8) > this.snapshot.transaction) return malformed;
    const [first, count] = [wordAt(page, link), wordAt(page, link + 16)];
    if (count * this.file.pageBytes < PAGE_HEADER_BYTES + bytes) return malformed;
    const header = this.file.read(first * this.file.pageBytes, PAGE_HEADER_BYTES);
    return (
      this.headerProblem(header, first, count, PageType.overflow) ??
      (header.readUInt32LE(20) === count ? this.claim(first, count) : `page ${first} has a wrong header`)
    );
  }

  private headerProblem(page: Buffer, first: number, count: number, type: number): string | undefined {
    if (first < 2 || first + count > this.snapshot.lastPage + 1) return 'a link leads to no page';
    if (first + count > this.pages) return `it is cut short, and lacks page ${Math.max(first, this.pages)}`;
    const header = pageHeaderOf(page);
    // LMDB would take a page of a later transaction for its own, and write to the read-only map.
    const isOfItsTime = header.transaction >= 0 && header.transaction <= this.snapshot.transaction;
    if (header.number === first && header.type === type && isOfItsTime) return undefined;
    return `page ${first} ${page.some(Boolean) ? 'has a wrong header' : 'is blank or unreadable'}`;
  }

  private claim(first: number, count: number): string | undefined {
    for (let number = first; number < first + count; number++) {
      if (this.isClaimed(number)) return `page ${number} is used twice`;
      const index = Math.floor(number / 8);
      this.claimed[index] = (this.claimed[index] as number) | (1 << (number % 8));
    }
    return undefined;
  }
}

/** The tables that a leaf of the main tree describes, by name. */
export function tablesOn({ page, nodes }: Leaf): [name: string, tree: Tree][] {
  return nodes
    .filter((at) => placeOf(page, at) === ValuePlace.table)
    .map((at) => [nodeKey(page, at).toString('latin1').replace(/\0$/, ''), treeAt(page, keyEnd(page, at))]);
}
