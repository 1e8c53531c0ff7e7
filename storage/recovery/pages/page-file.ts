// An LMDB file, read without LMDB, which trusts every byte and dies on a bad one. The layout is that of the
// `lmdb` package's data version 2 on a 64-bit, little-endian machine.

import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { codeOf } from '../../../shared/failure.js';

/** A page begins with its number (8 bytes), its transaction (8), padding (2), its type (2) and its bounds (4). */
export const PAGE_HEADER_BYTES = 24;
export const PageType = { branch: 1, leaf: 2, overflow: 4, meta: 8 } as const;
export const TREE_BYTES = 48;

/** The record that describes a table. */
export interface Tree {
  flags: number;
  depth: number;
  entries: number;
  /** Undefined in an empty table. */
  root: number | undefined;
}

/** What one of the two meta pages says: the state after one commit. */
export interface Snapshot {
  transaction: number;
  lastPage: number;
  freeList: Tree;
  /** Holds the named tables, or the entries of a file that has none. */
  main: Tree;
}

const MAGIC = 0xbeefc0de;
const DATA_VERSION = 2;
const META = {
  magic: 24,
  version: 28,
  mapBytes: 40,
  freeList: 48,
  main: 96,
  lastPage: 144,
  transaction: 152,
};
const META_BYTES = 168;
const PAGE_SIZES: readonly number[] = [4096, 8192, 16_384, 32_768, 65_536];
/** No address space has room for a larger map. */
const MAX_MAP_BYTES = 2 ** 46;
/** The free list's flags share their place with the file's. Of those that change how it is read, it has one. */
const LAYOUT_FLAGS = 0x207f;
export const INTEGER_KEYS = 0x08;
const READ_AHEAD_BYTES = 1024 * 1024;

/** Inexact above 2^53, where no sound value lies. */
export function wordAt(bytes: Buffer, at: number): number {
  return bytes.readUInt32LE(at) + bytes.readInt32LE(at + 4) * 2 ** 32;
}

export function treeAt(bytes: Buffer, at: number): Tree {
  const root = wordAt(bytes, at + 40);
  return {
    flags: bytes.readUInt16LE(at + 4),
    depth: bytes.readUInt16LE(at + 6),
    entries: wordAt(bytes, at + 32),
    root: root === -1 ? undefined : root,
  };
}

export function pageHeaderOf(page: Buffer): { number: number; transaction: number; type: number } {
  return { number: wordAt(page, 0), transaction: wordAt(page, 8), type: page.readUInt16LE(18) };
}

/** Only ever reads, and takes no lock. */
export class PageFile {
  readonly pageBytes: number;
  private readonly descriptor: number;

  constructor(readonly path: string) {
    this.descriptor = openSync(path, 'r');
    const isSize = (size: number): boolean =>
      [2, 3, 4, 5, 6, 7].some((number) => wordAt(this.read(number * size, 8), 0) === number);
    const isStated = (size: number): boolean => [0, 1].some((number) => this.snapshot(number, size));
    this.pageBytes = PAGE_SIZES.find(isSize) ?? PAGE_SIZES.find(isStated) ?? 4096;
  }

  get bytes(): number {
    return fstatSync(this.descriptor).size;
  }

  /** Zeros stand for what lies beyond the end, or on a bad sector. */
  read(position: number, length: number): Buffer {
    const bytes = Buffer.allocUnsafe(length);
    let count = 0;
    try {
      if (position >= 0 && position <= MAX_MAP_BYTES)
        count = readSync(this.descriptor, bytes, 0, length, position);
    } catch (error) {
      if (codeOf(error) !== 'EIO') throw error;
    }
    return bytes.fill(0, count);
  }

  page(number: number): Buffer {
    return this.read(number * this.pageBytes, this.pageBytes);
  }

  /** Brings the file into the system's cache in its own order. On a cold disk, a walk's scattered reads take far longer. */
  readAhead(onProgress: (fraction: number) => void): void {
    const { bytes } = this;
    for (let position = 0; position < bytes; position += READ_AHEAD_BYTES) {
      this.read(position, Math.min(READ_AHEAD_BYTES, bytes - position));
      onProgress(position / bytes);
    }
  }

  /** Every page, in use or free, and what there is of a last one that was cut. */
  *pages(): Generator<[number: number, page: Buffer]> {
    const count = Math.ceil(this.bytes / this.pageBytes);
    for (let number = 0; number < count; number++) yield [number, this.page(number)];
  }

  /** The newest first. Fewer than two if a meta page is damaged. */
  snapshots(): Snapshot[] {
    const found = [0, 1].flatMap((number) => this.snapshot(number, this.pageBytes) ?? []);
    return found.sort((a, b) => b.transaction - a.transaction);
  }

  /** The state after the last commit, unless damage to a meta page leaves it in doubt. */
  latest(): Snapshot | undefined {
    const [newest, older] = this.snapshots();
    // A compacted copy has only one snapshot, beside an empty one.
    return newest && older && (older.transaction === 0 || newest.transaction - older.transaction <= 1)
      ? newest
      : undefined;
  }

  close(): void {
    closeSync(this.descriptor);
  }

  private snapshot(number: number, pageBytes: number): Snapshot | undefined {
    const meta = this.read(number * pageBytes, META_BYTES);
    const [freeList, main] = [treeAt(meta, META.freeList), treeAt(meta, META.main)];
    freeList.flags &= LAYOUT_FLAGS;
    const [lastPage, transaction] = [wordAt(meta, META.lastPage), wordAt(meta, META.transaction)];
    const isSound =
      pageHeaderOf(meta).type === PageType.meta &&
      meta.readUInt32LE(META.magic) === MAGIC &&
      meta.readUInt16LE(META.version) === DATA_VERSION &&
      meta.readUInt32LE(META.freeList) === pageBytes &&
      freeList.flags === INTEGER_KEYS &&
      main.flags === 0 &&
      [wordAt(meta, META.mapBytes), lastPage * pageBytes].every(
        (size) => size > 0 && size <= MAX_MAP_BYTES,
      ) &&
      (transaction === 0 || transaction % 2 === number);
    return isSound ? { transaction, lastPage, freeList, main } : undefined;
  }
}
