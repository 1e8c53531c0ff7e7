// One cursor for all of a write transaction's searches in a table. There, each of lmdb's ranges makes and collects a
// native object, which costs more than the write that it is for. This uses the addon beneath those ranges, as of lmdb 3.5.

import * as lmdb from 'lmdb';
import { HEX_KEYS } from '../index-keys.js';
import { FIRST_KEY, type Table } from './table.js';

interface NativeCursor {
  address: number;
  close(): void;
}

interface Addon {
  Cursor: new (database: unknown, transaction: 0) => NativeCursor;
  /** Gives the size of the key that it has found: 0 for none, and less for an error. */
  position(cursor: number, flags: number, offset: 0, keySize: number, end: 0): number;
}

const { nativeAddon } = lmdb as unknown as { nativeAddon: Addon };
const REVERSE = 0x400;
const EXCLUSIVE_START = 0x10000;
const FOUND_KEY_AT = 32;

/** The addon takes and gives keys in one buffer, which lmdb shows only to a key's encoder. */
function keyBufferOf(table: Table<string>): Buffer {
  let shown: Buffer | undefined;
  const writeKey: typeof HEX_KEYS.writeKey = (key, target, start) => {
    shown = target;
    return HEX_KEYS.writeKey(key, target, start);
  };
  table.getBinaryFast.call(Object.assign(Object.create(table), { writeKey }), FIRST_KEY);
  return shown as Buffer;
}

/** One for each thread. */
let keys: Buffer | undefined;

/** For a table with hex keys. Make it inside a write transaction, and close it before that ends and frees its memory. */
export class WriteCursor {
  private native: NativeCursor | undefined;

  constructor(private readonly table: Table<string>) {}

  /**
   * Only a guess, for the chain to prove. When the file grows, lmdb maps it anew and an open cursor keeps the old pages.
   * Going to the end first makes it start from the root again, except in a table of one page.
   */
  guessBefore(key: string): string | undefined {
    keys ??= keyBufferOf(this.table);
    this.native ??= new nativeAddon.Cursor((this.table as { db?: unknown }).db, 0);
    nativeAddon.position(this.native.address, REVERSE, 0, 0, 0);
    const keySize = HEX_KEYS.writeKey(key, keys, 0);
    const size = nativeAddon.position(this.native.address, REVERSE | EXCLUSIVE_START, 0, keySize, 0);
    return size > 0 ? HEX_KEYS.readKey(keys, FOUND_KEY_AT, FOUND_KEY_AT + size) : undefined;
  }

  close(): void {
    this.native?.close();
  }
}
